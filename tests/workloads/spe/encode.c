/* Records as the kernel writes them, and packets as the hardware does. */
#include <linux/perf_event.h>
#include <string.h>
#include <sys/param.h>

#include "world.h"

#define ADDRESS_BITS ((UINT64_C(1) << 56) - 1)
#define NON_SECURE (UINT64_C(1) << 63)
#define ADDRESS_TAG (UINT64_C(4) << 56)
#define RECORD_ALIGNMENT 64

void sideband_add(struct sideband *record, const void *bytes, size_t size)
{
	memcpy(record->body + record->size, bytes, size);
	record->size += size;
}

void sideband_add_text(struct sideband *record, const char *text)
{
	sideband_add(record, text, strlen(text) + 1);
	record->size = roundup(record->size, 8);
}

size_t sideband_encode(const struct sideband *record, uint64_t sample_type, uint64_t id,
		       uint8_t *to)
{
	const uint64_t trailer[][2] = {
		{ PERF_SAMPLE_TID, record->pid | (uint64_t)record->tid << 32 },
		{ PERF_SAMPLE_TIME, record->time },
		{ PERF_SAMPLE_ID, id },
		{ PERF_SAMPLE_STREAM_ID, id },
		{ PERF_SAMPLE_CPU, record->cpu },
		{ PERF_SAMPLE_IDENTIFIER, id },
	};
	struct perf_event_header head = { record->type, record->misc, 0 };
	uint8_t *at = mempcpy(to + sizeof(head), record->body, record->size);

	for (size_t i = 0; i < sizeof(trailer) / sizeof(*trailer); i++)
		if (sample_type & trailer[i][0])
			at = mempcpy(at, &trailer[i][1], 8);
	head.size = at - to;
	memcpy(to, &head, sizeof(head));
	return head.size;
}

static uint8_t *packet(uint8_t *at, uint8_t header, uint64_t payload)
{
	*at = header;
	return mempcpy(at + 1, &payload, 1U << (header >> 4 & 3));
}

static uint8_t *long_packet(uint8_t *at, unsigned int index, uint8_t header, uint64_t payload)
{
	*at = 0x20 | index >> 3;
	return packet(at + 1, header | (index & 7), payload);
}

static uint64_t code_address(const struct operation *operation, uint64_t address)
{
	return (address & ADDRESS_BITS) | NON_SECURE | (uint64_t)(operation->file == KERNEL) << 62;
}

static uint8_t *add_oddities(uint8_t *at, const struct operation *operation, uint64_t position)
{
	size_t gap = 8 - position % 8;

	if (gap >= 2) {
		memset(at, 0xee, gap);
		at[0] = 0x22;
		at[1] = 0x00;
		at += gap;
	}
	at = packet(at, 0xb4, code_address(operation, operation->pc - 64));
	*at++ = 0x00;
	at = long_packet(at, 17, 0x98, 999);
	return long_packet(at, 26, 0xb0, 0x1234);
}

size_t operation_encode(const struct operation *operation, struct packing packing,
			uint64_t position, uint8_t *to, size_t *unpadded)
{
	bool odd = packing.exotic && operation->ticks % 2;
	uint8_t *at = packet(to, 0xb0, code_address(operation, operation->pc));
	size_t size;

	if (packing.context)
		at = packet(at, odd ? 0x64 : 0x65, operation->task.tid);
	at = packet(at, operation->class, operation->subclass);
	if (odd) {
		at = add_oddities(at, operation, position + (at - to));
		at = packet(at, operation->events >> 8 ? 0x72 : 0x42, operation->events);
		at = long_packet(at, 0, 0x98, operation->latency);
	} else {
		at = packet(at, packing.exotic ? 0x62 : 0x52, operation->events);
		at = packet(at, 0x99, operation->latency / 3);
		at = packet(at, 0x98, operation->latency);
	}
	if (operation->class == ACCESS) {
		at = packet(at, 0xb2, operation->address | (odd ? ADDRESS_TAG : 0));
		at = packet(at, 0x9a, 1);
	}
	if (odd && operation->class == ACCESS)
		at = packet(at, 0xb3, NON_SECURE | (operation->address & 0xffffffff));
	if (operation->class == BRANCH)
		at = packet(at, 0xb1, code_address(operation, operation->address));
	if (operation->source >= 0)
		at = packet(at, odd ? 0x53 : 0x43, operation->source);
	if (packing.timestamp)
		at = packet(at, 0x71, operation->ticks);
	else
		*at++ = 0x01;
	*unpadded = at - to;
	size = packing.exotic ? *unpadded : roundup(*unpadded, RECORD_ALIGNMENT);
	memset(at, 0, size - *unpadded);
	return size;
}
