#include "agent/server.h"

#include <utlist.h>

#include "agent/access.h"
#include "agent/http.h"
#include "agent/query.h"
#include "base/cleanup.h"
#include "base/gzip.h"
#include "base/thread.h"
#include "base/util.h"

#define MAX_WAITERS (MAX_CLIENTS / 2)
#define MAX_PROFILES 4
#define MAX_PAGES 4 /* each waits for a report of its own, and must leave room for scrapes */
#define TICK_NS (200 * NS_PER_MS)
#define USUAL_PATIENCE_NS NS_PER_S
#define MAX_SCRAPE_TIMEOUT_S 3600
#define STOPPING "the agent is stopping; see its log"

static const struct metric age = {
	.name = "metrics_age_seconds",
	.type = METRIC_GAUGE,
	.help = "How long before this request the figures were fetched. 0 unless collecting is "
		"slow.",
};

static const struct route {
	const char *path;
	enum order_kind kind;
	enum history_view view;
} routes[] = {
	{ "/", WANTS_HISTORY, HISTORY_OFFWAKE },
	{ "/why", WANTS_HISTORY, HISTORY_WHY },
	{ "/stalls", WANTS_HISTORY, HISTORY_STALLS },
	{ "/debug/pprof/offwake", .kind = WANTS_OFFWAKE },
	{ "/debug/pprof/wall", .kind = WANTS_WALL },
};

struct waiter {
	struct evhttp_request *request; /* NULL once its client has hung up */
	struct order *order; /* with another thread; NULL for a scrape */
	uint64_t asked_ns, deadline_ns; /* of a scrape */
	struct waiter *next;
};

struct server {
	struct exchange *exchange;
	const char *token;
	struct http *http;
	struct metrics metrics; /* its own, as the others belong to the collecting thread */
	struct snapshot *snapshot;
	struct waiter *waiters;
	pthread_t thread;
	bool running;
	atomic_bool stopping;
};

static void enqueue(struct server *self, struct waiter waiter)
{
	struct waiter *queued = xmemdup(&waiter, sizeof(waiter));

	LL_APPEND(self->waiters, queued);
}

static void dismiss(struct server *self, struct waiter *waiter)
{
	LL_DELETE(self->waiters, waiter);
	if (waiter->order)
		order_free(waiter->order);
	free(waiter);
}

static bool refuse_if_crowded(struct server *self, struct evhttp_request *request)
{
	const struct waiter *waiter;
	size_t count;

	LL_COUNT(self->waiters, waiter, count);
	if (count >= MAX_WAITERS)
		http_refuse(self->http, request, HTTP_TOO_MANY,
			    "%d requests are waiting already; ask again later", MAX_WAITERS);
	return count >= MAX_WAITERS;
}

/*
 * A scraper that says when it gives up gets fresh figures for half of that time. Any other waits
 * for them until a second after they were due.
 */
static uint64_t deadline_of(const struct server *self, struct evhttp_request *request, uint64_t now)
{
	const char *header = evhttp_find_header(evhttp_request_get_input_headers(request),
						"X-Prometheus-Scrape-Timeout-Seconds");
	uint64_t rested_ns = self->exchange->rested_ns;
	double timeout = strtod(header ?: "", NULL);

	if (timeout > 0)
		return now + (uint64_t)(MIN(timeout, MAX_SCRAPE_TIMEOUT_S) / 2 * NS_PER_S);
	return MAX(now, rested_ns) + USUAL_PATIENCE_NS;
}

static void ask_for_metrics(struct server *self, struct evhttp_request *request)
{
	uint64_t now = now_ns();

	if (refuse_if_crowded(self, request))
		return;
	enqueue(self, (struct waiter){ request, NULL, now, deadline_of(self, request, now), NULL });
	self->exchange->scrape_asked_ns = now;
	mailbox_ring(&self->exchange->to_desk);
}

