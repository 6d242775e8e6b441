/*
 * Reads perf.data, as a file or in its pipe form, one record at a time and in bounded memory.
 *
 * Records come in the file's order, which is that of time only within one CPU's buffer. Compressed
 * ones come unpacked. Damage is told once, with its offset, after all that stands before it.
 */
#pragma once

#include "perf/data/input.h"
#include "perf/data/record.h"

struct perf_reader {
	struct perf_header header; /* a pipe's fills as its first records are read */
	struct input input;
	uint64_t damage_offset; /* once -EBADMSG has been returned */

	/* The rest is private. */
	struct unpacker *unpacker;
	uint64_t data_start, data_end, record_offset, header_read_to;
	uint64_t unread; /* bytes between the input's position and the next record */
	uint64_t trace_left;
	const char *late_damage; /* outside the records, and told after them */
	int error;
	bool told;
};

enum perf_passes {
	PERF_READ_ONCE,
	PERF_READ_AGAIN, /* allows perf_reader_rewind(), for which a pipe goes to a scratch file */
};

/* "-" is stdin. Close it after a failure too. */
int perf_reader_open(struct perf_reader *reader, const char *path, enum perf_passes passes);
/* Takes a zeroed one too. */
void perf_reader_close(struct perf_reader *reader);

/* 1 and a record, valid until the next call here; 0 at the end; -EBADMSG for damage; or an error.
 */
int perf_reader_next(struct perf_reader *reader, struct perf_record *record);
/* The same for the next PERF_TOOL_AUXTRACE. After a rewind it is quick to pass over the others. */
int perf_reader_next_trace(struct perf_reader *reader, struct perf_record *record);

/*
 * After a PERF_TOOL_AUXTRACE record: passes over `used` bytes of its trace, and shows the next.
 * Returns 1 if these are the last (in a cut file, the last that there are), else 0 or an error.
 */
int perf_reader_trace(struct perf_reader *reader, size_t used, struct cursor *bytes);

void perf_reader_rewind(struct perf_reader *reader);
