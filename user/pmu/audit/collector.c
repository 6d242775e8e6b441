#include "pmu/audit/collector.h"

#include <sys/utsname.h>

#include "audit.skel.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "loader/iterator.h"
#include "loader/maps.h"
#include "pmu.h"
#include "pmu/audit/journal.h"
#include "pmu/perf_watch.h"

#define COUNTERS_PER_CPU 256
#define MIN_COUNTERS 4096
#define MAX_COUNTERS 32768
#define SWEEP_EVERY_NS NS_PER_S
/* Polling takes no more than this part of one CPU, however many descriptors there are. */
#define POLL_DUTY 20

/* The first two are the least that is of any use. */
#define ESSENTIAL_HOOKS 2

static const struct {
	struct hook hook;
	const char *without;
} hooks[] = {
	{ { "start", { PMU_START_FUNCTIONS } }, NULL },
	{ { "stop", { PMU_STOP_FUNCTIONS } }, NULL },
	{ { "remove", { PMU_REMOVE_FUNCTIONS } }, "so stops by the owner count as other" },
	{ { "read", { PMU_READ_FUNCTIONS } }, "so stalls are not found" },
	{ { "switch_in", { "__perf_event_task_sched_in" } }, "so reasons may be wrong" },
	{ { "switch_out", { "__perf_event_task_sched_out" } }, "so switches are not told apart" },
	{ { "rotate", { "perf_mux_hrtimer_handler", "perf_rotate_context" } },
	  "so rotations are not told apart" },
	{ { "resched", { "ctx_resched" } }, "so moves and churn are not found" },
	{ { "install", { "__perf_install_in_context" } }, "so an open's culprit may be wrong" },
	{ { "enable", { "__perf_event_enable" } }, "so an enable's culprit may be wrong" },
	{ { "call", { "event_function_call", "_perf_event_enable" } },
	  "so an enable is blamed on the event's owner" },
	{ { "ask", { "merge_sched_in" } }, "so only errors that last until a report are found" },
	{ { "close", { "perf_event_release_kernel" } },
	  "so events that close during the trace have no share" },
};

static const struct loss_kind losses[] = {
	[LOSS_TABLE_FULL] = { "table_full", "stops and starts of further events were not counted; "
					    "raise --max-counters" },
	[LOSS_STOP_MISSED] = { "stop_missed", "the kernel skipped a kprobe because other BPF work "
					      "was under way; use a kernel with fentry" },
};

struct audit_collector {
	struct collector base;
	const struct audit_options *options;
	struct audit_sink *sink;
	struct perf_watch watch;
	struct audit_bpf *skel;
	struct journal journal;
	bool polling;
	uint64_t next_look_ns;
};

static void on_record(void *context, const void *data, UNUSED size_t size)
{
	struct audit_collector *self = context;
	__u32 kind = *(const __u32 *)data;

	if (kind == RECORD_SNAPSHOT)
		journal_snapshot(&self->journal, data, SNAPSHOT_FROM_HOOK);
	else if (kind == RECORD_STILL)
		journal_still(&self->journal, data);
	else
		journal_step(&self->journal, data);
}

static int on_listed(void *context, const void *snapshot)
{
	journal_snapshot(context, snapshot, SNAPSHOT_FROM_LIST);
	return 0;
}

static int load(struct audit_collector *self, const struct run *run)
{
	uint64_t suited = room_for_cpus(COUNTERS_PER_CPU, MIN_COUNTERS, MAX_COUNTERS);
	int err = probes_prepare(&self->watch.probes, run->options->btf);

	if (err)
		return err;
	self->skel = audit_bpf__open_opts(&self->watch.probes.open_options);
	if (!self->skel)
		return probes_open_failed();
	bpf_map__set_max_entries(self->skel->maps.counters, self->options->max_counters ?: suited);
	bpf_program__set_autoload(self->skel->progs.look_at_sought,
				  !self->options->poll && !run->probing);
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		if (self->options->poll || (run->probing && i >= ESSENTIAL_HOOKS))
			hook_leave_out(self->skel->obj, &hooks[i].hook);
		else
			hook_prepare(self->skel->obj, &hooks[i].hook);
	}
	meter_connect(self->options->meter, self->skel->obj);
	return perf_watch_load(&self->watch, self->skel->skeleton, on_record, self);
}

static void attach(struct audit_collector *self, size_t count)
{
	for (size_t i = 0; i < count && !self->polling; i++) {
		int err = hook_attach(&self->watch.probes, &hooks[i].hook);
		autofree char *why = NULL;

		if (!err)
			continue;
		self->polling = i < ESSENTIAL_HOOKS;
		why = hook_explain(&hooks[i].hook, err,
				   hooks[i].without ?: "so events are polled, and " POLLING_MISSES);
		log_warning("%s", why);
	}
	if (self->polling)
		probes_detach(&self->watch.probes);
}

static int start(struct collector *base, struct run *run)
{
	struct audit_collector *self = (struct audit_collector *)base;
	int err = journal_open(&self->journal, self->options->save, run);

	err = err ?: load(self, run);
	if (err)
		return err;
	self->polling = self->options->poll;
	if (!pmus_count_core(&self->journal.pmus))
		log_warning("this machine shows no hardware PMU, so there are only software events "
			    "to list; run on bare metal, or give the virtual machine a PMU");
	attach(self, run->probing ? ESSENTIAL_HOOKS : ARRAY_SIZE(hooks));
	return 0;
}

