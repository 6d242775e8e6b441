/* Processes and threads that are not our children. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Follows one until it exits, even if its id is then given to another. */
struct watched {
	pid_t id;
	bool thread;
	int fd;
};

/* Says so if there is none with that id. */
int watch_process(struct watched *watched, pid_t pid);
int watch_thread(struct watched *watched, pid_t tid);
bool watched_is_alive(const struct watched *watched);

/* The name of the process or thread with that id, or NULL. The caller frees it. */
char *process_name(pid_t id);
/* False for a kernel thread. */
bool process_has_program(pid_t id);
