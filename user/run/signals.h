/* The signals that end a run. They stay blocked, and are read when the loop is ready for them. */
#pragma once

#include <signal.h>

struct signals {
	int fd; /* readable when one has come, or a child has ended */
	unsigned int count; /* of SIGINT, SIGTERM and SIGHUP, as of the last signals_read() */
};

/* `original` gets the mask that the caller of bpfprof had set. */
int signals_catch(struct signals *signals, sigset_t *original);
/* Returns how many have come in all. */
unsigned int signals_read(struct signals *signals);
/* From now on, the next one kills. */
void signals_release(void);
