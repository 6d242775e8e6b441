/* One record of a recording or of a kernel's ring, taken apart. */
#pragma once

#include "perf/data/header.h"

#define PERF_UNKNOWN UINT32_MAX /* a pid, tid or CPU that the record does not give */

/* From a sample's own fields, or any other kernel record's sample_id trailer. Else 0 or unknown. */
struct perf_origin {
	uint64_t time, id, stream_id;
	uint32_t pid, tid, cpu;
};

struct perf_mmap {
	uint32_t pid, tid; /* pid is PERF_UNKNOWN for the kernel and its modules */
	uint64_t start, length, offset;
	const char *path;
	bool executable;
	uint8_t build_id_size;
	uint8_t build_id[PERF_BUILD_ID_SIZE];
};

/* Its pointers last as long as the bytes that it was made from. */
struct perf_record {
	uint32_t type; /* PERF_RECORD_* or PERF_TOOL_* */
	uint16_t misc;
	uint64_t offset; /* in the file; for a compressed record, that of the piece that ends it */
	struct cursor body; /* between the header and the trailer */
	/* NULL in perf's own types. Records that perf made up have no id, and get the first. */
	const struct perf_event *event;
	struct perf_origin origin;
	union {
		struct {
			uint64_t ip, addr, period;
		} sample;
		struct {
			uint64_t time, id, stream_id;
		} throttle; /* and UNTHROTTLE */
		struct {
			uint64_t id, count;
		} lost; /* and LOST_SAMPLES */
		struct {
			uint32_t pid, tid;
			const char *name;
		} comm;
		struct {
			uint32_t pid, ppid, tid, ptid;
			uint64_t time;
		} task; /* FORK and EXIT */
		struct {
			uint32_t pid, tid;
		} other; /* SWITCH_CPU_WIDE: the next task, or the previous one */
		struct {
			uint64_t offset, size, flags;
		} aux;
		struct perf_mmap mmap; /* and MMAP2 */
		struct perf_auxtrace auxtrace;
		struct perf_time_conv time_conv;
	};
};

/* `bytes` has as many as its header says. False if they are too few for the record's type. */
bool perf_record_parse(const struct perf_header *header, const void *bytes,
		       struct perf_record *record);

/* Ticks of the hardware's counter as perf's nanoseconds. */
static inline uint64_t perf_time_from_ticks(const struct perf_time_conv *conv, uint64_t ticks)
{
	if (conv->cap_short)
		ticks = conv->cycles + ((ticks - conv->cycles) & conv->mask);
	return conv->zero + (uint64_t)((unsigned __int128)ticks * conv->mult >> conv->shift);
}
