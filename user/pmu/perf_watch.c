#include "pmu/perf_watch.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/iterator.h"
#include "perf/event/name.h"
#include "sys/process_tree.h"

#define RING_PER_CPU (256 << 10)
#define RING_MIN (1 << 20)
#define RING_MAX (16 << 20)

static const struct loss_kind losses[] = {
	[LOSS_RECORDS_FULL] = { "ring_full", "records did not fit in the ring buffer, so some are "
					     "missing; write the output to a file, or give bpfprof "
					     "more CPU time" },
	[LOSS_TOO_MANY_CHILDREN] = { "too_many_children",
				     "an event is inherited by over 65536 live threads, whose "
				     "times were not all added; treat its share as an estimate" },
};

static struct bpf_program *program(const struct perf_watch *watch, const char *name)
{
	return bpf_object__find_program_by_name(watch->probes.object, name);
}

static __u32 ring_size(void)
{
	__u32 size = RING_MIN;

	while (size < room_for_cpus(RING_PER_CPU, RING_MIN, RING_MAX))
		size *= 2;
	return size;
}

int perf_watch_load(struct perf_watch *watch, struct bpf_object_skeleton *skeleton,
		    record_handler on_record, void *context)
{
	struct bpf_map *records = bpf_object__find_map_by_name(*skeleton->obj, "records");
	int err;

	bpf_map__set_max_entries(records, ring_size());
	err = probes_load(&watch->probes, skeleton);
	return err ?: spool_open(&watch->spool, records, on_record, context);
}

void perf_watch_poll(struct perf_watch *watch)
{
	program_call(program(watch, "perf_compare_clocks"));
	spool_catch_up(&watch->spool);
}

int perf_watch_list(struct perf_watch *watch, int (*on_snapshot)(void *, const void *),
		    void *context)
{
	const struct iterator_reader reader = { sizeof(struct perf_snapshot), on_snapshot,
						context };

	/* The clocks are compared at the moment that this thread last came onto its CPU. */
	usleep(1);
	program_call(program(watch, "perf_compare_clocks"));
	return iterator_run(program(watch, "perf_list_events"), &reader);
}

int perf_watch_report_losses(struct perf_watch *watch, struct report *report)
{
	return probes_report_losses(&watch->probes, losses, ARRAY_SIZE(losses), report);
}

void perf_watch_close(struct perf_watch *watch)
{
	probes_detach(&watch->probes);
	spool_close(&watch->spool);
}

struct perf_event_attr identity_attr(const struct perf_identity *event)
{
	struct perf_event_attr attr = {};

	memcpy(&attr, event->attr, sizeof(event->attr));
	/* Newer kernels give each clock a PMU, whose type replaces the one asked for. */
	if (streq(event->pmu, "cpu_clock") || streq(event->pmu, "task_clock"))
		attr.type = PERF_TYPE_SOFTWARE;
	return attr;
}

char *identity_name(const struct perf_identity *event)
{
	struct perf_event_attr attr = identity_attr(event);

	return perf_event_name(&attr, event->pmu);
}

struct perf_actor identity_owner(const struct perf_identity *event)
{
	return event->traits & TRAIT_KERNEL_OWNED ? (struct perf_actor){ .comm = "[kernel]" } :
						    event->owner;
}

static bool has_listed_id(const struct perf_actor *actor, const struct target_options *options)
{
	vec_each(tid, &options->tids)
		if (*tid == actor->tid)
			return true;
	vec_each(pid, &options->pids)
		if (*pid == actor->pid || (!options->no_inherit && descends_from(actor->pid, *pid)))
			return true;
	return !options->pids.len && !options->tids.len;
}

static bool is_wanted(const struct perf_actor *actor, const struct target *target)
{
	const struct target_options *options = target->options;

	return has_listed_id(actor, options) &&
	       (!options->comm || streq(actor->comm, options->comm)) &&
	       (!options->cgroup || is_in_cgroup(actor->pid, target->config.cgroup_id));
}

bool identity_is_wanted(const struct perf_identity *event, const struct target *target)
{
	return is_wanted(&event->owner, target) ||
	       (event->watched.pid && is_wanted(&event->watched, target));
}
