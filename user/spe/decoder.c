#include "spe/decoder.h"

#define PC_HEADER 0xb0
#define TOP_BYTE (~SPE_ADDRESS_BITS)
#define ESSENTIALS (SPE_HAS_PC | SPE_HAS_EVENTS | SPE_HAS_OPERATION)

enum verdict {
	CLOSED,
	OPEN, /* the bytes ran out */
	BROKEN,
};

static void set_pc(struct spe_record *record, uint64_t payload)
{
	unsigned int level = spe_exception_level(payload);
	bool kernel_half = payload >> 63 && (level == 1 || level == 2);

	record->pc = (payload & SPE_ADDRESS_BITS) | (kernel_half ? TOP_BYTE : 0);
	record->mode = level ? SPE_KERNEL : SPE_USER;
}

static uint64_t untagged(uint64_t address)
{
	return (address >> 52 & 0xf) == 0xf ? address | TOP_BYTE : address & SPE_ADDRESS_BITS;
}

static uint8_t types_of(unsigned int class, uint64_t operation)
{
	if (class != SPE_CLASS_MEMORY)
		return class == SPE_CLASS_BRANCH ? SPE_BRANCH : 0;
	if (operation & 1)
		return SPE_STORE;
	return spe_is_extended_access(operation) && operation & 4 ? SPE_LOAD | SPE_STORE : SPE_LOAD;
}

/* Returns the field that it filled, if any. */
static inline __attribute__((always_inline)) unsigned int take_in(struct spe_record *record,
								  struct spe_packet packet)
{
	switch (packet.kind) {
	case SPE_PACKET_ADDRESS:
		if (packet.index == SPE_ADDRESS_PC) {
			set_pc(record, packet.payload);
			return SPE_HAS_PC;
		}
		if (packet.index != SPE_ADDRESS_DATA)
			return 0;
		record->address = untagged(packet.payload);
		return SPE_HAS_ADDRESS;
	case SPE_PACKET_COUNTER:
		if (packet.index != SPE_COUNTER_TOTAL)
			return 0;
		record->latency = packet.payload;
		return SPE_HAS_LATENCY;
	case SPE_PACKET_EVENTS:
		record->events = packet.payload;
		return SPE_HAS_EVENTS;
	case SPE_PACKET_OPERATION:
		record->types = types_of(packet.index, packet.payload);
		return SPE_HAS_OPERATION;
	case SPE_PACKET_SOURCE:
		record->source = packet.payload;
		return SPE_HAS_SOURCE;
	case SPE_PACKET_CONTEXT:
		record->context = packet.payload;
		return SPE_HAS_CONTEXT;
	case SPE_PACKET_TIMESTAMP:
		record->ticks = packet.payload;
		return SPE_HAS_TIME;
	default:
		return 0;
	}
}

static inline __attribute__((always_inline)) enum verdict
read_record(const uint8_t *at, size_t left, uint64_t position, struct spe_record *restrict record,
	    size_t *size)
{
	size_t limit = MIN(left, SPE_LONGEST_RECORD), used = 0;
	unsigned int fields = 0;

	*record = (struct spe_record){};
	while (used < limit) {
		struct spe_packet packet =
			spe_packet_read(at + used, limit - used, position + used);
		unsigned int field = take_in(record, packet);

		/* A field that comes twice means that two records have run together. */
		if (packet.kind == SPE_PACKET_BAD || (fields & field & ~SPE_HAS_CONTEXT))
			return BROKEN;
		fields |= field;
		used += packet.size;
		if (packet.kind == SPE_PACKET_TIMESTAMP || packet.kind == SPE_PACKET_END) {
			record->fields = fields;
			*size = used;
			return CLOSED;
		}
	}
	return limit == SPE_LONGEST_RECORD ? BROKEN : OPEN;
}

/* How many bytes to skip: to a record, which ends being lost, or as far as can be judged yet. */
static size_t find_record(struct spe_decoder *decoder, const struct cursor *bytes, size_t from,
			  bool last)
{
	const uint8_t *end = bytes->at + bytes->left, *at = bytes->at + from;

	for (; (at = memchr(at, decoder->first_header ?: PC_HEADER, end - at)); at++) {
		size_t skipped = at - bytes->at, size;
		struct spe_record record;
		enum verdict verdict =
			read_record(at, end - at, decoder->position + skipped, &record, &size);

		if (verdict == OPEN && !last)
			return skipped;
		if (verdict == CLOSED && (record.fields & ESSENTIALS) == ESSENTIALS &&
		    record.pc % 4 == 0) {
			decoder->lost = false;
			return skipped;
		}
	}
	return bytes->left;
}

static void skip_damage(struct spe_decoder *decoder, const struct cursor *bytes, size_t from,
			bool last, struct spe_span *span)
{
	span->kind = SPE_SPAN_DAMAGE;
	span->size = find_record(decoder, bytes, from, last);
	decoder->skipped_bytes += span->size;
}

/* Leaves the span empty if it has to see more. */
static void read_span(struct spe_decoder *decoder, const struct cursor *bytes, bool last,
		      struct spe_span *span)
{
	struct spe_packet first = spe_packet_read(bytes->at, bytes->left, decoder->position);
	enum verdict verdict;

	if (first.kind == SPE_PACKET_PADDING) {
		span->kind = SPE_SPAN_PADDING;
		span->size = first.size;
		return;
	}
	verdict =
		read_record(bytes->at, bytes->left, decoder->position, &span->record, &span->size);
	if (verdict == CLOSED && span->record.fields & SPE_HAS_PC) {
		span->kind = SPE_SPAN_RECORD;
		decoder->records++;
		if ((span->record.fields & ESSENTIALS) == ESSENTIALS)
			decoder->first_header = *bytes->at;
	} else if (verdict == BROKEN) {
		decoder->damaged_places++;
		decoder->lost = true;
		skip_damage(decoder, bytes, 1, last, span);
	} else if (verdict == CLOSED || last) {
		span->kind = SPE_SPAN_CUT;
		span->size = verdict == CLOSED ? span->size : bytes->left;
		decoder->cut_records++;
	}
}

void spe_decoder_start(struct spe_decoder *decoder, uint64_t position)
{
	decoder->position = position;
	decoder->lost = false;
}

bool spe_decoder_next(struct spe_decoder *decoder, struct cursor *bytes, bool last,
		      struct spe_span *span)
{
	span->size = 0;
	if (!bytes->left)
		return false;
	if (decoder->lost)
		skip_damage(decoder, bytes, 0, last, span);
	if (!decoder->lost && !span->size)
		read_span(decoder, bytes, last, span);
	span->position = decoder->position;
	span->bytes = take_bytes(bytes, span->size);
	decoder->position += span->size;
	return span->size;
}

size_t spe_decoder_skim(struct spe_decoder *decoder, struct cursor *bytes,
			struct spe_record *records, size_t max)
{
	const struct cursor all = *bytes;
	const uint64_t position = decoder->position;
	size_t count = 0, used = 0, size;

	/* Far from the end, no packet can be cut. */
	for (; !decoder->lost && count < max && all.left - used >= SPE_LONGEST_RECORD;
	     used += size) {
		const uint8_t *at = all.at + used;
		struct spe_record *record = &records[count];

		if (!*at) {
			size = spe_packet_padding(at, all.left - used).size;
			continue;
		}
		if (*at != decoder->first_header ||
		    read_record(at, SPE_LONGEST_RECORD, position + used, record, &size) != CLOSED ||
		    !(record->fields & SPE_HAS_PC))
			break;
		count++;
	}
	take_bytes(bytes, used);
	decoder->position += used;
	decoder->records += count;
	return count;
}
