/*
 * Packets into records.
 *
 * The format has no marker to search for. After damage the decoder therefore tries each byte in
 * turn, and trusts the first from which a whole and consistent record can be read.
 */
#pragma once

#include "perf/data/cursor.h"
#include "spe/packet.h"

enum spe_field {
	SPE_HAS_PC = 1 << 0,
	SPE_HAS_EVENTS = 1 << 1,
	SPE_HAS_OPERATION = 1 << 2,
	SPE_HAS_LATENCY = 1 << 3,
	SPE_HAS_ADDRESS = 1 << 4,
	SPE_HAS_SOURCE = 1 << 5,
	SPE_HAS_CONTEXT = 1 << 6,
	SPE_HAS_TIME = 1 << 7,
};

/* As the hardware's filter sees an operation: an atomic one may be both load and store. */
enum spe_type {
	SPE_BRANCH = 1 << 0,
	SPE_LOAD = 1 << 1,
	SPE_STORE = 1 << 2,
};

enum spe_mode {
	SPE_USER = 1 << 0,
	SPE_KERNEL = 1 << 1,
};

/* One sampled operation. What `fields` does not list is zero. */
struct spe_record {
	uint64_t pc, address; /* virtual, and without tags */
	uint64_t events, ticks;
	uint32_t context;
	uint16_t latency, source;
	uint8_t fields, types, mode;
};

enum spe_span_kind {
	SPE_SPAN_RECORD,
	SPE_SPAN_PADDING,
	SPE_SPAN_CUT, /* a record without its beginning or its end */
	SPE_SPAN_DAMAGE,
};

struct spe_span {
	enum spe_span_kind kind;
	const uint8_t *bytes;
	size_t size;
	uint64_t position; /* in the stream */
	struct spe_record record;
};

/* Starts out zeroed. */
struct spe_decoder {
	uint64_t records, cut_records, damaged_places, skipped_bytes;
	uint64_t position;
	bool lost; /* since some damage, no record has been found */
	uint8_t first_header; /* how the last record began */
};

/* A stretch of trace begins: no record reaches into it from the one before. */
void spe_decoder_start(struct spe_decoder *decoder, uint64_t position);

/*
 * Takes the next span from `bytes`. Returns false if none is left, or if it has to see more first.
 * It never waits if `last` says that the stretch ends here, or with SPE_LONGEST_RECORD bytes left.
 */
#define SPE_LONGEST_RECORD 4096
bool spe_decoder_next(struct spe_decoder *decoder, struct cursor *bytes, bool last,
		      struct spe_span *span);
/*
 * The same, but quicker, for as long as there are only whole records and padding. Returns how many
 * records it took, at most `max`.
 */
size_t spe_decoder_skim(struct spe_decoder *decoder, struct cursor *bytes,
			struct spe_record *records, size_t max);
