/* Clock time, as nanoseconds since 1970, and how it is written. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock_text {
	char text[48];
};

/* What must be added to now_ns() to get clock time. It changes when the clock is set. */
int64_t clock_unix_offset_ns(void);
/* The next time after `ns`, both as now_ns() has them, at which the clock shows a round period. */
uint64_t clock_next_round(uint64_t ns, uint64_t period_ns);

/* "2026-03-01T13:02:07.250000000Z" */
struct clock_text clock_rfc3339(uint64_t unix_ns);
/* "2026-03-01 14:02:07.250 +0100", in the local time zone. */
struct clock_text clock_local(uint64_t unix_ns);
/* "14:02:07.250", in the local time zone, with 1 to 9 decimals. */
struct clock_text clock_time_of_day(uint64_t unix_ns, int decimals);

/* Reads RFC 3339, with any offset from UTC. False for other text, and outside 1970 to 2261. */
bool clock_read_rfc3339(const char *text, uint64_t *unix_ns);
