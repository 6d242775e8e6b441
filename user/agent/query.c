#include "agent/query.h"

#include <ctype.h>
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

static int read_format(struct order *order, const char *name)
{
	int format = format_choose(name, NULL,
				   order->kind == WANTS_HISTORY ?
					   history_view_formats(order->question.view) :
					   PROFILE_FORMATS);

	order->format = MAX(format, 0);
	return MIN(format, 0);
}

/* Scrapers of pprof send parameters of their own, so others than these two are let pass. */
static int read_for_profile(struct order *order, const struct evkeyvalq *parameters)
{
	const char *span = evhttp_find_header(parameters, "seconds");
	int err = 0;

	order->span_ns = USUAL_PROFILE_S * NS_PER_S;
	if (span)
		err = parse_seconds("seconds", span, &order->span_ns);
	if (!err && order->span_ns > MAX_PROFILE_S * NS_PER_S)
		err = log_usage("invalid seconds '%s'; give at most %d", span, MAX_PROFILE_S);
	return err ?: read_format(order, evhttp_find_header(parameters, "format") ?: "pprof");
}

static int read_parameter(struct order *order, const char *key, const char *value)
{
	autofree char *name = xstrdup(key);
	uint64_t number = 0;
	int result;

	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (streq(name, "format"))
		return read_format(order, value);
	if (streq(name, "download")) {
		result = parse_number(name, value, 0, 1, &number);
		order->download = number;
		return result;
	}
	result = question_set(&order->question, "", name, value);
	if (result == QUESTION_UNKNOWN)
		return log_usage("unknown parameter '%s'; choose from " QUESTION_NAMES
				 ", format and download",
				 key);
	return result;
}

static int read_for_history(struct order *order, const struct evkeyvalq *parameters)
{
	int err = 0;

	order->format = FORMAT_HTML;
	for (const struct evkeyval *each = parameters->tqh_first; each && !err;
	     each = each->next.tqe_next)
		err = evhttp_find_header(parameters, each->key) == each->value ?
			      read_parameter(order, each->key, each->value) :
			      log_usage("%s is given twice; give it once, and pids as 12,34",
					each->key);
	return err ?: question_check(&order->question, "");
}

static int read_parameters(void *context)
{
	const struct reading *reading = context;
	struct evkeyvalq parameters;
	int err;

	if (evhttp_parse_query_str(reading->query ?: "", &parameters))
		return log_usage("invalid query '%s'; write it as ?seconds=10", reading->query);
	err = (reading->order->kind == WANTS_HISTORY ? read_for_history : read_for_profile)(
		reading->order, &parameters);
	evhttp_clear_headers(&parameters);
	return err;
}

bool order_read_query(struct order *order, const char *query, struct captured_log *said)
{
	return !log_collect(said, read_parameters, &(struct reading){ query, order });
}

bool accepts_gzip(const char *header)
{
	const char *coding = header ? strcasestr(header, "gzip") : NULL;
	const char *rest = coding ? coding + strlen("gzip") : "";
	const char *weight = strcasestr(rest, "q=");

	return coding && (!weight || weight > strchrnul(rest, ',') || strtod(weight + 2, NULL) > 0);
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
