/* Work of a known length. */
#pragma once

#include "../offwake/claim.h"

/* By the thread's own CPU clock, so that being preempted does not shorten it. */
INLINED void compute(int64_t ns)
{
	int64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
		for (int i = 0; i < 20000; i++)
			USE(i);
}

/* Keeps the caller as the innermost function of the program's own. */
INLINED void rest(int64_t ns)
{
	MUST(nanosleep(&(struct timespec){ ns / (1000 * MS), ns % (1000 * MS) }, NULL) == 0);
}

INLINED void put(int fd)
{
	MUST(write(fd, "x", 1) == 1);
}

/* False at the end. */
INLINED bool get(int fd)
{
	char byte;

	return read(fd, &byte, 1) == 1;
}
