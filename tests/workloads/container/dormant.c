/*
 * dormant COUNT
 *
 * COUNT child processes sleep from before "ready" until the gate opens, and are gone by "done".
 */
#include <sys/wait.h>

#include "../workload.h"

static void dormant_rest(int fd)
{
	char byte;

	MUST(read(fd, &byte, 1) == 0);
}

int main(int argc, char **argv)
{
	int started[2], dismissed[2];
	char byte;

	MUST(argc == 2 && pipe(started) == 0 && pipe(dismissed) == 0);
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		pid_t child = fork();

		MUST(child >= 0);
		if (child == 0) {
			close(dismissed[1]);
			close(started[1]);
			dormant_rest(dismissed[0]);
			_exit(0);
		}
	}
	close(started[1]);
	MUST(read(started[0], &byte, 1) == 0);
	gate("ready");
	close(dismissed[1]);
	while (wait(NULL) > 0)
		continue;
	gate("done");
	return 0;
}
