/*
 * A CPU's counter with its enabled and running times, for kernels that do not let BPF call
 * bpf_perf_event_read_value(), such as Debian's 6.12.122.
 *
 * The kernel writes an event's times down only when its state changes. So its waiting time is exact
 * while it runs, and its running time while it waits; the other is what remains of the time passed.
 */
#pragma once

#include "lib/base.h"
#include "perf.h"

/* Starts out zeroed. */
struct counter_times {
	const struct perf_event *event;
	__u64 time_ns, running_ns, waiting_ns; /* at the last read, as the kernel would have them */
	__u64 told_ns; /* the running time that was given out, which never goes back */
};

static __always_inline const struct perf_event *event_in_slot(const void *map, __u32 slot)
{
	const struct bpf_event_entry___perf *entry;
	__u64 address;

	/* The verifier allows no arithmetic on a map's address until it has been through memory. */
	bpf_probe_read_kernel(&address, sizeof(address), &map);
	address += bpf_core_field_offset(struct bpf_array___perf, ptrs) + slot * sizeof(void *);
	bpf_probe_read_kernel(&entry, sizeof(void *), (const void *)address);
	return BPF_CORE_READ(entry, event);
}

/* The running time of the event in that slot of `map`, from any origin. */
static __always_inline __u64 running_time(struct counter_times *times, const void *map, __u32 slot,
					  __u64 now)
{
	const struct perf_event *event = times->event ?: event_in_slot(map, slot);
	__u64 running = BPF_CORE_READ(event, total_time_running);
	__u64 waiting = BPF_CORE_READ(event, total_time_enabled) - running;
	bool active = BPF_CORE_READ(event, state) == PERF_EVENT_STATE_ACTIVE;
	__s64 passed = (__s64)(now - times->time_ns), ran;

	if (!times->event) {
		*times = (struct counter_times){ event, now, running, waiting, 0 };
		return 0;
	}
	ran = active ? passed - (__s64)(waiting - times->waiting_ns) :
		       (__s64)(running - times->running_ns);
	times->running_ns = active ? times->running_ns + ran : running;
	times->waiting_ns = active ? waiting : times->waiting_ns + passed - ran;
	times->time_ns = now;
	times->told_ns += min(max(ran, 0), passed);
	return times->told_ns;
}
