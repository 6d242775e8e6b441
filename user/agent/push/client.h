/* Posts to one URL, through libcurl. That brings thirty libraries, so it is loaded only for this.
 */
#pragma once

#include <stdatomic.h>

#include "agent/push/protocol.h"

struct client;

struct client_settings {
	const struct protocol *protocol;
	const char *url; /* without the protocol's path, or with it */
	const char *headers_file, *ca_file; /* may be NULL */
	const _Atomic uint64_t *give_up_ns; /* a request that is still under way then fails */
};

/* Call it before any thread has started. It must be closed even if this fails. */
int client_open(struct client **client, const struct client_settings *settings);
/* Takes NULL. */
void client_close(struct client *self);

struct reply {
	long status; /* 0 if none came */
	uint64_t retry_after_s; /* 0 if it does not say */
	char body[512]; /* its start; without a status, what went wrong */
	size_t size;
};

struct reply client_post(struct client *self, const char *body, size_t size);
