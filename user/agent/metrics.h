/* Numbers by name and label, and their text form for Prometheus. */
#pragma once

#include <stdint.h>

#include "base/hash.h"
#include "base/vec.h"

#define MAX_LABELS 5
#define LABEL_OTHER "other"
/* Powers of four from 1024 ns to 4.3 s, which are also borders of the kernel's buckets. */
#define METRIC_BUCKETS 12

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

struct metric {
	const char *name; /* after "bpfprof_" */
	enum metric_type type;
	const char *help;
	const char *labels[MAX_LABELS];
	/* Beyond so many series, every label but the first `kept_labels` is "other". 0: no limit.
	 */
	size_t max_series, kept_labels;
};

struct series {
	struct family *family;
	/* A double, as 10,000 sleeping threads would fill 64 bits of nanoseconds in three weeks. */
	double value; /* of a histogram, the sum */
	uint64_t *buckets;
	UT_hash_handle hh;
	char labels[];
};

/* All zeros are an empty set. One thread at a time may use it. */
struct metrics {
	VEC(struct family *) families;
};

/* Values are valid UTF-8, as from ESCAPE_UTF8. One that is NULL or empty leaves its label out. */
#define LABELS(...) ((const char *[MAX_LABELS]){ __VA_ARGS__ })

/* Created at zero if need be. `metric` must outlive `metrics`. `values` may be NULL. */
struct series *series_of(struct metrics *metrics, const struct metric *metric,
			 const char *const *values);
/* Takes NULL too. */
void series_retire(struct series *series);
/* Counts values that were all less than `below_ns`. */
void series_observe(struct series *series, uint64_t below_ns, uint64_t count);

/* The caller frees it. */
char *metrics_text(const struct metrics *metrics, size_t *size);
void metrics_free(struct metrics *metrics);

static inline double seconds(uint64_t ns)
{
	return (double)ns / 1e9;
}
