/*
 * Follows the hardware counters as the kernel stops, starts and moves them.
 *
 * The PMU driver's hooks say what happens to a counter, and lib/pmu_operation.h says why. Context
 * switches and rotations are routine, and are only summed. Stops and starts that a program caused
 * are rare, and are sent one by one. Reads of the hardware are sent only when a count stands still.
 */
#include "abi/audit.h"
#include "lib/pmu_operation.h"

#define SLOT_BITS 64

DEFINE_MAP(counters, BPF_MAP_TYPE_HASH, 1, struct audit_key, struct audit_counter);

static const struct audit_counter unused_counter = { .idx = -1, .reason = REASON_OWNER };

/* Counters */

/* A global function, so that the verifier goes through the snapshot once and apart. */
__noinline int introduce_event(__u64 address)
{
	return send_snapshot(opened_event((const void *)address), false);
}

static __always_inline bool is_started(const struct perf_event *event)
{
	return BPF_CORE_READ(event, state) == PERF_EVENT_STATE_ACTIVE &&
	       !(BPF_CORE_READ(event, hw.state) & PERF_HES_STOPPED);
}

static __always_inline struct audit_counter *counter_of(const struct perf_event *event,
							bool starting)
{
	const struct perf_event *opened = opened_event(event);
	struct audit_key key = { BPF_CORE_READ(opened, id), bpf_get_smp_processor_id(), 0 };
	struct audit_counter *counter = bpf_map_lookup_elem(&counters, &key);

	if (counter)
		return counter;
	bpf_map_update_elem(&counters, &key, &unused_counter, BPF_NOEXIST);
	counter = bpf_map_lookup_elem(&counters, &key);
	if (!counter) {
		count_loss(LOSS_TABLE_FULL);
		return NULL;
	}
	counter->still.key = key;
	counter->event = (__u64)opened;
	counter->of_task = BPF_CORE_READ(event, hw.target) || is_of_cgroup(event);
	counter->changed_ns = bpf_ktime_get_ns();
	if (!starting && is_started(event)) {
		counter->running = true;
		counter->idx = BPF_CORE_READ(event, hw.idx);
		counter->slots = 1ULL << bounded(counter->idx, SLOT_BITS);
	}
	introduce_event((__u64)event);
	return counter;
}

static __always_inline bool send_step(__u32 kind, const struct audit_counter *counter,
				      const struct cause *cause, __u64 count)
{
	struct audit_step *step = reserve_record(sizeof(*step));

	if (!step)
		return false;
	*step = (struct audit_step){
		.kind = kind,
		.reason = cause->reason,
		.key = counter->still.key,
		.time_ns = bpf_ktime_get_ns(),
		.count = count,
		.culprit = cause->culprit,
		.idx = counter->idx,
	};
	submit_record(step);
	return true;
}

/* The count has moved. Sends the run of equal reads that this ends, if it was a long one. */
static __always_inline void begin_still(struct audit_counter *counter, __u64 count, __u64 now,
					__u64 ran_ns)
{
	struct audit_still *still = &counter->still, *record;

	record = still->ran_ns >= STALL_MIN_NS ? reserve_record(sizeof(*record)) : NULL;
	if (record) {
		*record = *still;
		submit_record(record);
	}
	still->kind = RECORD_STILL;
	still->idx = counter->idx;
	still->count = count;
	still->reads = still->ran_ns = 0;
	still->since_ns = still->until_ns = now;
	still->restarter = counter->restarter;
	counter->ran_before_still_ns = ran_ns;
}

static __always_inline void note_change(struct audit_counter *counter, const struct scheduler *cpu,
					__u64 now)
{
	counter->changed_ns = now;
	counter->changed_in = cpu->operation;
	counter->switches = cpu->switches;
}

static __always_inline bool changed_in_this_operation(const struct audit_counter *counter,
						      const struct scheduler *cpu)
{
	return (cpu->operation & 1) && counter->changed_in == cpu->operation;
}

