#include "spe/record/session.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "spe/record/existing.h"
#include "spe/record/system.h"

/* They shrink until the kernel lets us lock them. The small ones fit perf_event_mlock_kb. */
#define LARGE_AUX (4 << 20)
#define LARGE_DATA (1 << 20)
#define SMALL_AUX (256 << 10)
#define SMALL_DATA (128 << 10)
#define MAX_THREAD_SCANS 8

/* The kernel disables an event a moment after its buffer fills, which can undo one restart. */
#define RESTARTS 2

/* Where opening failed. */
struct refusal {
	enum {
		OF_SAMPLER,
		OF_TRACKER,
		OF_MEMORY,
		OF_SETUP
	} what;
	uint32_t cpu;
};

static void set_common(const struct spe_session *session, struct perf_event_attr *attr)
{
	const struct spe_targets *targets = &session->targets;
	bool by_task = targets->cgroup < 0 &&
		       (targets->command || targets->pids->len || targets->tids->len);

	attr->disabled = 1;
	attr->inherit = by_task && (targets->inherit || !session->old_kernel);
	attr->inherit_thread = attr->inherit && !targets->inherit;
	attr->sample_type = PERF_WRITER_SAMPLE_TYPE;
	attr->sample_id_all = 1;
}

static int attach(struct spe_session *session, struct spe_cpu *cpu, int fd, perf_ids *ids,
		  struct refusal *refusal)
{
	uint64_t id = 0;
	int err = spe_system_ioctl(fd, PERF_EVENT_IOC_ID, (uintptr_t)&id);

	vec_push(ids, id);
	refusal->what = OF_SETUP;
	if (err || cpu->ring.page)
		return err ?: spe_system_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->events.at->fd);
	refusal->what = OF_MEMORY;
	return spe_ring_map(&cpu->ring, fd, session->data_size, cpu->unit ? session->aux_size : 0);
}

static int open_event(struct spe_session *session, struct spe_cpu *cpu, pid_t whom, bool samples,
		      struct refusal *refusal)
{
	bool by_cgroup = session->targets.cgroup >= 0;
	bool waits = !by_cgroup && whom == session->targets.command;
	union spe_attr event = {};
	int fd;

	if (samples)
		event = cpu->unit->event;
	else
		event.attr = session->tracker;
	/* A process may map its code before it enters the cgroup, so all are tracked. */
	if (by_cgroup && !samples) {
		by_cgroup = false;
		whom = -1;
	}
	event.attr.enable_on_exec = waits;
	event.attr.context_switch &= cpu->unit != NULL;
	*refusal = (struct refusal){ samples ? OF_SAMPLER : OF_TRACKER, cpu->ring.cpu };
	fd = spe_system_open(&event.attr, whom, (int)cpu->ring.cpu,
			     PERF_FLAG_FD_CLOEXEC | (by_cgroup ? PERF_FLAG_PID_CGROUP : 0));
	if (fd < 0)
		return fd;
	vec_push(&cpu->events, (struct spe_opened){ fd, samples, waits });
	return attach(session, cpu, fd,
		      samples ? &session->unit_ids[cpu->unit - session->plan->units.at] :
				&session->tracker_ids,
		      refusal);
}

/*
 * Code is mapped on any CPU, so those that are not sampled get a tracker too. A `latecomer` may
 * have inherited our event, and then the PMU is busy for it.
 */
static int open_on_all_cpus(struct spe_session *session, pid_t whom, bool latecomer,
			    struct refusal *refusal)
{
	vec_each(cpu, &session->cpus) {
		int err = cpu->unit ? open_event(session, cpu, whom, true, refusal) : 0;

		err = err ?: open_event(session, cpu, whom, false, refusal);
		if (err && err != -ESRCH && !(err == -EBUSY && latecomer))
			return err;
	}
	return 0;
}

