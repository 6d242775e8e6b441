/*
 * Reports each time that the kernel throttles or unthrottles a perf event.
 *
 * perf_log_throttle() is called for every event, with or without a ring buffer, and on x86 in NMI.
 * So a record carries all that there is to know, and no map is updated to make it.
 */
#include "abi/throttle.h"
#include "lib/hook.h"
#include "lib/perf_event.h"

/* Whether the running task has a throttled event, which leaves the CPU along with it. */
DEFINE_MAP(switch_wanted, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, __u64);

static __always_inline int on_throttle(__u64 address, __u64 enable)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct perf_event *event = (const void *)address;
	__u64 *wanted = array_at(&switch_wanted, 0), now = bpf_ktime_get_ns();
	struct throttle_record *record = live ? reserve_record(sizeof(*record)) : NULL;

	if (!record)
		return 0;
	record->kind = (int)enable ? RECORD_UNTHROTTLE : RECORD_THROTTLE;
	record->cpu = bpf_get_smp_processor_id();
	record->time_ns = now;
	record->stream_id = BPF_CORE_READ(event, id);
	record->pid = observed_pid(task);
	record->tid = observed_tid(task);
	record->count = WORD_OF(event, count);
	record->enabled_ns = BPF_CORE_READ(event, total_time_enabled);
	record->running_ns = BPF_CORE_READ(event, total_time_running);
	describe_event(event, &record->event);
	if (wanted && record->kind == RECORD_THROTTLE && (record->event.traits & TRAIT_OF_TASK))
		*wanted = true;
	submit_record(record);
	return 0;
}
ON_ENTRY(throttle, on_throttle)

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch)
{
	__u64 *wanted = array_at(&switch_wanted, 0);
	struct throttle_switch *record;

	if (!wanted || !*wanted)
		return 0;
	*wanted = false;
	record = reserve_record(sizeof(*record));
	if (!record)
		return 0;
	*record = (struct throttle_switch){ RECORD_SWITCH, bpf_get_smp_processor_id(),
					    bpf_ktime_get_ns() };
	submit_record(record);
	return 0;
}

/* The last word on how long a sampling event ran. */
static __always_inline int on_close(__u64 address, __u64 unused)
{
	const struct perf_event *event = (const void *)address;

	return live && event_is_sampling(event) ? send_snapshot(event, true) : 0;
}
ON_ENTRY(close, on_close)
