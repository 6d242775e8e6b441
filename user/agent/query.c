#include "agent/query.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "base/util.h"

#define USUAL_PROFILE_S 30
#define MAX_PROFILE_S 600

struct reading {
	const char *query;
	struct order *order;
};

static int read_parameters(void *context)
{
	const char *query = ((struct reading *)context)->query, *span, *format;
	struct order *order = ((struct reading *)context)->order;
	bool is_page = order->kind == WANTS_PAGE;
	struct evkeyvalq parameters;
	int result = 0;

	if (evhttp_parse_query_str(query ?: "", &parameters))
		return log_usage("invalid query '%s'; write it as ?seconds=10", query);
	span = evhttp_find_header(&parameters, "seconds");
	format = evhttp_find_header(&parameters, "format") ?: is_page ? "html" : "pprof";
	order->span_ns = is_page ? UINT64_MAX : USUAL_PROFILE_S * NS_PER_S;
	if (span)
		result = parse_seconds("seconds", span, &order->span_ns);
	if (!result && !is_page && order->span_ns > MAX_PROFILE_S * NS_PER_S)
		result = log_usage("invalid seconds '%s'; give at most %d", span, MAX_PROFILE_S);
	result = result ?: format_choose(format, NULL, PROFILE_FORMATS);
	evhttp_clear_headers(&parameters);
	order->format = MAX(result, 0);
	return MIN(result, 0);
}

struct order *order_from_query(enum order_kind kind, const char *query, struct captured_log *said)
{
	autofree struct order *order = xnew(struct order);

	order->kind = kind;
	if (log_collect(said, read_parameters, &(struct reading){ query, order }))
		return NULL;
	return take_ptr(order);
}

const char *order_content_type(const struct order *order)
{
	switch (order->format) {
	case FORMAT_HTML:
		return "text/html; charset=utf-8";
	case FORMAT_SVG:
		return "image/svg+xml";
	case FORMAT_JSON:
		return "application/json";
	case FORMAT_TEXT:
	case FORMAT_FOLDED:
		return "text/plain; charset=utf-8";
	default:
		return "application/octet-stream";
	}
}
