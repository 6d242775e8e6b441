/* What throttle.bpf.c sends. */
#pragma once

#include "abi/perf_event.h"

enum {
	RECORD_THROTTLE = RECORD_OWN,
	RECORD_UNTHROTTLE,
	RECORD_SWITCH,
};

/* The first context switch on a CPU after a task's event was throttled there. */
struct throttle_switch {
	__u32 kind;
	__u32 cpu;
	__u64 time_ns;
};

struct throttle_record {
	__u32 kind;
	__u32 cpu;
	__u64 time_ns;
	__u64 stream_id;
	__u32 pid, tid; /* whoever was interrupted */
	__u64 count;
	__u64 enabled_ns, running_ns; /* as the kernel last brought them up to date */
	struct perf_identity event;
};
