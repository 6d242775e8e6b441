/*
 * slow_sync FILE SWITCH: covers FILE with itself through FUSE. While the file SWITCH exists, each
 * fsync of it takes 300 ms, as on a disk that is overloaded.
 */
#define FUSE_USE_VERSION 31

#include <fcntl.h>
#include <fuse3/fuse.h>

#include "../workload.h"

#define UNUSED __attribute__((unused))

static const char *slow_switch;
static int backing;

static int on_getattr(UNUSED const char *path, struct stat *about,
		      UNUSED struct fuse_file_info *file)
{
	return fstat(backing, about) ? -errno : 0;
}

static int on_read(UNUSED const char *path, char *to, size_t size, off_t at,
		   UNUSED struct fuse_file_info *file)
{
	return (int)pread(backing, to, size, at);
}

static int on_write(UNUSED const char *path, const char *from, size_t size, off_t at,
		    UNUSED struct fuse_file_info *file)
{
	return (int)pwrite(backing, from, size, at);
}

static int on_fsync(UNUSED const char *path, UNUSED int data_only,
		    UNUSED struct fuse_file_info *file)
{
	return access(slow_switch, F_OK) == 0 ? usleep(300000) : 0;
}

static void *on_init(UNUSED struct fuse_conn_info *connection, UNUSED struct fuse_config *config)
{
	fputs("mounted\n", stderr);
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = { .getattr = on_getattr,
							   .read = on_read,
							   .write = on_write,
							   .fsync = on_fsync,
							   .init = on_init };

	MUST(argc == 3 && (backing = open(argv[1], O_RDWR)) >= 0);
	slow_switch = argv[2];
	return fuse_main(4, ((char *[]){ argv[0], "-f", "-oallow_other", argv[1], NULL }),
			 &operations, NULL);
}
