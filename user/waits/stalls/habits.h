/* What watching has shown of one site. homes.c keeps it, and the site only has room for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether threads wait for work there. Where two may be a home, the later one is the likelier. */
enum nature {
	NATURE_UNSEEN,
	NATURE_NO_HOME,
	NATURE_REST, /* a sleep, say: a thread may be idle there, but no work comes in */
	NATURE_UNSURE,
	NATURE_HOME,
	NATURE_IDLE, /* a runtime's or the kernel's own, whose threads have no jobs to tell apart */
};

/* A thread that was woken, by hashes of where it waited and on what. Both are 0 for nobody. */
struct wakee {
	uint64_t site, object;
};

struct habits {
	uint64_t visits;
	uint64_t ns; /* of those that were judged to be at home */
	struct wakee reply; /* who was last woken on the way back here */
	enum nature nature;
	uint32_t depth; /* of its stack, in the program's own frames */
	uint32_t tid; /* of the last to wait there */
	bool in_epoll;
	bool brief; /* a wait there was too short for a stall */
	bool gets_work; /* something else than a timer has ended one */
	bool returned_to; /* by a thread that had been there before */
	bool shared; /* by several threads */
};
