#include "sys/outfile.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define BUFFER_SIZE (64 << 10)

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

static void take_after(int fd, const struct stat *old, const char *path)
{
	fchmod(fd, old->st_mode & 0777);
	if (fchown(fd, old->st_uid, old->st_gid) == 0)
		return;
	/* Its owner may be out of our reach and its group not. */
	if (fchown(fd, -1, old->st_gid) || old->st_uid != geteuid())
		log_warning("%s will change its owner or group, as keeping them needs CAP_CHOWN; "
			    "to keep them, redirect the output with > instead",
			    path);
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
		take_after(fd, &old, path);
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

int outfile_descriptor(const struct outfile *file)
{
	return fileno(file->direct ?: file->stream);
}

static int put_bytes(void *context, const char *data, size_t size)
{
	struct outfile *file = context;
	int fd = fileno(file->direct);

	if (!file->gzip)
		return put_to_descriptor(&fd, data, size);
	errno = 0;
	return gzfwrite(data, 1, size, file->gzip) == size ? 0 : -(errno ?: EIO);
}

static void add_to_patch(struct patch *patch, const char *data, size_t size)
{
	patch->bytes = xreallocarray(patch->bytes, patch->size + size, 1);
	memcpy(patch->bytes + patch->size, data, size);
	patch->size += size;
}

static int on_stream_seek(void *context, off64_t *offset, int whence)
{
	struct outfile *file = context;

	errno = ESPIPE;
	if (whence != SEEK_SET || file->gzip || !file->path)
		return -1;
	vec_push(&file->patches, (struct patch){ .offset = *offset });
	return 0;
}

static ssize_t on_stream_write(void *context, const char *data, size_t size)
{
	struct outfile *file = context;
	int err = 0;

	if (file->patches.len)
		add_to_patch(&file->patches.at[file->patches.len - 1], data, size);
	else if (file->outlet)
		outlet_add(file->outlet, data, size);
	else
		err = put_bytes(file, data, size);
	if (err)
		errno = -err;
	return err ? 0 : (ssize_t)size;
}

static void divert_stream(struct outfile *file)
{
	if (file->direct)
		return;
	file->direct = file->stream;
	file->stream = fopencookie(
		file, "w",
		(cookie_io_functions_t){ .write = on_stream_write, .seek = on_stream_seek });
	if (!file->stream)
		out_of_memory();
	file->buffer = xcalloc(BUFFER_SIZE, 1);
	setvbuf(file->stream, file->buffer, isatty(fileno(file->direct)) ? _IOLBF : _IOFBF,
		BUFFER_SIZE);
}

int outfile_compress(struct outfile *file)
{
	autoclose int fd = fcntl(outfile_descriptor(file), F_DUPFD_CLOEXEC, 0);

	file->gzip = fd < 0 ? NULL : gzdopen(fd, "w");
	if (!file->gzip)
		return log_error(-errno, "cannot compress %s: %m; raise ulimit -n", file->name);
	take_fd(&fd);
	divert_stream(file);
	return 0;
}

int outfile_start_writer(struct outfile *file)
{
	divert_stream(file);
	return outlet_open(&file->outlet, fileno(file->direct), put_bytes, file, log_outlet());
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
	if (fflush(file->stream) || ferror(file->stream))
		return write_failed(file);
	errno = file->outlet ? -outlet_error(file->outlet) : 0;
	return errno ? write_failed(file) : 0;
}

static int make_lasting(void *context)
{
	struct outfile *file = context;

	errno = 0;
	vec_each(patch, &file->patches)
		if (pwrite(outfile_descriptor(file), patch->bytes, patch->size, patch->offset) !=
		    (ssize_t)patch->size)
			return -(errno ?: EIO);
	if (file->gzip && gzclose(take_ptr(file->gzip)) != Z_OK)
		return -(errno ?: EIO);
	return file->path && fsync(outfile_descriptor(file)) ? -errno : 0;
}

void outfile_seal(struct outfile *file)
{
	if (!file->outlet || file->sealed)
		return;
	fflush(file->stream);
	outlet_call(file->outlet, make_lasting);
	file->sealed = true;
}

static int give_name(struct outfile *file)
{
	autofree char *by_descriptor = xasprintf("/proc/self/fd/%d", outfile_descriptor(file));

	file->temporary = temporary_beside(file->path);
	return linkat(AT_FDCWD, by_descriptor, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW);
}

static void keep_old(const struct outfile *file)
{
	autofree char *old = xasprintf("%s.old", file->path);

	if (access(file->path, F_OK))
		return;
	unlink(old);
	if (link(file->path, old) && rename(file->path, old))
		log_warning("cannot keep the earlier file as %s: %m; it is replaced", old);
}

int outfile_commit(struct outfile *file)
{
	int err;

	outfile_seal(file);
	while (file->outlet && !outlet_wait(file->outlet, NS_PER_S))
		continue;
	err = outfile_flush(file);
	if (err)
		return err;
	if (!file->sealed && make_lasting(file))
		return write_failed(file);
	if (file->path && file->keeps_old)
		keep_old(file);
	if (file->path &&
	    ((!file->temporary && give_name(file)) || rename(file->temporary, file->path)))
		return write_failed(file);
	free(take_ptr(file->temporary));
	return 0;
}

void outfile_unlink(const struct outfile *file)
{
	if (file->temporary)
		unlink(file->temporary);
}

static void close_stream(FILE *stream)
{
	if (stream && stream != stdout)
		fclose(stream);
}

void outfile_close(struct outfile *file)
{
	close_stream(file->stream);
	outlet_close(file->outlet);
	if (file->gzip)
		gzclose(file->gzip);
	close_stream(file->direct);
	outfile_unlink(file);
	vec_each(patch, &file->patches)
		free(patch->bytes);
	vec_free(&file->patches);
	free(file->buffer);
	free(file->temporary);
	free(file->path);
	*file = (struct outfile){};
}
