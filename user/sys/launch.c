#include "sys/launch.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/util.h"
#include "sys/caps.h"

#define GRACE_NS (2 * NS_PER_S)
#define REAP_EVERY_US 2000

/*
 * The command gets the caller's descriptors. All that bpfprof has opened by the time of the fork
 * is closed on exec.
 */
static _Noreturn void wait_and_exec(int gate, char **argv, const sigset_t *mask)
{
	char go;
	int err;

	if (read(gate, &go, 1) != 1)
		_exit(STATUS_FAILED);
	sigprocmask(SIG_SETMASK, mask, NULL);
	err = caps_drop_for_exec();
	if (!err) {
		execvp(argv[0], argv);
		err = -errno;
	}
	send(gate, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(STATUS_FAILED);
}

static int cannot_run(int err, const char *name)
{
	return log_error(err, "cannot run %s: %m; check its name, PATH and permissions", name);
}

static int check_executable(const char *path)
{
	struct stat info;

	if (stat(path, &info) || access(path, X_OK))
		return -errno;
	return S_ISREG(info.st_mode) ? 0 : -EACCES;
}

/* Searches as execvp will, so that a slip of the finger is told before anything is loaded. */
static int find_executable(const char *name)
{
	autofree char *directories = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = directories;
	int err = -ENOENT;

	if (!*name || strchr(name, '/'))
		return check_executable(name);
	for (const char *directory; err && (directory = strsep(&rest, ":"));) {
		autofree char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

		if (access(path, F_OK) == 0)
			err = check_executable(path);
	}
	return err;
}

int child_prepare(struct child *child, char **argv, const sigset_t *mask)
{
	int ends[2], err = find_executable(argv[0]);
	pid_t pid;

	if (err)
		return cannot_run(err, argv[0]);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return log_error(-errno, "cannot prepare %s: %m; raise ulimit -n", argv[0]);
	pid = fork();
	err = -errno;
	if (pid == 0) {
		close(ends[0]);
		wait_and_exec(ends[1], argv, mask);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return log_error(err, "cannot fork for %s: %m; raise the process limit", argv[0]);
	}
	*child = (struct child){ .pid = pid, .gate = ends[0], .name = argv[0] };
	return 0;
}

int child_release(struct child *child)
{
	autoclose int gate = take_fd(&child->gate);
	int err = 0;

	child->released = true;
	/* A child that was killed meanwhile is found by child_reap(). */
	if (send(gate, "", 1, MSG_NOSIGNAL) == 1 && read(gate, &err, sizeof(err)) == sizeof(err))
		return cannot_run(err, child->name);
	return 0;
}

static bool reap(struct child *child, int flags)
{
	int status;

	if (child->pid && waitpid(child->pid, &status, flags) == child->pid) {
		child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		child->pid = 0;
	}
	return !child->pid;
}

bool child_reap(struct child *child)
{
	return reap(child, WNOHANG);
}

void child_end(struct child *child)
{
	uint64_t deadline = now_ns() + GRACE_NS;

	if (child_reap(child))
		return;
	close_at(&child->gate);
	if (child->released) {
		kill(child->pid, SIGTERM);
		while (!child_reap(child) && now_ns() < deadline)
			usleep(REAP_EVERY_US);
	}
	if (child->pid) {
		kill(child->pid, SIGKILL);
		reap(child, 0);
	}
}
