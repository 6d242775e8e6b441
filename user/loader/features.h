/* The table of what kernels differ in. Each is found out by asking the kernel, never by version. */
#pragma once

#include <stdbool.h>

enum kernel_feature {
	FEATURE_TRACING_PROGRAMS, /* they load at all, for this process */
	FEATURE_THREAD_ITERATORS, /* the newest thing that bpfprof cannot do without */
	FEATURE_KERNEL_READS, /* which lockdown can forbid */
	FEATURE_KPROBES,
	FEATURE_COUNTER_TIMES, /* bpf_perf_event_read_value() in a tracepoint's program */
	FEATURE_READS_IN_PLACE, /* through bpf_rdonly_cast() */
	KERNEL_FEATURES,
};

/* Call probes_prepare() first. Under -v, the answer is logged. */
bool kernel_has(enum kernel_feature feature);
/* Whether an fentry program on `function` would load. */
bool kernel_can_trace(const char *function);
