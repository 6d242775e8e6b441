#include "pmu/stat/counts.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/name.h"

/* The two times of an event that is never taken off can still differ by a hair. */
#define SCALED_BELOW 0.9999

enum status {
	COUNTED,
	SCALED,
	IDLE, /* nothing ran for it to count */
	STARVED,
	IN_ERROR,
	REFUSED,
	STATUS_COUNT,
};

static const struct {
	const char *name, *placeholder, *remark;
} statuses[STATUS_COUNT] = {
	[COUNTED] = { "counted", NULL, NULL },
	[SCALED] = { "scaled", NULL,
		     "shared a counter, so the scaled count is an estimate. Ask for fewer events, "
		     "or see who holds the counters with bpfprof pmu-sched-audit." },
	[IDLE] = { "not_counted", "<not counted>", NULL },
	[STARVED] = { "not_counted", "<not counted>",
		      "never got a counter. Make its group smaller, or see who holds the counters "
		      "with bpfprof pmu-sched-audit." },
	[IN_ERROR] = { "error", "<in error>",
		       "is pinned, lost its counter and went into ERROR. Pin fewer events, or see "
		       "who holds the counters with bpfprof pmu-sched-audit." },
	[REFUSED] = { "not_supported", "<not supported>", NULL },
};

/* clang-format off */
#define CPU_COLUMN { "cpu", "CPU", COLUMN_COUNT, 0 }
#define CGROUP_COLUMN { "cgroup", "CGROUP", COLUMN_TEXT, 0 }
#define THREAD_COLUMNS \
	{ "pid", "PID", COLUMN_COUNT, 0 }, \
	{ "tid", "TID", COLUMN_COUNT, 0 }, \
	{ "comm", "COMM", COLUMN_TEXT, 0 }
#define COUNT_COLUMNS \
	{ "event", "EVENT", COLUMN_TEXT, 0 }, \
	{ "shown", "COUNT", COLUMN_COUNT, 0 }, \
	{ "running_share", "RUNNING", COLUMN_SHARE, 0 }, \
	{}

/* Each starts with the CPU, which is skipped unless CPUs are told apart. */
static const struct column *const columns[] = {
	[ACCOUNT_FOR_ALL] = (const struct column[]){ CPU_COLUMN, COUNT_COLUMNS },
	[ACCOUNT_PER_THREAD] = (const struct column[]){ CPU_COLUMN, THREAD_COLUMNS, COUNT_COLUMNS },
	[ACCOUNT_PER_CGROUP] = (const struct column[]){ CPU_COLUMN, CGROUP_COLUMN, COUNT_COLUMNS },
};
/* clang-format on */

struct verdict {
	enum status status;
	double share;
	uint64_t scaled;
};

struct count_row *counts_row(struct counts *counts, const struct count_key *key)
{
	struct count_row *row = hash_find(counts->rows, key);

	if (row)
		return row;
	row = xcalloc(1, sizeof(*row) + counts->events->len * sizeof(struct count));
	row->key = *key;
	hash_add(counts->rows, key, row);
	return row;
}

void count_add(struct count *count, const struct reading *more)
{
	count->opened = true;
	count->reading.count += more->count;
	count->reading.enabled_ns += more->enabled_ns;
	count->reading.running_ns += more->running_ns;
}

/* A task's time on one core type is no gap in the count of another. */
static uint64_t covered_ns(const struct counts *counts, const struct count_row *row, size_t index)
{
	const struct event_spec *events = counts->events->at, *event = &events[index];
	uint64_t covered = 0;

	if (!counts->follows_tasks || !event->pmu || !event->pmu->core)
		return row->counts[index].reading.running_ns;
	for (size_t i = event->family; i < counts->events->len && events[i].family == event->family;
	     i++)
		covered += row->counts[i].reading.running_ns;
	return covered;
}

/* Asked for on one core type only, it cannot tell waiting for a counter from running elsewhere. */
static bool is_lone_core_type(const struct counts *counts, size_t index)
{
	const struct event_spec *events = counts->events->at, *event = &events[index];

	return counts->follows_tasks && counts->hybrid && event->pmu && event->pmu->core &&
	       event->family == index &&
	       (index + 1 == counts->events->len || events[index + 1].family != index);
}

static struct verdict judge(const struct counts *counts, const struct count_row *row, size_t index)
{
	const struct count *count = &row->counts[index];
	const struct reading *reading = &count->reading;
	uint64_t covered = is_lone_core_type(counts, index) ? reading->enabled_ns :
							      covered_ns(counts, row, index);
	double share;

