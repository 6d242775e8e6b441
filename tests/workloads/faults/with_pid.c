/* with-pid PID COMMAND...: runs COMMAND under that very pid, for as long as this process lives. */
#include <err.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t pid = argc > 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = (uintptr_t)&pid,
				   .set_tid_size = 1 };
	long child = syscall(SYS_clone3, &args, sizeof(args));
	int status;

	if (child < 0)
		err(1, "cannot take the pid %d", pid);
	if (child)
		return wait(&status) < 0 || status;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
