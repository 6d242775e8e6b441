#include "waits/causes/caveats.h"

#include "base/util.h"
#include "model/causes.h"
#include "out/style.h"
#include "waits/losses.h"

static const struct loss_kind records_lost = {
	"records_lost_ns",
	"nanoseconds of waiting are counted but not explained, as the kernel's events or the "
	"journal's entries are missing; give bpfprof a free CPU, or the agent a higher "
	"--max-overhead",
};

static const struct loss_kind not_sampled = {
	"causes_not_sampled_ns",
	"nanoseconds of busy threads' waits are counted but not explained, to stay under the "
	"ceiling; raise --max-overhead, or trace less with --cgroup",
};

static const struct loss_kind estimated = {
	"causes_estimated_ns",
	"nanoseconds of long waits began among detail that had been summed to save memory, and "
	"were divided as the time around them was; nothing to do unless they are many",
};

static const struct loss_kind hops_left_out = {
	"hops_left_out_ns",
	"nanoseconds of waiting have their root but not every thread on the way to it, as chains "
	"were too long or too many; trace the threads in between to see those",
};

static const struct loss_kind path_unknown = {
	"path_unknown_ns",
	"nanoseconds of the critical path have no state, as their records were lost or had been "
	"summed to save memory; trace a smaller part of the job",
};

static uint64_t ns_at_root(const struct causes *causes, const char *name)
{
	uint64_t ns = 0;

	for (const struct cause *cause = causes->table; cause; cause = cause->hh.next)
		if (cause->key.kind == WAKER_NONE && streq(cause->key.name, name))
			ns += cause->times.ns;
	return ns;
}

static void add_loss_of_time(struct report *report, const struct loss_kind *kind, uint64_t ns,
			     uint64_t whole_ns)
{
	report_add_loss(report, kind, ns);
	report_weigh_loss(report, kind, ns, whole_ns);
}

/* No loss: the ranking sums slight objects of its own accord, and keeps their causes. */
static void count_summed_objects(const struct causes *causes, struct report *report)
{
	uint64_t waits = 0;

	for (const struct cause *cause = causes->table; cause; cause = cause->hh.next) {
		const struct object *object = cause->key.sleeper.object;

		if (object && is_other_objects(object))
			waits += cause->times.count;
	}
	row_set_number(report->fields, "objects_summed", (int64_t)waits);
}

static void weigh_losses(const struct causes *causes, uint64_t waits, struct report *report)
{
	uint64_t whole_ns = causes->ranked_ns + causes->idle_ns, path_ns = 0, unknown_ns = 0;
	uint64_t lost_ns = ns_at_root(causes, CAUSE_LOST);

	add_loss_of_time(report, &records_lost, lost_ns, whole_ns);
	add_loss_of_time(report, &not_sampled, ns_at_root(causes, CAUSE_NOT_SAMPLED), whole_ns);
	add_loss_of_time(report, &estimated, causes->estimated_ns, whole_ns);
	for (const struct cause *cause = causes->table; cause; cause = cause->hh.next)
		report_add_loss(report, &hops_left_out, cause->key.has_gap ? cause->times.ns : 0);
	report_weigh_loss(report, &hops_left_out, 0, whole_ns); /* it changes no root */
	vec_each(step, &causes->path) {
		path_ns += step->duration_ns;
		unknown_ns += step->state == STEP_UNKNOWN ? step->duration_ns : 0;
	}
	add_loss_of_time(report, &path_unknown, unknown_ns, path_ns);
	report_weigh_loss(report, &wait_losses[LOSS_WAKER_MISSED],
			  ns_at_root(causes, CAUSE_UNKNOWN), whole_ns);
	report_weigh_loss(report, &wait_losses[LOSS_SWITCH_MISSED],
			  report_loss_count(report, &wait_losses[LOSS_SWITCH_MISSED]), waits);
}

static void point_to_wall(const struct causes *causes, struct report *report)
{
	uint64_t duration_ns = report->end_ns - report->start_ns;
	uint64_t ready_ns = MIN(causes->busiest.ready_ns, duration_ns);
	uint64_t running_ns = MIN(causes->busiest.running_ns, ready_ns);

	if (ready_ns <= duration_ns / 2 || running_ns <= duration_ns / 10 || causes->has_path)
		return;
	report_add_remark(
		report,
		xasprintf("%s (pid %u) was busy rather than waiting: of %s it ran for %s, "
			  "and was preempted for %s. bpfprof wall shows where it ran.",
			  causes->busiest.comm, causes->busiest.pid,
			  format_duration(duration_ns).text, format_duration(running_ns).text,
			  format_duration(ready_ns - running_ns).text));
}

void add_caveats(struct report *report, uint64_t waits)
{
	weigh_losses(report->causes, waits, report);
	count_summed_objects(report->causes, report);
	point_to_wall(report->causes, report);
}