/* A task's event misses nothing while the task is away, nor does one that was switched off. */
static __always_inline void add_stopped_time(struct audit_counter *counter,
					     const struct scheduler *cpu, __u64 now)
{
	if (counter->reason == REASON_OWNER ||
	    (counter->of_task &&
	     (counter->reason == REASON_SWITCH || counter->switches != cpu->switches)))
		return;
	counter->tally.stopped_ns[bounded(counter->reason, REASON_COUNT)] +=
		now - counter->changed_ns;
}

static __always_inline int on_start(__u64 address, __u64 flags)
{
	const struct perf_event *event = (const void *)address;
	struct scheduler *cpu = this_cpu();
	struct audit_counter *counter = cpu ? counter_of(event, true) : NULL;
	__u64 now = bpf_ktime_get_ns(), count = WORD_OF(event, count);
	bool restart, sent = false;
	int was;

	if (!counter)
		return 0;
	if (counter->running)
		count_loss(LOSS_STOP_MISSED);
	restart = counter->stop_sent && changed_in_this_operation(counter, cpu);
	was = counter->idx;
	counter->idx = BPF_CORE_READ(event, hw.idx);
	counter->slots |= 1ULL << bounded(counter->idx, SLOT_BITS);
	if (restart || counter->in_error)
		sent = send_step(RECORD_START, counter, &cpu->cause, count);
	counter->tally.starts += !sent;
	counter->start_summed = !sent;
	if (!(sent && restart) && !counter->running) {
		counter->tally.moves += was >= 0 && was != counter->idx;
		add_stopped_time(counter, cpu, now);
	}
	counter->restarter = cpu->cause.culprit;
	/* It was reset, or it counted on another CPU. */
	if (count != counter->still.count || !counter->still.since_ns)
		begin_still(counter, count, now, counter->ran_ns);
	counter->running = true;
	counter->stop_sent = counter->in_error = false;
	note_change(counter, cpu, now);
	return 0;
}
ON_ENTRY(start, on_start)

static __always_inline void stop(struct audit_counter *counter, const struct scheduler *cpu,
				 enum audit_reason reason)
{
	__u64 now = bpf_ktime_get_ns();

	/* Within one operation the whole PMU is off, as when a group is tried and does not fit. */
	bool tried_only = changed_in_this_operation(counter, cpu);

	if (!tried_only)
		counter->ran_ns += now - counter->changed_ns;
	counter->stop_sent = !tried_only && (reason == REASON_OPEN || reason == REASON_ENABLE) &&
			     send_step(RECORD_STOP, counter, &cpu->cause, 0);
	if (tried_only && counter->start_summed)
		counter->tally.starts--;
	else
		counter->tally.stops[bounded(reason, REASON_COUNT)] += !counter->stop_sent;
	counter->reason = reason;
	counter->running = false;
	note_change(counter, cpu, now);
}

static __always_inline enum audit_reason why_stopped(const struct perf_event *event,
						     const struct scheduler *cpu)
{
	if (BPF_CORE_READ(event, hw.interrupts) == MAX_INTERRUPTS)
		return REASON_THROTTLE;
	if (cpu->cause.reason)
		return cpu->cause.reason;
	return event_is_sampling(event) ? REASON_PERIOD : REASON_UNKNOWN;
}

static __always_inline int on_stop(__u64 address, __u64 flags)
{
	const struct perf_event *event = (const void *)address;
	struct scheduler *cpu = this_cpu();
	struct audit_counter *counter = cpu ? counter_of(event, false) : NULL;

	if (counter && counter->running)
		stop(counter, cpu, why_stopped(event, cpu));
	return 0;
}
ON_ENTRY(stop, on_stop)

