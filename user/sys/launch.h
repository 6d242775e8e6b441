/* The COMMAND after "--": forked early, and held before its exec until the probes are live. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct child {
	pid_t pid; /* 0 without a child, or once it has been reaped */
	int gate; /* a socket: we send the go-ahead, it answers only with an errno */
	const char *name;
	bool released;
	int status; /* once reaped, as a shell would give it */
};

/* `mask` is the signal mask that the command starts with. */
int child_prepare(struct child *child, char **argv, const sigset_t *mask);
int child_release(struct child *child);
/* Whether it has ended; does not wait. */
bool child_reap(struct child *child);
/* Ends it if it still runs: SIGTERM, and SIGKILL two seconds later. */
void child_end(struct child *child);
