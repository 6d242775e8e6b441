#include "sys/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

/* kill(2) finds threads too, and needs no /proc. */
static bool exists(pid_t id)
{
	return kill(id, 0) == 0 || errno == EPERM;
}

static int not_found(const char *kind, pid_t id)
{
	return log_error(-ESRCH,
			 "no %s has the id %d; give one that ps shows in this pid namespace", kind,
			 id);
}

int watch_process(struct watched *watched, pid_t pid)
{
	*watched = (struct watched){ .id = pid, .fd = pidfd_open(pid, 0) };
	if (watched->fd < 0 && (errno == EINVAL || errno == ENOENT) && exists(pid))
		return log_usage("%d is a thread, not a process; give it with -t", pid);
	return watched_is_alive(watched) ? 0 : not_found("running process", pid);
}

/* /proc may belong to another pid namespace, in which the same number is someone else. */
static bool proc_is_ours(void)
{
	char link[16] = "";

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       strtol(link, NULL, 10) == getpid();
}

int watch_thread(struct watched *watched, pid_t tid)
{
	autofree char *path = xasprintf("/proc/%d/task/%d/stat", tid, tid);

	*watched = (struct watched){ .id = tid, .thread = true, .fd = -EBADF };
	if (proc_is_ours())
		watched->fd = open(path, O_RDONLY | O_CLOEXEC);
	return watched_is_alive(watched) ? 0 : not_found("running thread", tid);
}

static bool stat_shows_life(int fd)
{
	char line[256] = "";
	const char *after_name =
		pread(fd, line, sizeof(line) - 1, 0) > 0 ? strrchr(line, ')') : NULL;

	return after_name && !after_prefix(after_name, ") Z") && !after_prefix(after_name, ") X");
}

bool watched_is_alive(const struct watched *watched)
{
	if (watched->fd < 0)
		return exists(watched->id);
	if (watched->thread)
		return stat_shows_life(watched->fd);
	return poll(&(struct pollfd){ .fd = watched->fd, .events = POLLIN }, 1, 0) <= 0;
}

/* Returns how many bytes of /proc/ID/`file` it has read. */
static size_t read_start(pid_t id, const char *file, char *into, size_t size)
{
	autofree char *path = xasprintf("/proc/%d/%s", id, file);
	autoclose int fd = proc_is_ours() ? open(path, O_RDONLY | O_CLOEXEC) : -ESRCH;
	ssize_t got = fd < 0 ? 0 : read(fd, into, size);

	return MAX(got, 0);
}

char *process_name(pid_t id)
{
	char line[80];
	size_t length = read_start(id, "comm", line, sizeof(line));

	return length ? xstrndup(line, length - 1) : NULL;
}

/* Unlike cmdline, statm is read without a lock that the process may be holding. */
bool process_has_program(pid_t id)
{
	char pages = '0';

	read_start(id, "statm", &pages, 1);
	return pages != '0';
}
