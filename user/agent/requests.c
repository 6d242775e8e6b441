#include "agent/requests.h"

#include <event2/keyvalq_struct.h>
#include <utlist.h>

#include "agent/access.h"
#include "base/cleanup.h"
#include "base/util.h"

#define MAX_WAITERS (MAX_CLIENTS / 2)
#define MAX_PROFILES 4
#define MAX_PAGES 4 /* each waits for a report of its own, and must leave room for scrapes */
#define PROFILE_BYTES (6 << 20)
#define USUAL_PROFILE_S 30
#define MAX_PROFILE_S 600

/* Reports for clients take at most about one part in so many of the time. */
#define REST_FACTOR 20
#define MIN_REST_NS (200 * NS_PER_MS)
#define MAX_REST_NS (2 * NS_PER_S)

enum resource {
	METRICS,
	PAGE,
	OFFWAKE,
	WALL,
	RESOURCES,
};

static const struct {
	const char *path, *command, *format;
} resources[RESOURCES] = {
	[METRICS] = { "/metrics", NULL, NULL },
	[PAGE] = { "/", NULL, "html" },
	[OFFWAKE] = { "/debug/pprof/offwake", "offwake", "pprof" },
	[WALL] = { "/debug/pprof/wall", "wall", "pprof" },
};

struct waiter {
	struct evhttp_request *request;
	enum resource resource;
	enum format format;
	uint64_t span_ns;
	struct kept *profile; /* from the first report after the request on */
	struct waiter *next;
};

static bool is_profile(enum resource resource)
{
	return resources[resource].command;
}

static size_t count_waiting(const struct requests *self, enum resource from, enum resource to)
{
	size_t count = 0;

	for (const struct waiter *waiter = self->waiters; waiter; waiter = waiter->next)
		count += waiter->resource >= from && waiter->resource <= to;
	return count;
}

static int parse_parameters(const char *query, struct waiter *waiter)
{
	struct evkeyvalq parameters;
	const char *span;
	int result = 0;

	if (evhttp_parse_query_str(query ?: "", &parameters))
		return log_usage("invalid query '%s'; write it as ?seconds=10", query);
	span = evhttp_find_header(&parameters, "seconds");
	if (span)
		result = parse_seconds("seconds", span, &waiter->span_ns);
	if (!result && is_profile(waiter->resource) && waiter->span_ns > MAX_PROFILE_S * NS_PER_S)
		result = log_usage("invalid seconds '%s'; give at most %d", span, MAX_PROFILE_S);
	result = result ?:
			  format_choose(evhttp_find_header(&parameters, "format") ?:
						resources[waiter->resource].format,
				       NULL, PROFILE_FORMATS & ~FORMAT_BIT(FORMAT_PERFETTO));
	evhttp_clear_headers(&parameters);
	waiter->format = MAX(result, 0);
	return MIN(result, 0);
}

/* CPU samples cost timer interrupts, so they are taken only while someone waits for them. */
static void sample_if_wanted(struct requests *self)
{
	struct collector *waits = sources_waits(self->sources);

	if (waits)
		waits_count_running(waits, count_waiting(self, WALL, WALL));
}

/* Returns 0, or the status to refuse it with, whose reason it has told. */
static int prepare(struct requests *self, struct waiter *waiter, const char *query)
{
	enum resource resource = waiter->resource;

	if (count_waiting(self, METRICS, WALL) >= MAX_WAITERS) {
		log_usage("%d requests are waiting already; ask again later", MAX_WAITERS);
		return HTTP_TOO_MANY;
	}
	if (resource == METRICS)
		return 0;
	waiter->span_ns = resource == PAGE ? UINT64_MAX : USUAL_PROFILE_S * NS_PER_S;
	if (parse_parameters(query, waiter))
		return HTTP_BADREQUEST;
	if (!sources_waits(self->sources)) {
		log_usage("waits are not being collected; see --collect and the agent's log");
		return HTTP_SERVUNAVAIL;
	}
	if (resource == PAGE && count_waiting(self, PAGE, PAGE) >= MAX_PAGES) {
		log_usage("%d pages are being drawn already; ask again later", MAX_PAGES);
		return HTTP_TOO_MANY;
	}
	if (is_profile(resource) && count_waiting(self, OFFWAKE, WALL) >= MAX_PROFILES) {
		log_usage("%d profiles are being taken already; ask again later", MAX_PROFILES);
		return HTTP_TOO_MANY;
	}
	return 0;
}

static void enqueue(struct requests *self, struct evhttp_request *request, enum resource resource,
		    const char *query)
{
	struct waiter waiter = { .request = request, .resource = resource }, *queued;
	struct captured_log said;
	int refusal;

	log_capture(&said);
	refusal = prepare(self, &waiter, query);
	log_capture(NULL);
	if (refusal) {
		http_refuse(self->http, request, refusal, "%s", said.error);
		return;
	}
	queued = xmemdup(&waiter, sizeof(waiter));
	LL_APPEND(self->waiters, queued);
	sample_if_wanted(self);
}

static bool may_ask(const struct requests *self, struct evhttp_request *request)
{
	const char *header =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");

	return !self->token || token_is_given(self->token, header);
}

