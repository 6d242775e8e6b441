/* What the agent serves. Every answer but /healthz waits for a fresh report. */
#pragma once

#include "agent/history.h"
#include "agent/http.h"
#include "agent/sources.h"

struct waiter;

/* Starts out zeroed, but for the first three and the history's span. */
struct requests {
	struct metrics *metrics;
	struct sources *sources;
	const char *token; /* NULL: anyone may ask */
	struct history history;

	struct http *http;
	struct waiter *waiters;
	uint64_t rested_ns; /* until then, no new request brings on a report */
};

/* Takes over `listener`. */
int requests_open(struct requests *self, int listener, int other_fd);
/* When a report is next needed; UINT64_MAX for never. */
uint64_t requests_due_ns(const struct requests *self);
void requests_poll(struct requests *self);
/* `report` is that of the waits, and has no profile if they are not collected. */
void requests_answer(struct requests *self, const struct report *report);
void requests_close(struct requests *self);
