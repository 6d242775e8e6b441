/*
 * hold-thread TID: stops one thread of a process until it is itself killed, and prints "holding".
 * It catches the thread asleep in a poll, where it holds no lock that the others need.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_polling(pid_t tid)
{
	char path[64], line[256] = "";
	FILE *file;
	long call;

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	file = fopen(path, "re");
	if (!file || !fgets(line, sizeof(line), file))
		err(1, "%s", path);
	fclose(file);
	call = strtol(line, NULL, 10);
#ifdef SYS_poll
	if (call == SYS_poll || call == SYS_epoll_wait)
		return true;
#endif
	return call == SYS_ppoll || call == SYS_epoll_pwait || call == SYS_restart_syscall;
}

int main(int argc, char **argv)
{
	pid_t tid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;

	for (;; usleep(1000)) {
		if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
		    waitpid(tid, NULL, __WALL) != tid)
			err(1, "cannot stop thread %d", tid);
		if (is_polling(tid))
			break;
		ptrace(PTRACE_DETACH, tid, 0, 0);
	}
	fputs("holding\n", stderr);
	return pause();
}
