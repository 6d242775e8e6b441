#include "pmu/stat/collector.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/cpu_watch.h"
#include "pmu/stat/accounts.h"
#include "sys/process_tree.h"

static const struct loss_kind cpu_came_online = {
	"cpu_came_online",
	"a CPU came online, and what has run on it since is not counted; count again",
};

struct stat_collector {
	struct collector base;
	struct stat_options *options;
	struct target_options wanted;
	struct target target; /* the run's, less a COMMAND that only sets the length */
	struct counters counters;
	struct accounts accounts;
	struct counts counts;
	struct cpu_watch cpu_watch;
	bool uses_accounts;
};

static void choose_target(struct stat_collector *self, const struct target *target)
{
	self->wanted = *target->options;
	self->target = *target;
	self->target.options = &self->wanted;
	if (self->wanted.command && (self->options->all_cpus || self->wanted.cgroup)) {
		self->wanted.command = NULL;
		self->target.child.pid = 0;
		self->target.config.by_id = target->watched.len;
	}
}

/* Plain events do for totals of the machine or of tasks. All else is divided up in BPF. */
static bool needs_accounts(const struct stat_collector *self)
{
	return self->options->kind != ACCOUNT_FOR_ALL || self->wanted.comm || self->wanted.cgroup ||
	       (self->options->per_cpu && !target_is_everything(&self->wanted));
}

static int check_events(const struct stat_collector *self)
{
	const event_list *events = &self->options->events;
	bool whole_machine = target_is_everything(&self->wanted) && !self->uses_accounts;

	if (self->uses_accounts && events->len > MAX_SHARED_EVENTS)
		return log_usage("%zu events are too many to read at each context switch; give at "
				 "most %d",
				 events->len, MAX_SHARED_EVENTS);
	vec_each(event, events)
		if (event->pmu && event->pmu->shared && !whole_machine)
			return log_usage(
				"%s counts for a package or device, and not for a task; count "
				"it for the whole machine, with -a",
				event->name);
	return 0;
}

static int open_on_cpus(struct counters *counters)
{
	id_list cpus = online_cpus();
	int err = 0;

	for (size_t i = 0; i < cpus.len && !err; i++)
		err = counters_open(counters, &(struct place){ .tid = -1, .cpu = (int)cpus.at[i] });
	vec_free(&cpus);
	return err;
}

static int by_value(const void *a, const void *b)
{
	return compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Each once, however the targets overlap. */
static id_list threads_of_processes(const struct target_options *wanted)
{
	id_list pids = {}, tids = {};
	size_t kept = 0;

	vec_each(pid, &wanted->pids) {
		vec_push(&pids, *pid);
		if (!wanted->no_inherit)
			list_descendants(*pid, &pids);
	}
	vec_each(pid, &pids)
		if ((pid_t)*pid != getpid())
			list_threads(*pid, &tids);
	vec_free(&pids);
	vec_each(tid, &wanted->tids)
		vec_push(&tids, *tid);
	vec_sort(&tids, by_value);
	vec_each(tid, &tids)
		if (!kept || *tid != tids.at[kept - 1])
			tids.at[kept++] = *tid;
	tids.len = kept;
	return tids;
}

static bool is_named_alone(const struct target_options *wanted, uint32_t tid)
{
	vec_each(named, &wanted->tids)
		if (*named == tid)
			return true;
	return false;
}

static int open_on_threads(struct stat_collector *self)
{
	const struct target_options *wanted = &self->wanted;
	struct place place = { .cpu = -1, .with_children = !wanted->no_inherit };
	id_list tids = threads_of_processes(wanted);
	int err = 0;

	vec_each(tid, &tids) {
		place.tid = (pid_t)*tid;
		place.with_threads = place.with_children || !is_named_alone(wanted, *tid);
		if (!err && place.tid != self->target.child.pid)
			err = counters_open(&self->counters, &place);
	}
	vec_free(&tids);
	if (err || !wanted->command)
		return err;
	place.tid = self->target.child.pid;
	place.with_threads = place.from_exec = true;
	return counters_open(&self->counters, &place);
}

static int start(struct collector *base, struct run *run)
{
	struct stat_collector *self = (struct stat_collector *)base;
	struct stat_options *options = self->options;
	bool on_cpus;
	int err;

	choose_target(self, &run->target);
	self->uses_accounts = needs_accounts(self);
	on_cpus = self->uses_accounts || target_is_everything(&self->wanted);
	counters_init(&self->counters, &options->events);
	self->counts = (struct counts){
		.events = &options->events,
		.refusals = self->counters.refusals,
		.kind = options->kind,
		.per_cpu = options->per_cpu,
		.follows_tasks = !on_cpus,
		.hybrid = pmus_count_core(&options->pmus) > 1,
	};
	if (on_cpus)
		cpu_watch_open(&self->cpu_watch);
	err = check_events(self);
	err = err ?: on_cpus ? open_on_cpus(&self->counters) : open_on_threads(self);
	err = err ?: counters_check(&self->counters);
	if (!err && self->uses_accounts)
		err = accounts_load(&self->accounts, options, &self->target, run->options->btf);
	return err;
}

static int begin(struct collector *base, UNUSED struct run *run, UNUSED uint64_t now)
{
	struct stat_collector *self = (struct stat_collector *)base;

	counters_enable(&self->counters);
	return self->uses_accounts ? accounts_begin(&self->accounts, &self->counters) : 0;
}

static int poll(struct collector *base, UNUSED struct run *run)
{
	struct stat_collector *self = (struct stat_collector *)base;

	cpu_watch_look(&self->cpu_watch, false);
	if (self->uses_accounts)
		return accounts_poll(&self->accounts);
	counters_poll(&self->counters);
	return 0;
}

static int report(struct collector *base, struct run *run, struct report *out)
{
	struct stat_collector *self = (struct stat_collector *)base;
	struct counts *counts = &self->counts;
	int err = self->uses_accounts ? accounts_take(&self->accounts, counts, out) :
					counters_read(&self->counters, counts, out->last);

	cpu_watch_look(&self->cpu_watch, true);
	report_add_loss(out, &cpu_came_online, self->cpu_watch.arrivals);
	/* Where nothing ran, the total still says so. */
	if (counts->kind == ACCOUNT_FOR_ALL && !counts->per_cpu)
		counts_row(counts, &(struct count_key){ .cpu = -1 });
	counts_report(counts, out);
	if (run->output.format != FORMAT_TEXT)
		vec_each(remark, &out->remarks)
			log_warning("%s", *remark);
	report_add_remark(out, xasprintf("Counted for %.3f s.",
					 (double)(out->end_ns - out->start_ns) / NS_PER_S));
	return err;
}

static void stop(struct collector *base)
{
	struct stat_collector *self = (struct stat_collector *)base;

	accounts_close(&self->accounts);
	counters_close(&self->counters);
	cpu_watch_close(&self->cpu_watch);
	counts_clear(&self->counts);
}

struct collector *stat_collector(struct stat_options *options)
{
	struct stat_collector *self = xnew(struct stat_collector);

	self->base = (struct collector){ "counts", start, begin, poll, report, .stop = stop };
	self->options = options;
	return &self->base;
}
