/*
 * A client's wish for a new profile or for a part of the history. It goes from the server's thread
 * to the collecting one, perhaps to the historian's, on to the renderer's, and back. Only the
 * thread that took it last from a mailbox may touch it, except where a member says otherwise.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "agent/history/answer.h"
#include "agent/kept.h"

enum order_kind {
	WANTS_HISTORY,
	WANTS_OFFWAKE,
	WANTS_WALL,
};

struct order {
	/* The server may read the first two at any time. */
	enum order_kind kind;
	enum format format;
	uint64_t span_ns; /* of a new profile */
	struct question question; /* to the history */
	bool download; /* it is to be saved, and so a page gets no links to the agent */
	bool gzip;

	atomic_bool abandoned; /* the server sets it when the client hangs up */

	struct kept *profile; /* from the first report after the request on */
	struct answer *answer; /* from the history */

	/* It comes back with a body, or with the reason why there is none. */
	char *body;
	size_t size;
	char *file_name;
	char *refusal;

	struct order *next;
};

void order_free(struct order *order);

static inline bool order_is_navigable(const struct order *order)
{
	return order->format == FORMAT_HTML && !order->download;
}

/* Orders on their way to one thread. */
struct mailbox {
	pthread_mutex_t lock;
	struct order *orders;
	int bell; /* readable from mailbox_post() or mailbox_ring() until mailbox_take() */
};

int mailbox_open(struct mailbox *mailbox);
void mailbox_close(struct mailbox *mailbox);

/* Neither waits for the thread at the other end. */
void mailbox_post(struct mailbox *mailbox, struct order *order);
void mailbox_ring(struct mailbox *mailbox);
/* The oldest order; NULL if there is none. Call it until then. */
struct order *mailbox_take(struct mailbox *mailbox);
