#include "cmd/doctor_process.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/numbering.h"
#include "base/util.h"
#include "waits/collector.h"

#define LOOK_FOR_NS (300 * NS_PER_MS)

/* Stands between the run loop and the waits collector, and keeps the report to itself. */
struct examiner {
	struct collector collector, *waits;
	struct run_options options;
	json_t *runtimes;
	size_t threads, scripted, lacking, parked;
};

static int start(struct collector *collector, struct run *run)
{
	struct collector *waits = ((struct examiner *)collector)->waits;

	run->keeps_reports = true;
	return waits->start(waits, run);
}

static int begin(struct collector *collector, struct run *run, uint64_t now)
{
	struct collector *waits = ((struct examiner *)collector)->waits;

	waits_count_running(waits, true);
	return waits->begin(waits, run, now);
}

static int poll_waits(struct collector *collector, struct run *run)
{
	struct collector *waits = ((struct examiner *)collector)->waits;

	return waits->poll(waits, run);
}

static size_t count_threads(const struct profile *wall, bool scripted, bool lacking)
{
	struct numbering threads = {};
	size_t count = 0;
	bool fresh;

	for (const struct wait_row *row = wall->rows; row; row = row->hh.next) {
		const struct party *thread = &row->who.sleeper;

		if ((scripted && !stack_has_scripts(thread->user)) ||
		    (lacking && (stack_is_complete(thread->user) || !row->times.blocked_ns)))
			continue;
		number_of(&threads, &thread->tid, sizeof(thread->tid), &fresh);
		count += fresh;
	}
	numbering_free(&threads);
	return count;
}

static int take_report(struct collector *collector, struct run *run, struct report *report)
{
	struct examiner *self = (struct examiner *)collector;
	int err = self->waits->report(self->waits, run, report);
	const struct profile *wall = waits_wall_profile(self->waits);

	if (err)
		return err;
	self->runtimes = json_incref(json_object_get(report->fields, "runtimes"));
	self->threads = count_threads(wall, false, false);
	self->scripted = count_threads(wall, true, false);
	self->lacking = count_threads(wall, false, true);
	for (const struct wait_row *row = report->profile->rows; row; row = row->hh.next)
		self->parked += row->who.sampled;
	return 0;
}

static void stop(struct collector *collector)
{
	struct collector *waits = ((struct examiner *)collector)->waits;

	waits->stop(waits);
}

static int examine(void *context)
{
	struct examiner *self = context;

	return run_collector("doctor", &self->options, &self->collector);
}

static char *findings_of(const struct examiner *self, const json_t *runtime)
{
	const char *name = json_string_value(json_object_get(runtime, "name"));

	if (!json_is_true(json_object_get(runtime, "read")))
		return xstrdup("this version or build gets native frames only");
	if (streq(name, "Go"))
		return xasprintf("goroutines are parked in %zu places", self->parked);
	return xasprintf(
		"%zu of %zu threads have script frames, and %zu a wait with frames missing",
		self->scripted, self->threads, self->lacking);
}

static json_t *add_row(struct table *table, uint32_t pid, bool is_ok, const char *reason)
{
	autofree char *feature = xasprintf("pid %" PRIu32, pid);
	json_t *row = table_add_row(table);

	row_set_text(row, "feature", feature);
	row_set_text(row, "status", is_ok ? "ok" : "limited");
	row_set_text(row, "reason", reason);
	row_set_text(row, "remedy", "");
	return row;
}

static void add_runtime(const struct examiner *self, json_t *runtime, uint32_t pid,
			struct table *table)
{
	autofree char *findings = findings_of(self, runtime);
	autofree char *reason =
		xasprintf("%s %s from %s: %s", json_string_value(json_object_get(runtime, "name")),
			  json_string_value(json_object_get(runtime, "version")),
			  json_string_value(json_object_get(runtime, "file")), findings);

	json_object_set(add_row(table, pid, json_is_true(json_object_get(runtime, "read")), reason),
			"runtime", runtime);
}

int doctor_process(const struct run_options *options, uint32_t pid, struct table *table,
		   struct report *report)
{
	struct waits_settings settings = waits_defaults();
	autofree struct collector *waits = waits_new(&settings);
	struct examiner self = {
		.collector = { "the runtime", start, begin, poll_waits, take_report, .stop = stop },
		.waits = waits,
		.options = { .target = { .pids = { &pid, 1, 1 }, .no_inherit = true },
			     .duration_ns = LOOK_FOR_NS,
			     .btf = options->btf,
			     .output = "/dev/null" },
	};
	struct captured_log said = {};
	json_t *runtime;
	size_t index;
	int result;

	settings.view = VIEW_WAITS_AND_WALL;
	result = log_collect(&said, examine, &self);
	if (result < 0)
		return log_error(result, "%s", said.error);
	json_array_foreach(self.runtimes, index, runtime) {
		add_runtime(&self, runtime, pid, table);
		report->fault |= !json_is_true(json_object_get(runtime, "read"));
	}
	if (!self.runtimes)
		add_row(table, pid, true, "its stacks pass through no runtime that bpfprof knows");
	json_decref(self.runtimes);
	return 0;
}
