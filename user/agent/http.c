/*
 * libevent 2.1 limits the size of a request and the time between two bytes, but neither the number
 * of connections nor their age. So each connection's bufferevent is made here and kept by a
 * reference, and shutting its socket down has libevent end it in the usual way.
 */
#include "agent/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <poll.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"

#define MAX_REQUEST_BYTES 8192
#define MAX_UNSENT_BYTES (16 << 20)
#define TIME_TO_ASK_NS (10 * NS_PER_S)
#define TIME_TO_READ_NS (30 * NS_PER_S)
#define TIME_TO_CLOSE_NS NS_PER_S
#define ACCEPT_AGAIN_NS (100 * NS_PER_MS)
/* libevent's own timeout must not end a client that waits for us. */
#define NEVER_S (24 * 3600)

static const struct metric responses = {
	.name = "http_responses_total",
	.help = "Answers to well-formed requests, by status.",
	.labels = { "code" },
};

static const struct metric dropped = {
	.name = "http_dropped_connections_total",
	.help = "Connections that were ended for being too slow or too large, or to make room.",
	.labels = { "reason" },
};

enum client_state {
	ASKING,
	WAITING, /* for us, and so without a deadline */
	READING,
	DROPPED,
};

struct client {
	struct bufferevent *stream;
	enum client_state state;
	uint64_t deadline_ns;
	size_t received;
};

struct http {
	struct event_base *base;
	struct evhttp *server;
	struct evconnlistener *listener;
	struct event *wake;
	VEC(struct client) clients; /* oldest first */
	struct metrics *metrics;
	http_handler handler;
	void *context;
};

/* libevent gives a listener's error callback no context of ours. */
static uint64_t accept_again_ns;

static void on_accept_error(struct evconnlistener *listener, UNUSED void *server)
{
	if (!accept_again_ns)
		log_warning("cannot accept a connection: %m; raise ulimit -n");
	accept_again_ns = now_ns() + ACCEPT_AGAIN_NS;
	evconnlistener_disable(listener);
}

static void drop(struct http *http, struct client *client, const char *reason)
{
	shutdown(bufferevent_getfd(client->stream), SHUT_RDWR);
	client->state = DROPPED;
	client->deadline_ns = UINT64_MAX;
	series_of(http->metrics, &dropped, LABELS(reason))->value++;
}

/* libevent would refuse it too, but with a bare 400. */
static void refuse_if_oversized(struct evbuffer *input, const struct evbuffer_cb_info *change,
				void *context)
{
	static const char refusal[] = "HTTP/1.1 431 Request Header Fields Too Large\r\n"
				      "Content-Type: text/plain\r\nConnection: close\r\n\r\n"
				      "the request is too large; keep it under 8 KiB\n";
	struct http *http = context;

	vec_each(client, &http->clients) {
		if (bufferevent_get_input(client->stream) != input || client->state != ASKING)
			continue;
		client->received += change->n_added;
		if (client->received > MAX_REQUEST_BYTES) {
			send(bufferevent_getfd(client->stream), refusal, sizeof(refusal) - 1,
			     MSG_NOSIGNAL);
			drop(http, client, "oversized");
		}
	}
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
	struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	struct http *http = context;

	if (!stream || !evbuffer_add_cb(bufferevent_get_input(stream), refuse_if_oversized, http))
		out_of_memory();
	bufferevent_incref(stream);
	bufferevent_setwatermark(stream, EV_READ, 0, 2 * (size_t)MAX_REQUEST_BYTES);
	vec_push(&http->clients, (struct client){ stream, ASKING, now_ns() + TIME_TO_ASK_NS, 0 });
	if (http->clients.len > MAX_CLIENTS)
		evconnlistener_disable(http->listener);
	return stream;
}

/* NULL once libevent has given the connection up. */
static struct bufferevent *stream_of(struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);

	return connection ? evhttp_connection_get_bufferevent(connection) : NULL;
}

static void set_state(struct http *http, struct evhttp_request *request, enum client_state state,
		      uint64_t deadline_ns)
{
	vec_each(client, &http->clients)
		if (client->stream == stream_of(request) && client->state != DROPPED)
			*client = (struct client){ client->stream, state, deadline_ns, 0 };
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct http *http = context;

	set_state(http, request, WAITING, UINT64_MAX);
	if (evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)) {
		http->handler(request, http->context);
		return;
	}
	evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
	http_refuse(http, request, HTTP_BADMETHOD, "the agent can only be read; use GET");
}

static void on_wake(UNUSED int fd, UNUSED short what, UNUSED void *context)
{
}

static void on_libevent_log(UNUSED int severity, const char *message)
{
	log_debug("libevent: %s", message);
}

