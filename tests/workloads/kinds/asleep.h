/* Waiting for another thread to fall asleep. */
#pragma once

#include <fcntl.h>

#include "../workload.h"

/* `states` has the letters that will do, as ps shows them. */
static inline void await_state(pid_t thread, const char *states)
{
	char text[128];
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/stat", thread);
	fd = open(text, O_RDONLY);
	do {
		usleep(1000);
		memset(text, 0, sizeof(text));
		MUST(pread(fd, text, sizeof(text) - 1, 0) > 0);
	} while (!strchr(states, strrchr(text, ')')[2]));
	close(fd);
}