/* It gives up its slot. If it was stopped already, it stays so for a new reason. */
static __always_inline int on_remove(__u64 address, __u64 flags)
{
	struct scheduler *cpu = this_cpu();
	struct audit_counter *counter = cpu ? counter_of((const void *)address, false) : NULL;
	__u64 now = bpf_ktime_get_ns();
	enum audit_reason reason;

	if (!counter)
		return 0;
	reason = cpu->operation & 1 ? cpu->cause.reason : REASON_OWNER;
	if (counter->running) {
		stop(counter, cpu, reason);
	} else if (!changed_in_this_operation(counter, cpu)) {
		add_stopped_time(counter, cpu, now);
		counter->reason = reason;
		counter->stop_sent = false;
		note_change(counter, cpu, now);
	}
	return 0;
}
ON_ENTRY(remove, on_remove)

static __always_inline int on_read(__u64 address, __u64 unused)
{
	struct scheduler *cpu = this_cpu();

	if (cpu)
		cpu->reading = address;
	return 0;
}
ON_ENTRY(read, on_read)

/* The driver has just read the hardware, so for once event->count is to be believed. */
static __always_inline int after_read(void)
{
	struct scheduler *cpu = this_cpu();
	const struct perf_event *event = cpu ? (const void *)cpu->reading : NULL;
	struct audit_counter *counter = event ? counter_of(event, false) : NULL;
	__u64 now = bpf_ktime_get_ns(), count = WORD_OF(event, count), ran_ns;

	if (!counter)
		return 0;
	cpu->reading = 0;
	ran_ns = counter->ran_ns + (counter->running ? now - counter->changed_ns : 0);
	if (count != counter->still.count || !counter->still.since_ns)
		begin_still(counter, count, now, ran_ns);
	counter->still.reads++;
	counter->still.until_ns = now;
	counter->still.ran_ns = ran_ns - min(counter->ran_before_still_ns, ran_ns);
	return 0;
}
ON_RETURN(read, after_read)

/* Groups */

static __always_inline int on_ask(__u64 address, __u64 unused)
{
	const struct perf_event *leader = (const void *)address;
	struct scheduler *cpu = this_cpu();

	if (cpu && BPF_CORE_READ(leader, state) == PERF_EVENT_STATE_INACTIVE &&
	    !(BPF_CORE_READ(leader, group_caps) & PERF_EV_CAP_SOFTWARE))
		cpu->asking = address;
	return 0;
}
ON_ENTRY(ask, on_ask)

static __always_inline int after_ask(void)
{
	struct scheduler *cpu = this_cpu();
	const struct perf_event *leader = cpu ? (const void *)cpu->asking : NULL;
	struct audit_counter *counter;
	int state;

	if (!leader)
		return 0;
	cpu->asking = 0;
	counter = counter_of(leader, true);
	if (!counter)
		return 0;
	state = BPF_CORE_READ(leader, state);
	counter->tally.granted += state == PERF_EVENT_STATE_ACTIVE;
	counter->tally.denied += state == PERF_EVENT_STATE_INACTIVE;
	if (state == PERF_EVENT_STATE_ERROR) {
		counter->in_error = true;
		counter->stop_sent = false;
		send_step(RECORD_ERROR, counter, &cpu->cause, 0);
	}
	return 0;
}
ON_RETURN(ask, after_ask)

static __always_inline int on_close(__u64 address, __u64 unused)
{
	const struct perf_event *event = (const void *)address;

	if (!live || (BPF_CORE_READ(event, group_leader, group_caps) & PERF_EV_CAP_SOFTWARE))
		return 0;
	return send_snapshot(event, true);
}
ON_ENTRY(close, on_close)

/* The loader's: an entry of `counters` whose event no listing shows. */
struct audit_key sought;

/*
 * Describes that event, or returns 1 if it is gone though its close was not seen. Nothing pins its
 * memory, but a freed event is marked dead, and one that takes its place has another id.
 */
SEC("raw_tp")
int look_at_sought(void *ctx)
{
	struct audit_key key = sought;
	const struct audit_counter *counter = bpf_map_lookup_elem(&counters, &key);
	const struct perf_event *event = counter ? (const void *)counter->event : NULL;

	if (BPF_CORE_READ(event, id) != key.id ||
	    BPF_CORE_READ(event, state) < PERF_EVENT_STATE_EXIT)
		return 1;
	introduce_event((__u64)event);
	return 0;
}
