/* The packets in which Arm's Statistical Profiling Extension describes an operation. */
#pragma once

#include <endian.h>

#include "base/util.h"

enum spe_packet_kind {
	SPE_PACKET_BAD, /* one byte that starts no packet */
	SPE_PACKET_CUT, /* the start of one whose end is not there */
	SPE_PACKET_PADDING,
	SPE_PACKET_END,
	SPE_PACKET_TIMESTAMP,
	SPE_PACKET_EVENTS,
	SPE_PACKET_SOURCE,
	SPE_PACKET_CONTEXT,
	SPE_PACKET_OPERATION,
	SPE_PACKET_COUNTER,
	SPE_PACKET_ADDRESS,
};

/* The `index` of an address, of a counter, and of an operation. */
enum {
	SPE_ADDRESS_PC,
	SPE_ADDRESS_TARGET,
	SPE_ADDRESS_DATA,
	SPE_ADDRESS_PHYSICAL,
	SPE_ADDRESS_PREVIOUS_TARGET,
};
enum {
	SPE_COUNTER_TOTAL,
	SPE_COUNTER_ISSUE,
	SPE_COUNTER_TRANSLATION,
};
enum {
	SPE_CLASS_OTHER,
	SPE_CLASS_MEMORY,
	SPE_CLASS_BRANCH,
};

#define SPE_ADDRESS_BITS ((UINT64_C(1) << 56) - 1)
#define SPE_TEXT_SIZE 512

struct spe_packet {
	enum spe_packet_kind kind;
	unsigned int index;
	size_t size;
	uint64_t payload;
};

static inline unsigned int spe_exception_level(uint64_t code_address)
{
	return code_address >> 61 & 3;
}

/* Whether a memory operation is of the subclass that has atomic and exclusive accesses. */
static inline bool spe_is_extended_access(uint64_t operation)
{
	return (operation & 0xe2) == 0x02;
}

/* A packet that has a payload. Inlined with a constant `bytes`, this is one load. */
static inline struct spe_packet spe_packet_with(enum spe_packet_kind kind, unsigned int index,
						const uint8_t *at, size_t left, size_t bytes)
{
	uint64_t payload = 0;

	if (left <= bytes)
		return (struct spe_packet){ .kind = SPE_PACKET_CUT, .size = left };
	memcpy(&payload, at + 1, bytes);
	return (struct spe_packet){ kind, index, 1 + bytes, le64toh(payload) };
}

static inline struct spe_packet spe_packet_padding(const uint8_t *at, size_t left)
{
	size_t size = 1;
	uint64_t word;

	for (; size + sizeof(word) <= left; size += sizeof(word)) {
		memcpy(&word, at + size, sizeof(word));
		if (word)
			return (struct spe_packet){ SPE_PACKET_PADDING,
						    .size = size +
							    __builtin_ctzll(le64toh(word)) / 8 };
	}
	while (size < left && !at[size])
		size++;
	return (struct spe_packet){ .kind = SPE_PACKET_PADDING, .size = size };
}

/* The rare kinds: two-byte headers, and payloads wider than hardware writes today. */
struct spe_packet spe_packet_read_rare(const uint8_t *at, size_t left, uint64_t position);

/* `left` is at least 1. `position` is that of `at` in its stream, which alignment refers to. */
static inline __attribute__((always_inline)) struct spe_packet
spe_packet_read(const uint8_t *at, size_t left, uint64_t position)
{
	switch (*at) {
	case 0x00:
		return spe_packet_padding(at, left);
	case 0x01:
		return (struct spe_packet){ .kind = SPE_PACKET_END, .size = 1 };
	case 0x71:
		return spe_packet_with(SPE_PACKET_TIMESTAMP, 0, at, left, 8);
	case 0x52:
		return spe_packet_with(SPE_PACKET_EVENTS, 0, at, left, 2);
	case 0x62:
		return spe_packet_with(SPE_PACKET_EVENTS, 0, at, left, 4);
	case 0x43:
		return spe_packet_with(SPE_PACKET_SOURCE, 0, at, left, 1);
	case 0x64 ... 0x67:
		return spe_packet_with(SPE_PACKET_CONTEXT, *at & 3, at, left, 4);
	case 0x48 ... 0x4b:
		return spe_packet_with(SPE_PACKET_OPERATION, *at & 3, at, left, 1);
	case 0x98 ... 0x9f:
		return spe_packet_with(SPE_PACKET_COUNTER, *at & 7, at, left, 2);
	case 0xb0 ... 0xb7:
		return spe_packet_with(SPE_PACKET_ADDRESS, *at & 7, at, left, 8);
	default:
		return spe_packet_read_rare(at, left, position);
	}
}

/* In the terms of `perf report -D`. */
void spe_packet_describe(const struct spe_packet *packet, char text[static SPE_TEXT_SIZE]);
