#include "sym/files/call.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/files/fetch.h"

#define MAX_LINKS 40 /* as in the kernel */
#define MAX_DEPTH 256

/*
 * Paths are walked name by name, as only that tells which mount a step is waiting for. The walk
 * keeps every directory that it has entered, so ".." goes back the way it came, and no rename can
 * lead it out of a root.
 */
struct walk {
	struct directory {
		int fd;
		struct file_place place;
	} entered[MAX_DEPTH];
	size_t depth;
	bool confined; /* to entered[0], which then belongs to the caller */
	unsigned int links;
	call_gate *gate;
	void *context;
};

static int64_t or_errno(int64_t result)
{
	return result < 0 ? -errno : result;
}

/* As it asks for no attribute, the file system's server is not consulted. */
struct file_place call_identify(int fd)
{
	struct statx about = {};

	statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &about);
	return (struct file_place){ makedev(about.stx_dev_major, about.stx_dev_minor),
				    about.stx_mnt_id, about.stx_ino };
}

static struct directory *innermost(struct walk *walk)
{
	return &walk->entered[walk->depth - 1];
}

static void leave_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->entered[--walk->depth].fd);
}

static int enter(struct walk *walk, const char *name, int flags)
{
	int from = walk->depth ? innermost(walk)->fd : AT_FDCWD, fd;

	if (walk->depth == MAX_DEPTH)
		return -ENAMETOOLONG;
	fd = openat(from, name, O_PATH | O_CLOEXEC | flags);
	if (fd < 0)
		return -errno;
	walk->entered[walk->depth++] = (struct directory){ fd, call_identify(fd) };
	return 0;
}

static bool is_in_proc(int fd)
{
	struct statfs about;

	return fstatfs(fd, &about) == 0 && about.f_type == PROC_SUPER_MAGIC;
}

static int follow(struct walk *walk, char *path, bool more_follows);

// NOLINTNEXTLINE(misc-no-recursion): MAX_LINKS bounds it
static int step(struct walk *walk, const char *name, bool more_follows)
{
	const struct directory *here = innermost(walk);
	int flags = more_follows ? O_DIRECTORY : 0;
	autofree char *target = xcalloc(PATH_MAX, 1);

	if (walk->confined && streq(name, "..")) {
		leave_to(walk, MAX(walk->depth - 1, 1));
		return 0;
	}
	if (walk->gate && !walk->gate(walk->context, &here->place))
		return -ETIMEDOUT;
	if (readlinkat(here->fd, name, target, PATH_MAX - 1) < 0)
		return errno == EINVAL ? enter(walk, name, flags | O_NOFOLLOW) : -errno;
	if (++walk->links > MAX_LINKS)
		return -ELOOP;
	/* The links in /proc lead to the file itself, whatever they read. */
	if (!walk->confined && is_in_proc(here->fd))
		return enter(walk, name, flags);
	return follow(walk, target, more_follows);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int follow(struct walk *walk, char *path, bool more_follows)
{
	bool absolute = *path == '/';
	int error = 0;

	if (absolute)
		leave_to(walk, walk->confined);
	if (!walk->depth)
		error = enter(walk, absolute ? "/" : ".", 0);
	for (const char *name; !error && (name = strsep(&path, "/"));)
		if (*name && !streq(name, "."))
			error = step(walk, name, path || more_follows);
	return error;
}

static int resolve(struct call *call, char *path, call_gate *gate, void *context)
{
	struct walk walk = { .confined = call->fd >= 0, .gate = gate, .context = context };
	int result;

	if (walk.confined)
		walk.entered[walk.depth++] = (struct directory){ call->fd, call->place };
	result = follow(&walk, path, false);
	if (!result) {
		result = (int)or_errno(fcntl(innermost(&walk)->fd, F_DUPFD_CLOEXEC, 0));
		call->place = innermost(&walk)->place;
	}
	leave_to(&walk, walk.confined);
	return result;
}

static int open_child(struct call *call, const char *name)
{
	int fd = (int)or_errno(openat(call->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));

	if (fd >= 0)
		call->place = call_identify(fd);
	return fd;
}

static int64_t perform_on_file(struct call *call, char *data)
{
	struct statfs system;
	char link[48];
	int64_t got;

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", call->fd);
	switch (call->kind) {
	case CALL_CHILD:
		return open_child(call, data);
	case CALL_REOPEN:
		if (fstat(call->fd, &call->about) < 0)
			return -errno;
		if (!S_ISREG(call->about.st_mode))
			return -ENOEXEC;
		/* O_NONBLOCK, or the holder of a lease could keep us waiting. */
		return or_errno(open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
	case CALL_STAT:
		return or_errno(fstat(call->fd, &call->about));
	case CALL_SYSTEM_TYPE:
		return fstatfs(call->fd, &system) < 0 ? -errno : (int64_t)(uint32_t)system.f_type;
	case CALL_PATH:
		return or_errno(readlink(link, data, call->size));
	case CALL_READ:
		got = TEMP_FAILURE_RETRY(pread(call->fd, data, call->size, (off_t)call->offset));
		return got < 0 || fstat(call->fd, &call->about) < 0 ? -errno : got;
	case CALL_DRAIN:
		return or_errno(read(call->fd, link, sizeof(link)));
	default:
		return or_errno(close(call->fd));
	}
}

void call_perform(struct call *call, char *data, call_gate *gate, void *context)
{
	if (call->kind == CALL_RESOLVE)
		call->result = resolve(call, data, gate, context);
	else if (call->kind == CALL_FETCH)
		call->result = fetch_poll(data, call->size);
	else if (gate && !gate(context, &call->place) && call->kind < CALL_CLOSE)
		call->result = -ETIMEDOUT;
	else
		call->result = perform_on_file(call, data);
}
