#include "sym/root.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"

struct root {
	struct root_key {
		uint64_t mount, device, inode;
	} key;
	int fd;
	unsigned int users;
	UT_hash_handle hh;
};

static struct root *roots;
static pthread_mutex_t roots_lock = PTHREAD_MUTEX_INITIALIZER;

DEFINE_CLEANUP(DIR *, closedir)

static bool is_readable(pid_t pid)
{
	char path[32], target;

	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return readlink(path, &target, 1) > 0;
}

pid_t live_thread(pid_t pid)
{
	cleanup_with(closedir_at) DIR *threads = NULL;
	struct dirent *entry;
	char path[32];

	if (is_readable(pid))
		return pid;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	threads = opendir(path);
	while (threads && (entry = readdir(threads))) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (tid > 0 && is_readable(tid))
			return tid;
	}
	return pid;
}

int root_of_process(pid_t pid, struct root **result)
{
	autoclose int fd = -EBADF;
	struct root_key key = {};
	struct statx about = {};
	struct root *root;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &about) < 0)
		return -errno;
	key.mount = about.stx_mnt_id;
	key.device = makedev(about.stx_dev_major, about.stx_dev_minor);
	key.inode = about.stx_ino;

	pthread_mutex_lock(&roots_lock);
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed bytewise
	root = hash_find(roots, &key);
	if (!root) {
		root = xnew(struct root);
		root->key = key;
		root->fd = take_fd(&fd);
		hash_add(roots, key, root);
	}
	root->users++;
	pthread_mutex_unlock(&roots_lock);
	*result = root;
	return 0;
}

void root_release(struct root *root)
{
	if (!root)
		return;
	pthread_mutex_lock(&roots_lock);
	if (--root->users == 0) {
		HASH_DEL(roots, root);
		close(root->fd);
		free(root);
	}
	pthread_mutex_unlock(&roots_lock);
}

/* For seccomp profiles that predate openat2: stays inside by following no link at all. */
static int resolve_by_steps(int directory, const char *path)
{
	autofree char *steps = xstrdup(path);
	autoclose int at = -EBADF;
	char *rest = NULL;

	for (char *step = strtok_r(steps, "/", &rest); step; step = strtok_r(NULL, "/", &rest)) {
		int next;

		if (streq(step, ".."))
			return -ENOENT;
		next = openat(at < 0 ? directory : at, step, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (next < 0)
			return -errno;
		close_at(&at);
		at = next;
	}
	return at < 0 ? -ENOENT : take_fd(&at);
}

static int resolve_inside(int directory, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	/* EAGAIN means that a rename or mount somewhere raced with a "..". */
	for (int attempt = 0; attempt < 8; attempt++) {
		int fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));

		if (fd >= 0)
			return fd;
		if (errno == ENOSYS || errno == EPERM)
			return resolve_by_steps(directory, path);
		if (errno != EAGAIN)
			break;
	}
	return -errno;
}

int root_resolve(const struct root *root, const char *path)
{
	int fd;

	if (root)
		return resolve_inside(root->fd, path);
	fd = open(path, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int reopen_regular(int path_fd)
{
	autoclose int handle = path_fd;
	struct stat about;
	char path[48];
	int fd;

	if (handle < 0)
		return handle;
	if (fstat(handle, &about) < 0)
		return -errno;
	if (!S_ISREG(about.st_mode))
		return -ENOEXEC;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", handle);
	/* O_NONBLOCK, or the holder of a lease could keep us waiting. */
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int root_open(const struct root *root, const char *path)
{
	return reopen_regular(root_resolve(root, path));
}

int open_under(const char *directory, const char *path)
{
	autoclose int top = root_resolve(NULL, directory);
	autofree char *joined = xasprintf("%s/%s", directory, path);
	int fd = top < 0 ? top : resolve_inside(top, path);

	/* Absolute links in a copied tree mean that tree; those that the user made mean ours. */
	return fd < 0 ? root_open(NULL, joined) : reopen_regular(fd);
}
