/* The collecting thread's side of serving: it fills orders from reports, and publishes metrics. */
#pragma once

#include "agent/exchange.h"
#include "agent/recorder.h"

struct desk {
	struct exchange *exchange;
	struct sources *sources;
	struct recorder *recorder;
	uint64_t usual_range_ns;
	struct order *orders;
	uint64_t published_ns;
};

/* A question without a range is about the last `usual_range_ns`. */
struct desk desk_new(struct exchange *exchange, struct recorder *recorder, uint64_t usual_range_ns);
/* Takes in new orders, and sends back those that cannot or need not be filled. */
void desk_poll(struct desk *self);
/* When a report is next needed; UINT64_MAX for never. */
uint64_t desk_due_ns(const struct desk *self);
/* Gives the server the metrics, which hold all up to `taken_ns`. */
void desk_publish(struct desk *self, uint64_t taken_ns);
/* Whether an order waits for the history to be brought up to date with this report. */
bool desk_wants_history(const struct desk *self, const struct report *report);
/* Once the recorder has had it. `report` is that of the waits, and has no profile if they are not
 * collected. */
void desk_fill_orders(struct desk *self, const struct report *report);
/* The orders that are left stay the server's to refuse. */
void desk_close(struct desk *self);
