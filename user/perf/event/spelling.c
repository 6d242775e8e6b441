/* Finds the event that a name stands for, trying each vocabulary in turn. */
#include "perf/event/spelling.h"

#include <linux/hw_breakpoint.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/name.h"
#include "perf/event/pfm.h"

#define NO_PMU "a CPU's own events need a hardware PMU, which this machine does not show"
#define OPEN_TRACEFS "mount tracefs on /sys/kernel/tracing and run as root"

struct event_spec *spelling_add(struct event_parser *parser, const struct pmu *pmu, char *name)
{
	event_list *events = parser->events;

	vec_push(events, (struct event_spec){ .name = name, .pmu = pmu, .leader = events->len });
	events->at[events->len - 1].attr.type = pmu ? pmu->type : 0;
	return &events->at[events->len - 1];
}

int spelling_refuse(const char *kind, const char *typed, const name_list *known,
		    const char *otherwise)
{
	autofree char *near = nearest_names(typed, known);

	if (near)
		return log_usage("unknown %s '%s'; did you mean %s?", kind, typed, near);
	return log_usage("unknown %s '%s'; %s", kind, typed, otherwise);
}

static int add_generic(struct event_parser *parser, const char *name)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_RAW };
	uint64_t code;
	int err = 0;

	if (spelling_raw_code(name, &code))
		attr.config = code;
	else if (!generic_event_find(name, &attr))
		return NOT_FOUND;
	if (attr.type == PERF_TYPE_SOFTWARE || pmus_count_core(parser->pmus) < 2) {
		spelling_add(parser, NULL, xstrdup(name))->attr = attr;
		return 0;
	}
	vec_each(pmu, parser->pmus)
		if (pmu->core)
			err = err ?: spell_on_pmu(parser, pmu, name);
	return err;
}

static int add_alias(struct event_parser *parser, const char *name)
{
	event_list *events = parser->events;
	size_t first = events->len;
	int result = NOT_FOUND;

	vec_each(pmu, parser->pmus) {
		autofree char *alias = pmu_find_event(pmu, name);

		if (alias && result >= 0)
			result = spell_on_pmu(parser, pmu, name);
	}
	if (events->len == first + 1) {
		free(events->at[first].name);
		events->at[first].name = xstrdup(name);
	}
	return result;
}

int spell_vendor(struct event_parser *parser, const char *name)
{
	struct perf_event_attr attr = {};
	const struct pmu *owner = NULL;

	if (!vendor_event_find(name, &attr))
		return NOT_FOUND;
	vec_each(pmu, parser->pmus)
		if (pmu->type == attr.type && pmu->cpus.len)
			owner = pmu;
	spelling_add(parser, owner, xstrdup(name))->attr = attr;
	return 0;
}

static const char *advice_on(const struct event_parser *parser, const char *name, bool tracefs_shut)
{
	if (has_suffix(name, "_time"))
		return "perf computes its tool events itself, so take the time from the report";
	if (pmus_count_core(parser->pmus))
		return tracefs_shut ? "see perf list, or for a tracepoint " OPEN_TRACEFS :
				      "perf list shows this machine's events";
	return tracefs_shut ? NO_PMU ", and for a tracepoint " OPEN_TRACEFS :
			      NO_PMU ", so choose among those of perf list";
}

static int refuse_name(const struct event_parser *parser, const char *name)
{
	cleanup_with(names_free) name_list known = {};
	bool tracefs_shut = !spelling_list_tracepoints(name, &known);

	generic_event_list(&known);
	vec_each(pmu, parser->pmus)
		pmu_list_words(pmu, "events", &known);
	vendor_event_list(&known);
	return spelling_refuse("event", name, &known, advice_on(parser, name, tracefs_shut));
}

int spell_name(struct event_parser *parser, const char *name)
{
	static int (*const spellings[])(struct event_parser *, const char *) = {
		add_generic,
		add_alias,
		spell_tracepoints,
		spell_vendor,
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		int result = spellings[i](parser, name);

		if (result != NOT_FOUND)
			return result;
	}
	return refuse_name(parser, name);
}

/* mem:ADDRESS[/LENGTH][:rwx] */
int spell_breakpoint(struct event_parser *parser, const char *text)
{
	struct perf_event_attr *attr = &spelling_add(parser, NULL, xstrdup(text))->attr;
	const char *access = "rw";
	char *end;

	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_addr = strtoull(text + strlen("mem:"), &end, 0);
	if (*end == '/')
		attr->bp_len = strtoull(end + 1, &end, 10);
	if (*end)
		access = end + 1;
	if (!attr->bp_addr || (*end && *end != ':') || !*access || access[strspn(access, "rwx")])
		return log_usage("invalid breakpoint '%s'; write mem:ADDRESS[/LENGTH][:rwx]", text);
	attr->bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
			(strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
			(strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
	if (!attr->bp_len)
		attr->bp_len =
			attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	return 0;
}
