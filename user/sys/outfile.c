#include "sys/outfile.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

static char *directory_of(const char *path)
{
	autofree char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

static char *temporary_beside(const char *path)
{
	autofree char *directory = directory_of(path);
	unsigned long long random = now_ns();

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random ^= getpid();
	return xasprintf("%s/.bpfprof-%016llx", directory, random);
}

/* A file without a name leaves nothing behind if we are killed, but naming it needs /proc. */
static int create_replacement(struct outfile *file)
{
	autofree char *directory = directory_of(file->path);
	int fd = -1;

	if (access("/proc/self/fd", F_OK) == 0)
		fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
	if (fd >= 0)
		return fd;
	file->temporary = temporary_beside(file->path);
	return open(file->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
}

static bool is_own_stream(const struct stat *info)
{
	struct stat own;

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (fstat(fd, &own) == 0 && own.st_dev == info->st_dev &&
		    own.st_ino == info->st_ino)
			return true;
	return false;
}

static int open_descriptor(struct outfile *file, const char *path)
{
	struct stat old;
	int fd;

	if (stat(path, &old)) {
		if (errno != ENOENT || !*path || has_suffix(path, "/"))
			return -1;
		file->path = xstrdup(path);
		return create_replacement(file);
	}
	if (!S_ISREG(old.st_mode) || is_own_stream(&old))
		return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
		return -1;
	file->path = realpath(path, NULL);
	if (!file->path)
		return -1;
	fd = create_replacement(file);
	if (fd >= 0)
		fchmod(fd, old.st_mode & 0777);
	return fd;
}

int outfile_open(struct outfile *file, const char *path)
{
	autoclose int fd = -EBADF;

	*file = (struct outfile){ .stream = stdout, .name = "standard output" };
	if (!path || streq(path, "-"))
		return 0;
	file->name = path;
	fd = open_descriptor(file, path);
	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (!file->stream)
		return log_error(-errno, "cannot write %s: %m; name a file in a writable directory",
				 path);
	take_fd(&fd);
	return 0;
}

static int write_failed(const struct outfile *file)
{
	bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return log_error(errno ? -errno : -EIO, "cannot write %s: %m; %s", file->name,
			 full ? "free some space, or write elsewhere with -o" :
				"write elsewhere with -o");
}

int outfile_flush(struct outfile *file)
{
	return fflush(file->stream) || ferror(file->stream) ? write_failed(file) : 0;
}

static int give_name(struct outfile *file)
{
	autofree char *by_descriptor = xasprintf("/proc/self/fd/%d", fileno(file->stream));

	file->temporary = temporary_beside(file->path);
	return linkat(AT_FDCWD, by_descriptor, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW);
}

int outfile_commit(struct outfile *file)
{
	int err = outfile_flush(file);

	if (err || !file->path)
		return err;
	if (fsync(fileno(file->stream)) || (!file->temporary && give_name(file)) ||
	    rename(file->temporary, file->path))
		return write_failed(file);
	free(take_ptr(file->temporary));
	return 0;
}

void outfile_close(struct outfile *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
	*file = (struct outfile){};
}
