/*
 * The SPE trace in a perf.data file or a bare buffer.
 *
 * Trace reaches the file long after the mappings and switches of its time, and each CPU's at its
 * own pace. So the file is read twice: once for all that surrounds the trace, which it skips, and
 * once for the trace. Nothing needs sorting by time, and no trace is held in memory.
 */
#pragma once

#include "perf/data/reader.h"
#include "spe/decoder.h"
#include "spe/stretches.h"

#define PERF_AUXTRACE_ARM_SPE 4

struct spe_recording {
	struct perf_reader reader; /* of a bare buffer only the input is used */
	bool raw;
	int damage; /* an error, already told, that ended the reading early */
	const struct perf_event *event; /* NULL for a bare buffer */
	struct perf_time_conv time_conv;
	uint64_t midr;
	VEC(uint64_t) cpu_midrs; /* newer files have one for each CPU */
	struct spe_flaws flaws;
	spe_partial_ends partial_ends;

	/* During spe_recording_decode(). */
	struct spe_decoder decoder;
	struct perf_auxtrace chunk;
	uint64_t chunk_file_offset; /* of its first byte of trace */
	bool has_source_names; /* for the chunk's core */
	uint64_t first_damage_offset;
};

struct spe_progress {
	void (*show)(void *context, uint64_t done, uint64_t total); /* may be NULL */
	void *context;
};

/* Each pass needs only its own function, and the first can do without. An error that one returns
 * ends the reading. */
struct spe_visitor {
	int (*sideband)(void *context, const struct perf_record *record);
	int (*span)(void *context, const struct spe_recording *recording,
		    const struct spe_span *span);
	void *context;
	struct spe_progress progress;
	/* May be NULL. Before each span, it may take what it likes with spe_decoder_skim(). */
	int (*skim)(void *context, struct spe_recording *recording, struct cursor *bytes);
};

/* The first pass. Close it after a failure too. */
int spe_recording_open(struct spe_recording *recording, const char *path, bool raw,
		       const struct spe_visitor *visitor);
int spe_recording_decode(struct spe_recording *recording, const struct spe_visitor *visitor);
void spe_recording_close(struct spe_recording *recording);

static inline uint64_t spe_file_offset(const struct spe_recording *recording, uint64_t position)
{
	return recording->chunk_file_offset + (position - recording->chunk.offset);
}
