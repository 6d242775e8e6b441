/* What a request asks for, besides its path. */
#pragma once

#include "agent/order.h"

/*
 * Fills in an order whose kind and view are set. Returns false, and the reason in `said`, if the
 * query will not do. It may be NULL.
 */
bool order_read_query(struct order *order, const char *query, struct captured_log *said);

/* Whether the value of Accept-Encoding, which may be NULL, allows gzip. */
bool accepts_gzip(const char *header);
/* The value of Content-Type for its answer. */
const char *order_content_type(const struct order *order);
