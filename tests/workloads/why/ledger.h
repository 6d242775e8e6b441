/*
 * The true causes of waits for something that serves one thread at a time, such as a lock or a
 * server. Whoever is being served enters what it does. Whoever waited enters from when to when.
 * Laying the waits over the entries then says how much waiting each activity caused.
 */
#pragma once

#include <stdint.h>

enum activity {
	SLEEPING,
	COMPUTING,
	QUEUED,
	UNSURE, /* a sleep took so much too long: a hypervisor may have had the CPU, in any state */
	ACTIVITIES
};

/* Makes room for so many turns of service, and starts the first one. */
void ledger_open(long turns);

/* The calling thread takes over. It has been waiting for a CPU since the last entry. */
void ledger_take_over(void);

/* Since the last entry the calling thread has done this, unless it was waiting for a CPU. */
void ledger_computed(void);
void ledger_slept(int64_t asked_ns);

/* A wait that began at `since_ns` ends with the last entry. Only the serving thread calls this. */
void ledger_end_wait(int64_t since_ns);

/* Prints a line of JSON with the time waited, in all and for each activity. */
void ledger_tell(void);

/* A time, and how long the calling thread had spent on run queues until then. */
struct moment {
	int64_t ns, queued_ns;
};

struct moment this_moment(void);