static int look(struct audit_collector *self)
{
	uint64_t began = now_ns();
	int err = perf_watch_list(&self->watch, on_listed, &self->journal);

	/* What has closed meanwhile says so itself, with its last times. */
	perf_watch_poll(&self->watch);
	journal_end_listing(&self->journal, began);
	self->next_look_ns = began + (now_ns() - began) * POLL_DUTY;
	return err;
}

static int begin(struct collector *base, struct run *run, uint64_t now)
{
	struct audit_collector *self = (struct audit_collector *)base;
	struct audit_record record = audit_record(OP_TRACE, now);
	struct utsname system;
	int err;

	uname(&system);
	snprintf(record.text, sizeof(record.text), "%s", system.machine);
	record.schema = AUDIT_SCHEMA;
	record.polled = self->polling;
	record.watchdog = kernel_setting("nmi_watchdog", 0) > 0;
	journal_add(&self->journal, &record);
	err = look(self);
	journal_write_states(&self->journal);
	self->skel->bss->live = true;
	if (!err && self->sink->take_opening)
		err = self->sink->take_opening(self->sink, self->journal.audit, run);
	return err;
}

struct visit {
	struct audit_collector *self;
	uint64_t began_ns;
	bool all; /* of a sweep: also the events that are still open */
};

static int delete_counter(struct audit_collector *self, const struct audit_key *key)
{
	const struct bpf_map *map = self->skel->maps.counters;
	int err = bpf_map__delete_elem(map, key, sizeof(*key), 0);

	return err && err != -ENOENT ? map_failed(err, map) : 0;
}

static int look_if_unlisted(void *context, const void *counter_key)
{
	const struct audit_key *key = counter_key;
	const struct visit *visit = context;
	struct audit_collector *self = visit->self;
	bool gone;

	if (!journal_lacks_news(&self->journal, key->id, visit->began_ns))
		return 0;
	self->skel->bss->sought = *key;
	gone = program_call(self->skel->progs.look_at_sought) == 1;
	perf_watch_poll(&self->watch);
	if (gone && !journal_presume_closed(&self->journal, key->id))
		return delete_counter(self, key);
	return 0;
}

/*
 * The kernel's own events, and those of other pid namespaces, are in no listing. They get their
 * times from here, and their end too if the hook missed it.
 */
static int look_at_unlisted(struct audit_collector *self)
{
	return map_each_key(self->skel->maps.counters, look_if_unlisted,
			    &(struct visit){ .self = self, .began_ns = now_ns() });
}

static int sweep_counter(void *context, const void *counter_key)
{
	const struct audit_key *key = counter_key;
	const struct visit *visit = context;
	struct audit_collector *self = visit->self;
	const struct bpf_map *map = self->skel->maps.counters;
	bool gone = journal_has_closed(&self->journal, key->id);
	struct audit_counter counter;
	int err;

	if (!gone && !visit->all)
		return 0;
	err = bpf_map__lookup_elem(map, key, sizeof(*key), &counter, sizeof(counter), 0);
	if (err)
		return err == -ENOENT ? 0 : map_failed(err, map);
	journal_counter(&self->journal, &counter, now_ns());
	return gone ? delete_counter(self, key) : 0;
}

/* Takes in the kernel's sums, and frees the entries of events that have closed. */
static int sweep(struct audit_collector *self, bool all)
{
	self->journal.closures = 0;
	self->next_look_ns = now_ns() + SWEEP_EVERY_NS;
	return map_each_key(self->skel->maps.counters, sweep_counter,
			    &(struct visit){ .self = self, .all = all });
}

static int poll(struct collector *base, UNUSED struct run *run)
{
	struct audit_collector *self = (struct audit_collector *)base;
	bool due = now_ns() >= self->next_look_ns;

	if (self->polling)
		return due ? look(self) : 0;
	perf_watch_poll(&self->watch);
	return due && self->journal.closures ? sweep(self, false) : 0;
}

static int report(struct collector *base, UNUSED struct run *run, struct report *out)
{
	struct audit_collector *self = (struct audit_collector *)base;
	struct audit_verdict verdict;
	int err;

	self->skel->bss->live = !out->last;
	perf_watch_poll(&self->watch);
	err = look(self);
	err = err ?: look_at_unlisted(self);
	journal_write_states(&self->journal);
	err = err ?: sweep(self, true);
	err = err ?: perf_watch_report_losses(&self->watch, out);
	err = err ?: probes_report_losses(&self->watch.probes, losses, ARRAY_SIZE(losses), out);
	err = err ?: journal_end_report(&self->journal, out);
	if (err)
		return err;
	verdict = audit_judge(self->journal.audit, out);
	self->sink->take_verdict(self->sink, &verdict, out);
	audit_settle(self->journal.audit, &verdict);
	return 0;
}

static void status(struct collector *base, char *text, size_t size)
{
	const struct audit_collector *self = (struct audit_collector *)base;

	snprintf(text, size, "%u events", HASH_COUNT(self->journal.audit->events));
}

static void stop(struct collector *base)
{
	struct audit_collector *self = (struct audit_collector *)base;

	perf_watch_close(&self->watch);
	audit_bpf__destroy(self->skel);
	journal_close(&self->journal);
}

struct collector *audit_collector(const struct audit_options *options, struct audit *audit,
				  struct audit_sink *sink)
{
	struct audit_collector *self = xnew(struct audit_collector);

	self->base = (struct collector){ "PMU scheduling", start,  begin,	poll,
					 report,	   status, .stop = stop };
	self->options = options;
	self->sink = sink;
	self->journal = journal_new(audit);
	return &self->base;
}
