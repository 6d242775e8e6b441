#include "pmu/stat/counters.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/topdown.h"
#include "pmu/actor.h"

void counters_init(struct counters *counters, event_list *events)
{
	counters->events = events;
	counters->refusals = xcalloc(events->len, sizeof(*counters->refusals));
}

static int open_event(const struct event_spec *event, const struct place *place, int leader)
{
	struct perf_event_attr attr = event->attr;

	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.disabled = leader < 0;
	attr.enable_on_exec = leader < 0 && place->from_exec;
	attr.inherit = place->with_threads;
	attr.inherit_thread = place->with_threads && !place->with_children;
	return perf_event_open(&attr, place->tid, place->cpu, leader);
}

/* As perf does where only one's own user code may be counted. The name shows it. */
static int open_for_user_mode(struct counters *counters, struct event_spec *event,
			      const struct place *place, int leader)
{
	struct event_spec narrowed = *event;
	int fd;

	narrowed.attr.exclude_kernel = narrowed.attr.exclude_hv = 1;
	fd = open_event(&narrowed, place, leader);
	if (fd < 0)
		return fd;
	narrowed.name = xasprintf("%s%su", event->name, has_suffix(event->name, "/") ? "" : ":");
	free(event->name);
	*event = narrowed;
	if (!counters->user_only)
		log_warning("kernel.perf_event_paranoid=%ld allows counting in user mode only, so "
			    "events that the kernel causes read 0; grant CAP_PERFMON",
			    kernel_setting("perf_event_paranoid", 2));
	counters->user_only = true;
	return fd;
}

static bool belongs_at(const struct event_spec *event, const struct place *place)
{
	const struct pmu *pmu = event->pmu;

	return !pmu || !pmu->cpus.len || place->cpu < 0 || cpu_list_has(&pmu->cpus, place->cpu);
}

static int open_at(struct counters *counters, size_t index, const struct place *place, int *fds)
{
	struct event_spec *event = &counters->events->at[index];
	const struct perf_event_attr *attr = &event->attr;
	int leader = event->leader == index ? -1 : fds[event->leader];
	int fd = open_event(event, place, leader);

	if (fd == -EACCES && place->tid >= 0 && !attr->exclude_kernel && !attr->exclude_user &&
	    !attr->exclude_hv)
		fd = open_for_user_mode(counters, event, place, leader);
	if (perf_event_is_denial(fd))
		return perf_event_explain_denial(place->tid < 0 ? "counting on whole CPUs" :
								  "counting this process");
	if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM)
		return log_error(fd, "cannot open %s: %m; raise ulimit -Hn, or count fewer events",
				 event->name);
	if (fd < 0 && fd != -ESRCH)
		counters->refusals[index] = fd;
	if (fd < 0)
		return 0;
	fds[index] = fd;
	vec_push(&counters->all, (struct counter){ fd, index, *place, .leads = leader < 0 });
	return 0;
}

int counters_open(struct counters *counters, const struct place *place)
{
	size_t count = counters->events->len;
	autofree int *fds = xcalloc(count, sizeof(*fds));
	int err = 0;

	for (size_t i = 0; i < count && !err; i++) {
		const struct event_spec *event = &counters->events->at[i];

		fds[i] = -1;
		/* Without its leader it would count alone, which is not what was asked. */
		if (!counters->refusals[i] && counters->refusals[event->leader])
			counters->refusals[i] = -ENOLINK;
		if (!counters->refusals[i] && belongs_at(event, place))
			err = open_at(counters, i, place, fds);
	}
	return err;
}

static const char *explain_refusal(const event_list *events, size_t index, int err)
{
	if (err == -ENOLINK)
		return "the first event of its group was refused; take that out of the group";
	if (err == -EINVAL && topdown_lacks_slots(events, index))
		return "a top-down metric counts only in a group that slots leads; write it as in "
		       "-e '{slots,topdown-retiring}'";
	if (err == -EINVAL && events->at[index].leader != index)
		return "its group does not fit on the PMU at once, or mixes PMUs; split the group";
	if (err == -ENOENT || err == -ENODEV || err == -ENOSYS)
		return "no PMU here has it, as is usual in a virtual machine; count software "
		       "events such as task-clock, or see perf list";
	if (err == -EBUSY || err == -ENOSPC)
		return "another program has the PMU to itself, or all breakpoints are taken; try "
		       "again later";
	return "the PMU refuses its terms or modifiers; check them against perf list";
}

int counters_check(const struct counters *counters)
{
	const event_list *events = counters->events;
	size_t refused = 0;

	for (size_t i = 0; i < events->len; i++)
		refused += counters->refusals[i] != 0;
	for (size_t i = 0; i < events->len; i++) {
		const char *name = events->at[i].name;
		const char *why = explain_refusal(events, i, counters->refusals[i]);

		if (refused == events->len)
			return log_unsupported("cannot count %s: %s", name, why);
		if (counters->refusals[i])
			log_warning("cannot count %s: %s", name, why);
	}
	return 0;
}

void counters_enable(const struct counters *counters)
{
	vec_each(counter, &counters->all)
		if (counter->leads && !counter->place.from_exec)
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* An event in ERROR reads as the end of a file. */
void counters_poll(struct counters *counters)
{
	struct reading unused;

	vec_each(counter, &counters->all)
		if (counter->place.tid >= 0 && counters->events->at[counter->event].attr.pinned)
			counter->in_error |= read(counter->fd, &unused, sizeof(unused)) == 0;
}

/* COMMAND has run, and a pinned event does not wait: if it never ran, it was in ERROR. */
static bool failed_at_exec(const struct counter *counter, const struct event_spec *event,
			   const struct counts *counts)
{
	return event->attr.pinned && counter->place.from_exec && !counts->hybrid &&
	       !counter->reported.running_ns;
}

int counters_read(struct counters *counters, struct counts *counts, bool last)
{
	vec_each(counter, &counters->all) {
		const struct count_key key = { .cpu = counts->per_cpu ? counter->place.cpu : -1 };
		struct count *row = counts_row(counts, &key)->counts, *count = &row[counter->event];
		const struct event_spec *event = &counters->events->at[counter->event];
		struct reading now = counter->reported, *before = &counter->reported;
		ssize_t got = read(counter->fd, &now, sizeof(now));

		if (got < 0)
			return log_error(-errno, "cannot read %s: %m; run again", event->name);
		count_add(count, &(struct reading){ now.count - before->count,
						    since(now.enabled_ns, before->enabled_ns),
						    since(now.running_ns, before->running_ns) });
		*before = now;
		counter->in_error |= got == 0 || (last && failed_at_exec(counter, event, counts));
		count->in_error |= counter->in_error || row[event->leader].in_error;
	}
	return 0;
}

void counters_close(struct counters *counters)
{
	vec_each(counter, &counters->all)
		close(counter->fd);
	vec_free(&counters->all);
	free(take_ptr(counters->refusals));
}