	if (counts->refusals[index])
		return (struct verdict){ .status = REFUSED };
	if (count->in_error)
		return (struct verdict){ .status = IN_ERROR };
	if (!reading->running_ns)
		return (struct verdict){ .status =
						 reading->enabled_ns && !covered ? STARVED : IDLE };
	share = (double)covered / (double)MAX(reading->enabled_ns, covered);
	if (share >= SCALED_BELOW)
		return (struct verdict){ COUNTED, 1, reading->count };
	return (struct verdict){
		SCALED, share, (uint64_t)MIN(round((double)reading->count / share), 0x1p63 - 1024)
	};
}

static char *show(const struct event_spec *event, const struct verdict *verdict)
{
	const char *about = verdict->status == SCALED ? "~" : "";

	if (statuses[verdict->status].placeholder)
		return xstrdup(statuses[verdict->status].placeholder);
	if (event->unit)
		return xasprintf("%s%.2f %s", about, (double)verdict->scaled * event->scale,
				 event->unit);
	if (perf_event_is_clock(&event->attr))
		return xasprintf("%s%.2f ms", about, (double)verdict->scaled / NS_PER_MS);
	return xasprintf("%s%llu", about, (unsigned long long)verdict->scaled);
}

static void set_subject(const struct counts *counts, const struct count_row *row, json_t *object)
{
	autofree char *comm = xstrndup(row->comm, COMM_SIZE);

	if (counts->per_cpu)
		row_set_number(object, "cpu", row->key.cpu);
	if (counts->kind == ACCOUNT_PER_CGROUP)
		row_set_cgroup(object, row->key.cgroup);
	if (counts->kind == ACCOUNT_PER_THREAD) {
		row_set_number(object, "pid", row->key.pid);
		row_set_number(object, "tid", row->key.tid);
		row_set_text(object, "comm", comm);
	}
}

static json_t *row_json(const struct counts *counts, const struct count_row *row, size_t index,
			const struct verdict *verdict)
{
	const struct event_spec *event = &counts->events->at[index];
	const struct reading *reading = &row->counts[index].reading;
	bool valid = verdict->status <= SCALED;
	json_t *object = json_object();

	set_subject(counts, row, object);
	row_set_text(object, "event", event->name);
	row_set_text(object, "status", statuses[verdict->status].name);
	json_object_set_new(object, "count",
			    valid ? json_integer((json_int_t)reading->count) : json_null());
	json_object_set_new(object, "scaled",
			    valid ? json_integer((json_int_t)verdict->scaled) : json_null());
	row_set_number(object, "enabled_ns", (int64_t)reading->enabled_ns);
	row_set_number(object, "running_ns", (int64_t)reading->running_ns);
	json_object_set_new(object, "running_share",
			    valid ? json_real(verdict->share) : json_null());
	if (valid && event->unit) {
		json_object_set_new(object, "value",
				    json_real((double)verdict->scaled * event->scale));
		row_set_text(object, "unit_of_value", event->unit);
	}
	return object;
}

static int by_subject(const struct count_row *a, const struct count_row *b)
{
	int order = a->key.cgroup ? strverscmp(a->key.cgroup, b->key.cgroup) : 0;

	order = order ?: compare(a->key.pid, b->key.pid);
	order = order ?: compare(a->key.tid, b->key.tid);
	return order ?: compare(a->key.cpu, b->key.cpu);
}

/* `seen` has a bit for each status that the event had in any row. */
static void remark_on(const struct event_spec *event, unsigned int seen, struct report *report)
{
	for (int status = 0; status < STATUS_COUNT; status++)
		if ((seen & 1U << status) && statuses[status].remark)
			report_add_remark(report,
					  xasprintf("%s %s", event->name, statuses[status].remark));
	report->fault |= !!(seen & (1U << STARVED | 1U << IN_ERROR | 1U << REFUSED));
}

void counts_report(struct counts *counts, struct report *report)
{
	struct table *data = report_add_table(report, "rows", NULL, NULL);
	struct table *text =
		report_add_table(report, NULL, NULL, columns[counts->kind] + !counts->per_cpu);
	autofree unsigned int *seen = xcalloc(counts->events->len, sizeof(*seen));

	HASH_SORT(counts->rows, by_subject);
	for (const struct count_row *row = counts->rows; row; row = row->hh.next) {
		for (size_t i = 0; i < counts->events->len; i++) {
			const struct verdict verdict = judge(counts, row, i);
			autofree char *shown = show(&counts->events->at[i], &verdict);
			json_t *object;

			if (counts->per_cpu && !row->counts[i].opened && !counts->refusals[i])
				continue;
			object = row_json(counts, row, i, &verdict);
			json_array_append_new(data->rows, object);
			object = json_copy(object);
			row_set_text(object, "shown", shown);
			json_array_append_new(text->rows, object);
			seen[i] |= 1U << verdict.status;
		}
	}
	for (size_t i = 0; i < counts->events->len; i++)
		remark_on(&counts->events->at[i], seen[i], report);
	counts_clear(counts);
}

void counts_clear(struct counts *counts)
{
	hash_free(counts->rows, free);
}
