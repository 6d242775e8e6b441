/* What audit.bpf.c counts and sends. */
#pragma once

#include "abi/perf_event.h"

/* A count that stands still for less running time than this proves nothing. */
#define STALL_MIN_NS 50000000ULL

/* Why a counter was stopped. */
enum audit_reason {
	REASON_UNKNOWN,
	REASON_SWITCH,
	REASON_ROTATION,
	REASON_THROTTLE,
	REASON_OPEN,
	REASON_ENABLE,
	REASON_PERIOD, /* to set a new sampling period, as frequency mode does at each tick */
	REASON_OWNER, /* it was disabled or closed, or its task exited */
	REASON_COUNT,
};

enum {
	RECORD_START = RECORD_OWN,
	RECORD_STOP,
	RECORD_ERROR,
	RECORD_STILL,
};

enum {
	LOSS_TABLE_FULL = LOSS_PERF_OWN,
	LOSS_STOP_MISSED,
};

struct audit_key {
	__u64 id;
	__u32 cpu, unused;
};

/* One of the rare stops and starts that are sent one by one, or an eviction into ERROR. */
struct audit_step {
	__u32 kind;
	__u32 reason;
	struct audit_key key;
	__u64 time_ns, count;
	struct perf_actor culprit;
	__s32 idx;
	__u32 unused;
};

/* A run of reads from the hardware that all gave one count. */
struct audit_still {
	__u32 kind;
	__s32 idx;
	struct audit_key key;
	__u64 count, reads;
	__u64 since_ns, until_ns;
	__u64 ran_ns; /* how much of that time it was meant to count */
	struct perf_actor restarter;
};

/* What was not sent as steps. It grows, but for a start that comes to nothing. */
struct audit_tally {
	__u64 starts, moves;
	__u64 stops[REASON_COUNT], stopped_ns[REASON_COUNT];
	__u64 granted, denied; /* the answers that its group got when it asked for counters */
};

/* One event on one CPU. Only that CPU writes to it. */
struct audit_counter {
	struct audit_tally tally;
	struct audit_still still;
	struct perf_actor restarter; /* who caused its latest start */
	__u64 event; /* its address */
	__u64 slots; /* a bit for each that it has held */
	__u64 changed_ns; /* when it last started or stopped */
	__u64 ran_ns, ran_before_still_ns; /* up to changed_ns */
	__u32 changed_in, switches; /* the CPU's operation and switch count at that time */
	__s32 idx;
	__u8 reason; /* of the latest stop */
	bool running, stop_sent, in_error;
	bool start_summed; /* its latest start is in the tally */
	bool of_task;
	__u8 unused[6];
};
