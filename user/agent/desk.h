/* The collecting thread's side of serving: it fills orders from reports, and publishes metrics. */
#pragma once

#include "agent/exchange.h"
#include "agent/sources.h"

struct desk {
	struct exchange *exchange;
	struct sources *sources;
	struct history history;
	struct order *orders;
	uint64_t published_ns;
};

/* The page goes back by `history_ns`. */
struct desk desk_new(struct exchange *exchange, struct sources *sources, uint64_t history_ns);
/* Takes in new orders, and sends back those that cannot or need not be filled. */
void desk_poll(struct desk *self);
/* When a report is next needed; UINT64_MAX for never. */
uint64_t desk_due_ns(const struct desk *self);
/* Gives the server the metrics, which hold all up to `taken_ns`. */
void desk_publish(struct desk *self, uint64_t taken_ns);
/* `report` is that of the waits, and has no profile if they are not collected. */
void desk_fill_orders(struct desk *self, const struct report *report);
/* The orders that are left stay the server's to refuse. */
void desk_close(struct desk *self);
