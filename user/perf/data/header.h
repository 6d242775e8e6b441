/* What a recording says of itself: its events, and its features. */
#pragma once

#include "base/vec.h"
#include "perf/data/cursor.h"
#include "perf/data/format.h"

struct perf_event {
	struct perf_event_attr attr; /* zero beyond what the file had */
	char *name; /* NULL if the file has none; a pipe gives it some records after the event */
};

struct perf_header {
	VEC(struct perf_event *) events;
	struct perf_event_id *ids;
	struct {
		void *data;
		size_t size;
	} features[PERF_FEATURE_BITS];
};

/* The event that the kernel knew as `id`, or NULL. */
struct perf_event *perf_header_event(const struct perf_header *header, uint64_t id);
/* A feature's bytes; none if the file lacks it. */
struct cursor perf_header_feature(const struct perf_header *header, enum perf_feature feature);
/* A feature that is one string, or NULL. */
const char *perf_header_text(const struct perf_header *header, enum perf_feature feature);

/* The build id that perf listed for a mapped file; no bytes without one. */
struct cursor perf_header_build_id(const struct perf_header *header, const char *path);

/* For the reader. These return false for what is malformed or beyond all reason. */
bool perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids);
bool perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes);
/* Takes in the records by which a pipe tells these things, and ignores all others. */
bool perf_header_update(struct perf_header *header, uint32_t type, struct cursor body);
void perf_header_free(struct perf_header *header);
