/* Reads and decodes a recording on a thread of its own, while the caller works on the records. */
#pragma once

#include "spe/recording.h"

#define SPE_LOT_RECORDS 1024

/* Records that follow one another in one chunk. */
struct spe_lot {
	uint32_t cpu, tid; /* the chunk's */
	bool has_source_names;
	size_t count;
	struct spe_record records[SPE_LOT_RECORDS];
};

/*
 * As spe_recording_decode(), and take() runs on the calling thread. Until this returns, that may
 * use only those members of the recording that the first pass has set.
 */
int spe_relay(struct spe_recording *recording, struct spe_progress progress,
	      int (*take)(void *context, const struct spe_lot *lot), void *context);