static size_t count_orders(const struct server *self, bool pages)
{
	size_t count = 0;

	for (const struct waiter *waiter = self->waiters; waiter; waiter = waiter->next)
		count += waiter->order && (waiter->order->kind == WANTS_HISTORY) == pages;
	return count;
}

static bool wants_gzip(struct evhttp_request *request)
{
	return accepts_gzip(
		evhttp_find_header(evhttp_request_get_input_headers(request), "Accept-Encoding"));
}

DEFINE_CLEANUP(struct order *, order_free)

static void place_order(struct server *self, struct evhttp_request *request,
			const struct route *route, const char *query)
{
	cleanup_with(order_free_at) struct order *order = xnew(struct order);
	enum order_kind kind = order->kind = route->kind;
	struct captured_log said;

	order->question.view = route->view;
	if (refuse_if_crowded(self, request))
		return;
	if (!order_read_query(order, query, &said)) {
		http_refuse(self->http, request, HTTP_BADREQUEST, "%s", said.error);
	} else if (kind == WANTS_HISTORY && count_orders(self, true) >= MAX_PAGES) {
		http_refuse(self->http, request, HTTP_TOO_MANY,
			    "%d pages are being drawn already; ask again later", MAX_PAGES);
	} else if (kind != WANTS_HISTORY && count_orders(self, false) >= MAX_PROFILES) {
		http_refuse(self->http, request, HTTP_TOO_MANY,
			    "%d profiles are being taken already; ask again later", MAX_PROFILES);
	} else {
		order->gzip = wants_gzip(request) && order->format != FORMAT_PPROF;
		enqueue(self, (struct waiter){ .request = request, .order = order });
		mailbox_post(&self->exchange->to_desk, take_ptr(order));
	}
}

static bool may_ask(const struct server *self, struct evhttp_request *request)
{
	const char *header =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");

	return !self->token || token_is_given(self->token, header);
}

static void on_request(struct evhttp_request *request, void *context)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *path = evhttp_uri_get_path(uri) ?: "";
	struct server *self = context;

	if (self->stopping) {
		http_refuse(self->http, request, HTTP_SERVUNAVAIL, STOPPING);
		return;
	}
	/* Open to all, as a probe by the kubelet can carry no secret. */
	if (streq(path, "/healthz")) {
		http_send(self->http, request, "text/plain; charset=utf-8", "ok\n", 3);
		return;
	}
	if (!may_ask(self, request)) {
		evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
				  "Basic realm=\"bpfprof\"");
		http_refuse(
			self->http, request, HTTP_UNAUTHORIZED,
			"the token is wrong or missing; send it as Authorization: Bearer TOKEN, "
			"or as the password of any user");
		return;
	}
	if (streq(path, "/metrics")) {
		ask_for_metrics(self, request);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (streq(path, routes[i].path)) {
			place_order(self, request, &routes[i], evhttp_uri_get_query(uri));
			return;
		}
	}
	http_refuse(self->http, request, HTTP_NOTFOUND,
		    "there is no such page; choose from /, /why, /stalls, /metrics, /healthz, "
		    "/debug/pprof/offwake and /debug/pprof/wall");
}

static void mark_gzip(struct evhttp_request *request)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Encoding", "gzip");
}

static void send_body(struct server *self, struct evhttp_request *request,
		      const struct order *order)
{
	bool is_binary = order->format == FORMAT_PPROF || order->format == FORMAT_PERFETTO;
	autofree char *disposition =
		xasprintf("%s; filename=\"%s\"",
			  order->download || is_binary ? "attachment" : "inline", order->file_name);

	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Disposition",
			  disposition);
	if (order->gzip)
		mark_gzip(request);
	http_send(self->http, request, order_content_type(order), order->body, order->size);
}

