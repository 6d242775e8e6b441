/* Writes perf.data in its file form. A failed write is left in the stream's error flag. */
#pragma once

#include <stdio.h>

#include "perf/data/record.h"

/* What every event of a written file puts into its sample_id trailers. */
#define PERF_WRITER_SAMPLE_TYPE \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

typedef VEC(uint64_t) perf_ids;

struct perf_written_event {
	const struct perf_event_attr *attr;
	const perf_ids *ids;
	const char *name;
	const char *pmu;
};

struct perf_machine {
	const char *hostname, *release, *arch;
	const char *cpuid; /* may be NULL */
	uint32_t cpus, cpus_online;
};

struct perf_writer {
	FILE *out; /* seekable */
	uint64_t offset;
	struct perf_file_header header;
	VEC(struct perf_written_event) events; /* what they point to must outlive the writer */
	VEC(uint64_t) traces; /* where each AUXTRACE record is */
};

/* `out` and `events` must be set, and the rest zero. */
void perf_writer_begin(struct perf_writer *writer);
/* Adds the features and completes the header. False, with errno, if that failed. */
bool perf_writer_finish(struct perf_writer *writer, const struct perf_machine *machine);
void perf_writer_free(struct perf_writer *writer);

/* Whole records, as the kernel wrote them. */
void perf_write_bytes(struct perf_writer *writer, const void *bytes, size_t size);

/* A record to make up: fixed fields, then perhaps text. The kernel's types get a trailer. */
struct perf_made_record {
	uint32_t type;
	uint16_t misc;
	const void *fields;
	size_t size; /* a multiple of 8 */
	const char *text;
	struct perf_origin origin;
};

void perf_write_record(struct perf_writer *writer, const struct perf_made_record *record);
/* The trace comes in two parts, as it may wrap around its buffer. They set the chunk's size. */
void perf_write_trace(struct perf_writer *writer, struct perf_auxtrace chunk, struct cursor first,
		      struct cursor second);
