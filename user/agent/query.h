/* What a request asks for, besides its path. */
#pragma once

#include "agent/order.h"

/* Returns a new order, or NULL and the reason in `said`. `query` may be NULL. */
struct order *order_from_query(enum order_kind kind, const char *query, struct captured_log *said);

/* The value of Content-Type for its answer. */
const char *order_content_type(const struct order *order);
