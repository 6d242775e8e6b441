/*
 * All that the threads which serve clients share. None of them ever waits for another's work:
 *
 *	                                             +--> history/historian.c --+
 *	                                             |                          v
 *	server.c -- orders --> desk.c, on the collecting thread -- orders --> renderer.c
 *	   ^                      |                                             |
 *	   +-- metrics, refusals -+---------------------- bodies ---------------+
 */
#pragma once

#include "agent/order.h"

/* The metrics as text, as of one report. */
struct snapshot {
	uint64_t taken_ns;
	char *text;
	size_t size;
};

struct exchange {
	struct mailbox to_desk, to_renderer, to_server;
	struct snapshot *_Atomic newest; /* until the server takes it; it is swapped, never read */

	/* The server's: when the latest scrape came, and when what it last sent had been taken. */
	_Atomic uint64_t scrape_asked_ns, scraped_ns;
	/* The desk's: until then, no new request brings on a report. */
	_Atomic uint64_t rested_ns;
	/* When the next page may be drawn. The desk puts it off for good, and the renderer resets
	 * it. */
	_Atomic uint64_t page_allowed_ns;
};

struct exchange exchange_new(void);
int exchange_open(struct exchange *exchange);
/* Whether it was opened or not. The server frees the orders. */
void exchange_close(struct exchange *exchange);

/* Takes NULL too. */
void snapshot_free(struct snapshot *snapshot);

/* When to go on after work for clients that began at `began_ns` and has just ended. */
uint64_t rest_after(uint64_t began_ns);