/* Threads are born while others are being opened, so it looks until it finds no new one. */
static int open_threads(struct spe_session *session, struct refusal *refusal)
{
	const struct spe_targets *targets = &session->targets;
	id_list done = {}, found = {};
	size_t before = SIZE_MAX;
	int err = 0;

	for (int scan = 0; !err && scan < MAX_THREAD_SCANS && done.len != before; scan++) {
		before = done.len;
		found.len = 0;
		vec_each(pid, targets->pids)
			existing_ids((pid_t)*pid, &found);
		vec_each(tid, targets->tids)
			vec_push(&found, *tid);
		vec_each(tid, &found) {
			if (err || cpu_list_has(&done, *tid))
				continue;
			vec_push(&done, *tid);
			err = open_on_all_cpus(session, (pid_t)*tid, scan > 0, refusal);
		}
	}
	vec_free(&done);
	vec_free(&found);
	return err;
}

static int open_all(struct spe_session *session, struct refusal *refusal)
{
	const struct spe_targets *targets = &session->targets;
	int err = 0;

	set_common(session, &session->tracker);
	session->tracker.build_id = !session->old_kernel;
	vec_each(unit, &session->plan->units) {
		set_common(session, &unit->event.attr);
		unit->event.attr.aux_watermark = session->aux_size / 4;
	}
	if (targets->cgroup >= 0)
		return open_on_all_cpus(session, targets->cgroup, false, refusal);
	if (targets->command)
		err = open_on_all_cpus(session, targets->command, false, refusal);
	else if (!targets->pids->len && !targets->tids->len)
		err = open_on_all_cpus(session, -1, false, refusal);
	return err ?: open_threads(session, refusal);
}

static void close_all(struct spe_session *session)
{
	vec_each(cpu, &session->cpus) {
		spe_ring_unmap(&cpu->ring);
		vec_each(event, &cpu->events)
			close_at(&event->fd);
		vec_free(&cpu->events);
	}
	for (size_t i = 0; session->unit_ids && i < session->plan->units.len; i++)
		vec_free(&session->unit_ids[i]);
	vec_free(&session->tracker_ids);
}

static const char *privileged_term(const struct spe_request *request)
{
	static const char *const names[] = { "pa_enable", "pct_enable" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct spe_term *term = spe_request_setting(request, names[i]);

		if (term && term->value)
			return names[i];
	}
	return NULL;
}

static int explain(const struct spe_session *session, int err, const struct refusal *refusal)
{
	const char *term = privileged_term(session->plan->request);

	if (refusal->what == OF_MEMORY)
		return log_error(err == -EPERM ? -EUNSUPPORTED : err,
				 "cannot lock %zu KiB of buffers for CPU %u: %s; lower --aux-size, "
				 "or raise ulimit -l or kernel.perf_event_mlock_kb",
				 (session->data_size + session->aux_size) >> 10, refusal->cpu,
				 strerror(-err));
	if (err == -EACCES && term && refusal->what == OF_SAMPLER)
		return log_unsupported("%s is refused without CAP_PERFMON; run as root, grant "
				       "that, or leave the term out",
				       term);
	if (perf_event_is_denial(err))
		return perf_event_explain_denial("this SPE recording");
	if (err == -ENOENT && session->targets.cgroup >= 0)
		return log_unsupported("the perf_event controller is not active in that cgroup; "
				       "unmount its v1 hierarchy, or enable any controller in the "
				       "parent's cgroup.subtree_control");
	if (err == -EBUSY)
		return log_error(err,
				 "another program is using SPE on CPU %u, which takes one "
				 "event at a time; end it first",
				 refusal->cpu);
	if (err == -EMFILE || err == -ENFILE)
		return log_error(err, "two descriptors for each thread and CPU are too many; raise "
				      "ulimit -n, narrow it with -C, or record everything with -a");
	return log_unsupported("the kernel refuses the %s event on CPU %u: %s; compare the terms "
			       "that --dry-run shows with the PMU's caps/ in sysfs",
			       refusal->what == OF_TRACKER ? "tracking" : "SPE", refusal->cpu,
			       strerror(-err));
}

static bool shrink_buffers(struct spe_session *session)
{
	size_t before = session->data_size + session->aux_size;

	session->data_size = MAX(session->data_size / 2, SMALL_DATA);
	if (!session->aux_size_is_given)
		session->aux_size = MAX(session->aux_size / 2, SMALL_AUX);
	return session->data_size + session->aux_size < before;
}