static void deliver(struct server *self, const struct order *order)
{
	struct waiter *waiter = self->waiters;

	while (waiter->order != order)
		waiter = waiter->next;
	if (waiter->request && order->refusal)
		http_refuse(self->http, waiter->request, HTTP_SERVUNAVAIL, "%s", order->refusal);
	else if (waiter->request)
		send_body(self, waiter->request, order);
	dismiss(self, waiter);
}

static void send_metrics(struct server *self, struct waiter *waiter)
{
	const struct snapshot *snapshot = self->snapshot;
	autofree char *body = NULL;
	size_t size;

	series_of(&self->metrics, &age, NULL)->value =
		seconds(waiter->asked_ns - MIN(waiter->asked_ns, snapshot->taken_ns));
	body = metrics_text(&self->metrics, &size);
	body = xreallocarray(body, size + snapshot->size, 1);
	memcpy(body + size, snapshot->text, snapshot->size);
	size += snapshot->size;
	if (wants_gzip(waiter->request)) {
		autofree char *plain = body;

		body = gzip_bytes(plain, &size);
		mark_gzip(waiter->request);
	}
	http_send(self->http, waiter->request, "text/plain; version=0.0.4; charset=utf-8", body,
		  size);
	self->exchange->scraped_ns = snapshot->taken_ns;
	dismiss(self, waiter);
}

/* Its order keeps its place among those that are allowed, until the desk has sent it back. */
static void call_off_if_abandoned(struct server *self, struct waiter *waiter)
{
	/* A page is as quick as a scrape, and goes also to a client that has closed its half. */
	if (!waiter->request || waiter->order->kind == WANTS_HISTORY ||
	    !http_is_abandoned(waiter->request))
		return;
	http_refuse(self->http, take_ptr(waiter->request), HTTP_BADREQUEST,
		    "the client hung up; keep the connection open both ways");
	waiter->order->abandoned = true;
}

/* Sends all that is ready. Returns how long there is until it must be called again. */
static uint64_t answer(struct server *self)
{
	uint64_t now = now_ns(), until = now + TICK_NS;
	struct waiter *waiter, *next;
	struct snapshot *newest;

	for (struct order *order; (order = mailbox_take(&self->exchange->to_server));)
		deliver(self, order);
	newest = atomic_exchange(&self->exchange->newest, NULL);
	if (newest) {
		snapshot_free(self->snapshot);
		self->snapshot = newest;
	}
	LL_FOREACH_SAFE(self->waiters, waiter, next) {
		if (waiter->order)
			call_off_if_abandoned(self, waiter);
		else if (self->snapshot->taken_ns >= waiter->asked_ns || now >= waiter->deadline_ns)
			send_metrics(self, waiter);
		else
			until = MIN(until, waiter->deadline_ns);
	}
	return until - now;
}

static void serve(void *context)
{
	struct server *self = context;

	for (uint64_t ns = answer(self); !self->stopping; ns = answer(self))
		http_serve(self->http, ns);
}

int server_open(struct server **server, int listener, const char *token, struct exchange *exchange)
{
	struct server *self = *server = xnew(struct server);

	self->exchange = exchange;
	self->token = token;
	return http_open(&self->http, listener, exchange->to_server.bell, &self->metrics,
			 on_request, self);
}

int server_start(struct server *self)
{
	int err = thread_start(&self->thread, "server", serve, self);

	self->running = !err;
	return err ? log_error(err, "cannot start a thread: %m; raise the limit on tasks") : 0;
}

void server_close(struct server *self)
{
	if (!self)
		return;
	self->stopping = true;
	if (self->running) {
		mailbox_ring(&self->exchange->to_server);
		pthread_join(self->thread, NULL);
		answer(self);
	}
	while (self->waiters) {
		if (self->waiters->request)
			http_refuse(self->http, self->waiters->request, HTTP_SERVUNAVAIL, STOPPING);
		dismiss(self, self->waiters);
	}
	http_close(self->http);
	snapshot_free(self->snapshot);
	metrics_free(&self->metrics);
	free(self);
}
