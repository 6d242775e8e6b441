/*
 * fickle BACKING MOUNT SWITCH: shows the directory BACKING at MOUNT through FUSE. While the file
 * SWITCH exists, it takes requests and answers none, as a file system with a dead server does.
 */
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdbool.h>

#include "../workload.h"

static const char *hang_switch;
static int backing;

static const char *wait_then_find(const char *path)
{
	while (access(hang_switch, F_OK) == 0)
		usleep(10000);
	return path[1] ? path + 1 : ".";
}

static int on_getattr(const char *path, struct stat *about, struct fuse_file_info *file)
{
	(void)file;
	return fstatat(backing, wait_then_find(path), about, AT_SYMLINK_NOFOLLOW) ? -errno : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
	int fd = openat(backing, wait_then_find(path), file->flags & (O_ACCMODE | O_CREAT), 0600);

	file->fh = fd;
	file->keep_cache = true; /* so that a program which runs from here can go on */
	return fd < 0 ? -errno : 0;
}

static int on_read(const char *path, char *to, size_t size, off_t at, struct fuse_file_info *file)
{
	wait_then_find(path);
	return (int)pread((int)file->fh, to, size, at);
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	(void)mode;
	return on_open(path, file);
}

static int on_write(const char *path, const char *from, size_t size, off_t at,
		    struct fuse_file_info *file)
{
	wait_then_find(path);
	return (int)pwrite((int)file->fh, from, size, at);
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
	wait_then_find(path);
	return file ? ftruncate((int)file->fh, size) : -ENOSYS;
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
	(void)file;
	return fchmodat(backing, wait_then_find(path), mode, 0) ? -errno : 0;
}

static int on_unlink(const char *path)
{
	return unlinkat(backing, wait_then_find(path), 0) ? -errno : 0;
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
	(void)file;
	wait_then_find(path);
	return 0;
}

static int on_release(const char *path, struct fuse_file_info *file)
{
	(void)path;
	return close((int)file->fh);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	connection->want &= ~FUSE_CAP_AUTO_INVAL_DATA;
	config->attr_timeout = config->entry_timeout = 0;
	fputs("mounted\n", stderr);
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = { .getattr = on_getattr,
							   .open = on_open,
							   .create = on_create,
							   .write = on_write,
							   .truncate = on_truncate,
							   .chmod = on_chmod,
							   .unlink = on_unlink,
							   .read = on_read,
							   .flush = on_flush,
							   .release = on_release,
							   .init = on_init };

	MUST(argc == 4 && (backing = open(argv[1], O_PATH)) >= 0);
	hang_switch = argv[3];
	return fuse_main(3, ((char *[]){ argv[0], "-f", argv[2], NULL }), &operations, NULL);
}
