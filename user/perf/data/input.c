#include "perf/data/input.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* Whoever skips most of a file should not pay for reading a whole window at each stop. */
#define READ_AHEAD ((size_t)16 << 10)

int input_open(struct input *input, const char *path)
{
	bool standard = streq(path, "-");
	struct stat info;

	*input = (struct input){ .name = standard ? "standard input" : path };
	input->window = xcalloc(INPUT_WINDOW, 1);
	input->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
			       open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd < 0 || fstat(input->fd, &info))
		return log_error(-errno, "cannot read %s: %m; name a readable recording with -i",
				 input->name);
	if (S_ISDIR(info.st_mode) || isatty(input->fd))
		return log_error(-EINVAL, "%s is a %s; name a recording that is one file with -i",
				 input->name, S_ISDIR(info.st_mode) ? "directory" : "terminal");
	input->seekable = S_ISREG(info.st_mode);
	input->size = input->seekable ? info.st_size : 0;
	return 0;
}

void input_close(struct input *input)
{
	if (input->window)
		close_at(&input->fd);
	free(take_ptr(input->window));
}

static int refill(struct input *input, size_t want)
{
	memmove(input->window, input->window + input->start, input->end - input->start);
	input->end -= input->start;
	input->start = 0;
	while (input->end < want) {
		size_t room = MAX(want, READ_AHEAD) - input->end;
		uint8_t *to = input->window + input->end;
		off_t from = (off_t)(input->offset + input->end);
		ssize_t got = input->seekable ? pread(input->fd, to, room, from) :
						read(input->fd, to, room);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return log_error(-errno,
					 "cannot read %s at offset %lld: %m; check the disk",
					 input->name, (long long)from);
		input->end += MAX(got, 0);
	}
	return 0;
}

int input_peek(struct input *input, size_t want, struct cursor *bytes)
{
	int err = input->end - input->start < want ? refill(input, MIN(want, INPUT_WINDOW)) : 0;

	*bytes = (struct cursor){ .at = input->window + input->start,
				  .left = input->end - input->start };
	return err;
}

void input_seek(struct input *input, uint64_t offset)
{
	input->offset = MIN(offset, input->size);
	input->start = input->end = 0;
}

int input_skip(struct input *input, uint64_t size)
{
	if (input->seekable && size > input->end - input->start) {
		bool beyond = input->offset > input->size || size > input->size - input->offset;

		input_seek(input, beyond ? input->size : input->offset + size);
		return beyond;
	}
	while (size) {
		struct cursor bytes;
		int err = input_peek(input, MIN(size, INPUT_WINDOW), &bytes);
		size_t step = MIN(size, bytes.left);

		if (err || !step)
			return err ?: 1;
		input->start += step;
		input->offset += step;
		size -= step;
	}
	return 0;
}

int scratch_open(void)
{
	int fd = open(secure_getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		fd = memfd_create("bpfprof", MFD_CLOEXEC);
	if (fd < 0)
		return log_error(-errno, "cannot make a scratch file: %m; point TMPDIR to a "
					 "writable directory");
	return fd;
}

int scratch_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const uint8_t *)data + done, size - done);

		if (wrote < 0 && errno != EINTR)
			return log_error(-errno, "cannot write a scratch file: %m; point TMPDIR to "
						 "a directory with room");
		done += MAX(wrote, 0);
	}
	return 0;
}

int input_make_seekable(struct input *input)
{
	autoclose int copy = -EBADF;
	struct cursor bytes;
	int err;

	if (input->seekable)
		return 0;
	copy = scratch_open();
	if (copy < 0)
		return copy;
	do {
		err = input_peek(input, INPUT_WINDOW, &bytes);
		err = err ?: scratch_write(copy, bytes.at, bytes.left);
		err = err ?: input_skip(input, bytes.left);
	} while (!err && bytes.left);
	if (err)
		return err;
	close(input->fd);
	input->fd = take_fd(&copy);
	input->seekable = true;
	input->size = input->offset;
	input_seek(input, 0);
	return 0;
}