static void on_request(struct evhttp_request *request, void *context)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *path = evhttp_uri_get_path(uri) ?: "";
	struct requests *self = context;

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
	for (int resource = 0; resource < RESOURCES; resource++) {
		if (streq(path, resources[resource].path)) {
			enqueue(self, request, resource, evhttp_uri_get_query(uri));
			return;
		}
	}
	http_refuse(self->http, request, HTTP_NOTFOUND,
		    "there is no such page; choose from /, /metrics, /healthz, "
		    "/debug/pprof/offwake and /debug/pprof/wall");
}

int requests_open(struct requests *self, int listener, int other_fd)
{
	return http_open(&self->http, listener, other_fd, self->metrics, on_request, self);
}

static uint64_t end_of(const struct waiter *waiter)
{
	return waiter->profile->report.start_ns + waiter->span_ns;
}

uint64_t requests_due_ns(const struct requests *self)
{
	uint64_t due = UINT64_MAX;

	for (const struct waiter *waiter = self->waiters; waiter; waiter = waiter->next)
		due = MIN(due, waiter->profile ? end_of(waiter) : self->rested_ns);
	return due;
}

static void dismiss(struct requests *self, struct waiter *waiter)
{
	LL_DELETE(self->waiters, waiter);
	kept_free(waiter->profile);
	free(waiter);
}

static void turn_away(struct requests *self, struct waiter *waiter, int status, const char *why)
{
	http_refuse(self->http, waiter->request, status, "%s", why);
	dismiss(self, waiter);
}

void requests_poll(struct requests *self)
{
	struct waiter *waiter, *next;

	LL_FOREACH_SAFE(self->waiters, waiter, next)
	if (waiter->profile && http_is_abandoned(waiter->request))
		turn_away(self, waiter, HTTP_BADREQUEST,
			  "the client hung up; keep the connection open both ways");
	sample_if_wanted(self);
}

static const char *content_type(const char *format)
{
	static const char *const types[][2] = {
		{ "html", "text/html; charset=utf-8" },
		{ "svg", "image/svg+xml" },
		{ "json", "application/json" },
		{ "text", "text/plain; charset=utf-8" },
		{ "folded", "text/plain; charset=utf-8" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (streq(format, types[i][0]))
			return types[i][1];
	return "application/octet-stream";
}

static void send_metrics(struct requests *self, struct waiter *waiter)
{
	autofree char *body = NULL;
	size_t size;
	FILE *out = open_memstream(&body, &size);

	if (!out)
		out_of_memory();
	metrics_write(self->metrics, out);
	if (fclose(out))
		out_of_memory();
	http_send(self->http, waiter->request, "text/plain; version=0.0.4; charset=utf-8", body,
		  size);
	dismiss(self, waiter);
}

static void send_profile(struct requests *self, struct waiter *waiter)
{
	autofree char *body = NULL;
	size_t size;

	if (waiter->resource == PAGE)
		waiter->profile = history_sum(&self->history, waiter->span_ns);
	body = output_render(waiter->format, &waiter->profile->report, &size);
	http_send(self->http, waiter->request, content_type(format_name(waiter->format)), body,
		  size);
	dismiss(self, waiter);
}

/* Returns whether the profile is complete. */
static bool advance(struct requests *self, struct waiter *waiter, const struct report *report)
{
	if (!waiter->profile) {
		waiter->profile = kept_new(resources[waiter->resource].command, report->end_ns,
					   PROFILE_BYTES);
		waiter->profile->keeps_ids = true;
	} else if (waiter->resource == WALL) {
		kept_add(waiter->profile, report, waits_wall_profile(sources_waits(self->sources)));
	} else {
		kept_add(waiter->profile, report, report->profile);
	}
	return report->last || report->end_ns >= end_of(waiter);
}

void requests_answer(struct requests *self, const struct report *report)
{
	bool drew_page = false;
	struct waiter *waiter, *next;
	uint64_t now;

	if (report->profile)
		history_add(&self->history, report);
	LL_FOREACH_SAFE(self->waiters, waiter, next)
	{
		enum resource resource = waiter->resource;

		if (resource == METRICS) {
			self->sources->wait_metrics.scraped_ns = report->end_ns;
			send_metrics(self, waiter);
		} else if (!report->profile) {
			turn_away(self, waiter, HTTP_SERVUNAVAIL,
				  "waits are no longer collected; see the agent's log");
		} else if (resource == PAGE ? !drew_page : advance(self, waiter, report)) {
			/* One page a report, as it is the most work. */
			drew_page |= resource == PAGE;
			send_profile(self, waiter);
		}
	}
	now = now_ns();
	self->rested_ns =
		now + MIN(MAX((now - report->end_ns) * REST_FACTOR, MIN_REST_NS), MAX_REST_NS);
}

void requests_close(struct requests *self)
{
	while (self->waiters)
		turn_away(self, self->waiters, HTTP_SERVUNAVAIL,
			  "the agent is stopping; see its log");
	http_close(take_ptr(self->http));
	history_free(&self->history);
}
