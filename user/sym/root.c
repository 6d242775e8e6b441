#include "sym/root.h"

#include <dirent.h>
#include <pthread.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"

struct root {
	struct file_place key;
	int handle;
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
	autofree char *path = xasprintf("/proc/%d/root", pid);
	autoclose_file int handle = file_resolve(path, pid);
	struct file_place key;
	struct root *root;

	if (handle < 0)
		return handle;
	key = file_place(handle);
	pthread_mutex_lock(&roots_lock);
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): hashed bytewise
	root = hash_find(roots, &key);
	if (!root) {
		root = xnew(struct root);
		root->key = key;
		root->handle = take_fd(&handle);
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
		file_close_at(&root->handle);
		free(root);
	}
	pthread_mutex_unlock(&roots_lock);
}

int root_resolve(const struct root *root, const char *path)
{
	return root ? file_resolve_inside(root->handle, path) : file_resolve(path, 0);
}

int root_open(const struct root *root, const char *path)
{
	return file_open_regular(root_resolve(root, path));
}

int open_under(const char *directory, const char *path)
{
	autoclose_file int top = root_resolve(NULL, directory);
	autofree char *joined = xasprintf("%s/%s", directory, path);
	int handle = file_resolve_inside(top, path);

	/* Absolute links in a copied tree mean that tree; those that the user made mean ours. */
	return handle < 0 ? root_open(NULL, joined) : file_open_regular(handle);
}