int http_open(struct http **result, int listener, int other_fd, struct metrics *metrics,
	      http_handler handler, void *context)
{
	struct http *http = *result = xnew(struct http);
	struct evhttp_bound_socket *bound = NULL;

	*http = (struct http){ .metrics = metrics, .handler = handler, .context = context };
	event_set_log_callback(on_libevent_log);
	http->base = event_base_new();
	http->server = http->base ? evhttp_new(http->base) : NULL;
	http->wake = http->server ? event_new(http->base, other_fd, EV_READ, on_wake, NULL) : NULL;
	if (http->wake)
		bound = evhttp_accept_socket_with_handle(http->server, listener);
	if (!bound) {
		close_at(&listener);
		return log_error(-errno, "cannot start the HTTP server: %m; raise ulimit -n");
	}
	http->listener = evhttp_bound_socket_get_listener(bound);
	evconnlistener_set_error_cb(http->listener, on_accept_error);
	evhttp_set_max_headers_size(http->server, MAX_REQUEST_BYTES);
	evhttp_set_max_body_size(http->server, 0);
	evhttp_set_timeout(http->server, NEVER_S);
	evhttp_set_bevcb(http->server, on_connection, http);
	evhttp_set_gencb(http->server, on_request, http);
	series_of(metrics, &responses, LABELS("200"));
	series_of(metrics, &dropped, LABELS("slow"));
	series_of(metrics, &dropped, LABELS("crowded"));
	series_of(metrics, &dropped, LABELS("oversized"));
	return 0;
}

/* Freeing a bufferevent clears its callbacks. */
static void forget_closed(struct http *http)
{
	size_t kept = 0;

	vec_each(client, &http->clients) {
		void *connection;

		bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
		if (connection)
			http->clients.at[kept++] = *client;
		else
			bufferevent_decref(client->stream);
	}
	http->clients.len = kept;
}

/* The oldest make way, so that idle connections cannot lock a scraper out. */
static void enforce_limits(struct http *http)
{
	size_t live = 0;
	uint64_t now = now_ns();

	forget_closed(http);
	vec_each(client, &http->clients) {
		if (now > client->deadline_ns)
			drop(http, client, "slow");
		live += client->state != DROPPED;
	}
	vec_each(client, &http->clients) {
		if (live > MAX_CLIENTS && (client->state == ASKING || client->state == READING)) {
			drop(http, client, "crowded");
			live--;
		}
	}
	if (http->clients.len <= MAX_CLIENTS && now > accept_again_ns)
		evconnlistener_enable(http->listener);
}

void http_serve(struct http *http, uint64_t ns)
{
	uint64_t us = (ns + NS_PER_US - 1) / NS_PER_US;
	const struct timeval timeout = { (time_t)(us / 1000000), (suseconds_t)(us % 1000000) };

	event_add(http->wake, &timeout);
	event_base_loop(http->base, EVLOOP_ONCE);
	enforce_limits(http);
}

static size_t unsent_bytes(const struct http *http)
{
	size_t total = 0;

	vec_each(client, &http->clients)
		total += evbuffer_get_length(bufferevent_get_output(client->stream));
	return total;
}

static void reply(struct http *http, struct evhttp_request *request, int status, const char *type,
		  const void *body, size_t size)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	char code[12];

	snprintf(code, sizeof(code), "%d", status);
	series_of(http->metrics, &responses, LABELS(code))->value++;
	set_state(http, request, READING, now_ns() + TIME_TO_READ_NS);
	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "Connection", "close");
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD &&
	    evbuffer_add(evhttp_request_get_output_buffer(request), body, size))
		out_of_memory();
	evhttp_send_reply(request, status, status == HTTP_TOO_MANY ? "Too Many Requests" : NULL,
			  NULL);
}

void http_send(struct http *http, struct evhttp_request *request, const char *type,
	       const void *body, size_t size)
{
	size_t unsent = unsent_bytes(http);

	/* Those that do not read their answers make way here too. */
	vec_each(client, &http->clients) {
		if (client->state == READING && unsent + size > MAX_UNSENT_BYTES) {
			unsent -= evbuffer_get_length(bufferevent_get_output(client->stream));
			drop(http, client, "crowded");
		}
	}
	reply(http, request, HTTP_OK, type, body, size);
}

void http_refuse(struct http *http, struct evhttp_request *request, int status, const char *format,
		 ...)
{
	autofree char *printable = NULL, *line = NULL;
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printable = escape(text, ESCAPE_TERMINAL);
	line = xasprintf("%s\n", printable);
	/* With this header, `go tool pprof` shows the text. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
	reply(http, request, status, "text/plain; charset=utf-8", line, strlen(line));
}

bool http_is_abandoned(struct evhttp_request *request)
{
	struct bufferevent *stream = stream_of(request);

	return !stream ||
	       poll(&(struct pollfd){ bufferevent_getfd(stream), POLLRDHUP, 0 }, 1, 0) > 0;
}

void http_close(struct http *http)
{
	uint64_t deadline = now_ns() + TIME_TO_CLOSE_NS;

	if (!http)
		return;
	for (uint64_t now; unsent_bytes(http) && (now = now_ns()) < deadline;)
		http_serve(http, deadline - now);
	if (http->server)
		evhttp_free(http->server);
	vec_each(client, &http->clients)
		bufferevent_decref(client->stream);
	vec_free(&http->clients);
	if (http->wake)
		event_free(http->wake);
	if (http->base)
		event_base_free(http->base);
	free(http);
}
