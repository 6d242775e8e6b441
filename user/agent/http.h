/*
 * libevent's HTTP server, with limits on what its clients can take. It never blocks, and answers
 * one request on each connection.
 */
#pragma once

#include <event2/http.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/metrics.h"

#define MAX_CLIENTS 64

enum {
	HTTP_UNAUTHORIZED = 401,
	HTTP_TOO_MANY = 429,
};

struct http;

/* It must answer each GET or HEAD request with http_send() or http_refuse(), then or later. */
typedef void (*http_handler)(struct evhttp_request *request, void *context);

/* Takes over `listener`. A readable `other_fd` ends http_serve(). */
int http_open(struct http **result, int listener, int other_fd, struct metrics *metrics,
	      http_handler handler, void *context);
/* Does what there is to do, waiting up to `ns` for it. */
void http_serve(struct http *http, uint64_t ns);
/* Gives the answers under way a moment to leave. Takes NULL too. */
void http_close(struct http *http);

void http_send(struct http *http, struct evhttp_request *request, const char *type,
	       const void *body, size_t size);
void http_refuse(struct http *http, struct evhttp_request *request, int status, const char *format,
		 ...) PRINTF(4, 5);
/* Whether the client has hung up. */
bool http_is_abandoned(struct evhttp_request *request);