/* Asks for less, if the refusal is of a kind that this may cure. */
static bool give_way(struct spe_session *session, int err, const struct refusal *refusal)
{
	const char *part;

	if (refusal->what == OF_MEMORY)
		return (err == -EPERM || err == -ENOMEM) && shrink_buffers(session);
	if (err == -EINVAL && !session->old_kernel) {
		session->old_kernel = true;
		return true;
	}
	if (refusal->what != OF_SAMPLER)
		return false;
	if (err == -EACCES && !session->plan->filter.modes) {
		spe_plan_exclude_kernel(session->plan);
		return true;
	}
	part = err == -EOPNOTSUPP ? spe_plan_relax(session->plan) : NULL;
	if (part)
		log_info("The hardware refused its filter; %s is left to the report.", part);
	return part;
}

static void lay_out(struct spe_session *session, size_t aux_size)
{
	session->data_size = LARGE_DATA;
	session->aux_size = aux_size ?: LARGE_AUX;
	session->aux_size_is_given = aux_size;
	session->unit_ids = xcalloc(session->plan->units.len, sizeof(*session->unit_ids));
	vec_each(number, &session->plan->online) {
		struct spe_cpu cpu = { .ring.cpu = *number };

		vec_each(unit, &session->plan->units)
			if (cpu_list_has(&unit->cpus, *number))
				cpu.unit = unit;
		vec_push(&session->cpus, cpu);
	}
	session->tracker = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER7,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.context_switch = 1,
	};
}

int spe_session_open(struct spe_session *session, struct spe_plan *plan,
		     const struct spe_targets *targets, size_t aux_size)
{
	struct refusal refusal;
	int err;

	session->plan = plan;
	session->targets = *targets;
	lay_out(session, aux_size);
	while ((err = open_all(session, &refusal)) && give_way(session, err, &refusal))
		close_all(session);
	if (err)
		return explain(session, err, &refusal);
	if (!session->tracker_ids.len)
		return log_error(-ESRCH,
				 "the targets ended before recording began; name live ones");
	if (plan->filter.modes != plan->request->filter.modes)
		log_warning("kernel.perf_event_paranoid allows sampling only user code; grant "
			    "CAP_PERFMON for the kernel's too, or add the modifier u");
	if (session->old_kernel && !targets->inherit)
		log_warning("on this kernel --no-inherit also leaves out new threads; use Linux "
			    "5.13 or later");
	return 0;
}

void spe_session_close(struct spe_session *session)
{
	close_all(session);
	vec_free(&session->cpus);
	free(take_ptr(session->unit_ids));
}

int spe_session_enable(const struct spe_session *session, bool samples)
{
	vec_each(cpu, &session->cpus) {
		vec_each(event, &cpu->events) {
			int err = 0;

			if (event->samples == samples && !event->waits_for_exec)
				err = spe_system_ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
			if (err)
				return log_error(err,
						 "cannot start an event on CPU %u: %m; try again",
						 cpu->ring.cpu);
		}
	}
	return 0;
}

static void tell_events(const struct spe_cpu *cpu, bool samples, unsigned long request)
{
	vec_each(event, &cpu->events)
		if (event->samples == samples)
			spe_system_ioctl(event->fd, request, 0);
}

void spe_session_drain(struct spe_session *session, struct spe_drain *drain)
{
	vec_each(cpu, &session->cpus) {
		if (cpu->ring.page && spe_ring_drain(&cpu->ring, drain, false))
			cpu->restarts_due = RESTARTS;
		if (cpu->restarts_due) {
			cpu->restarts_due--;
			tell_events(cpu, true, PERF_EVENT_IOC_ENABLE);
		}
	}
}

void spe_session_finish(struct spe_session *session, struct spe_drain *drain)
{
	/* The trackers go last: stopping a sampler is what hands over its last stretch. */
	vec_each(cpu, &session->cpus)
		tell_events(cpu, true, PERF_EVENT_IOC_DISABLE);
	vec_each(cpu, &session->cpus) {
		tell_events(cpu, false, PERF_EVENT_IOC_DISABLE);
		if (cpu->ring.page)
			spe_ring_drain(&cpu->ring, drain, true);
	}
}
