/* The thread that sends profiles to one receiver, and keeps them while that is away. */
#pragma once

#include "agent/kept.h"
#include "agent/push/client.h"

enum push_fate {
	PUSH_DELIVERED,
	PUSH_REFUSED,
	PUSH_QUEUE_FULL,
	PUSH_FATES,
};

struct push_counts {
	uint64_t profiles[PUSH_FATES];
	uint64_t retries, queued_bytes;
};

struct pusher;

/* It sets `give_up_ns` itself. It must be closed even if this fails. */
int pusher_open(struct pusher **pusher, struct client_settings settings);
int pusher_start(struct pusher *self);
/* It becomes one of the profile's holders. This never waits. */
void pusher_add(struct pusher *self, struct kept *profile);
struct push_counts pusher_counts(struct pusher *self);
/* From now on it has a moment to deliver what it has. */
void pusher_stop(struct pusher *self);
/* Waits for that moment to pass, and tells what is left. Takes NULL. */
void pusher_close(struct pusher *self);
