/* The collector behind `kwork`: the time of interrupts, softirqs, work items and kernel threads. */
#pragma once

#include "abi/kwork.h"
#include "loader/meter.h"
#include "run/run.h"

#define KWORK_ALL_TYPES (KWORK_BIT(KWORK_TYPES) - 1)

enum kwork_view {
	KWORK_REPORT,
	KWORK_LATENCY,
	KWORK_TIMEHIST,
	KWORK_TOP,
};

enum kwork_order {
	ORDER_TOTAL,
	ORDER_AVERAGE,
	ORDER_MAX,
	ORDER_COUNT,
	ORDER_P50,
	ORDER_P99,
	ORDER_NAME,
	ORDER_CPU,
	ORDER_TID,
};

/* Both end with NULL. */
extern const char *const kwork_view_names[], *const kwork_type_names[];

/* All zeros ask for a report of everything. */
struct kwork_options {
	enum kwork_view view;
	unsigned int types; /* KWORK_BITs; 0: all that the view has */
	id_list cpus; /* empty: all */
	const char *name; /* a name or a pattern */
	VEC(enum kwork_order) order;
	bool summary, histograms, by_origin;
	bool without_threads; /* no table of the targets' threads, which costs at every switch */
	uint64_t top; /* rows to show; 0 leaves it to the view */
	uint64_t threshold_ns, max_stack; /* timehist */
	uint64_t max_rows, max_queued, buffer_kib; /* 0: a size that suits the machine */
	struct meter *meter; /* may be NULL, for a collector that is never paused */
};

struct kwork_sink;

/* `options` and `sink` must outlive it. The caller frees it, once it has stopped. */
struct collector *kwork_collector(const struct kwork_options *options, struct kwork_sink *sink);
