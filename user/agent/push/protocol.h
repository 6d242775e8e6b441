/* What differs between the kinds of receiver. */
#pragma once

#include "agent/push/services.h"

struct protocol {
	const char *name; /* as in its options and its metrics */
	const char *path, *content_type;
	bool gzip; /* else the body is compressed already */
	void (*write)(FILE *out, const struct report *report, const struct services *services);
	/* Whether a request that got this status may be sent again. */
	bool (*may_retry)(long status);
	/* May be NULL. If an answer of 200 rejects a part, returns why, for the caller to free. */
	char *(*rejection)(const char *body, size_t size);
};

extern const struct protocol otlp_protocol, pyroscope_protocol;
