#include "spe/report/dump.h"

#include <inttypes.h>

#define BYTES_SHOWN 10 /* the longest packet that is not padding */

static const char *const dropped_as[] = {
	[SPE_SPAN_CUT] = "cut",
	[SPE_SPAN_DAMAGE] = "damaged",
};

struct line {
	uint64_t offset;
	uint32_t cpu;
	size_t size;
	const char *dropped;
	char bytes[3 * BYTES_SHOWN], text[SPE_TEXT_SIZE];
};

static void spell_bytes(const uint8_t *bytes, size_t size, char *to)
{
	for (size_t i = 0; i < MIN(size, BYTES_SHOWN); i++) {
		if (i)
			*to++ = ' ';
		*to++ = "0123456789abcdef"[bytes[i] >> 4];
		*to++ = "0123456789abcdef"[bytes[i] & 0xf];
	}
	*to = '\0';
}

/* All its text is ours and plain, so nothing needs escaping. */
static void write_json(FILE *out, const struct line *line)
{
	fprintf(out,
		"{\"offset\": %" PRIu64 ", \"size\": %zu, \"bytes\": \"%s\", \"packet\": \"%s\"",
		line->offset, line->size, line->bytes, line->text);
	if (line->cpu != PERF_UNKNOWN)
		fprintf(out, ", \"cpu\": %u", line->cpu);
	if (line->dropped)
		fprintf(out, ", \"dropped\": \"%s\"", line->dropped);
	fputs("}\n", out);
}

static void write_heading(FILE *out, const struct spe_recording *recording,
			  const struct spe_span *span)
{
	const struct perf_auxtrace *chunk = &recording->chunk;
	bool by_cpu = chunk->cpu != PERF_UNKNOWN;

	if (!recording->raw && span->position == chunk->offset)
		fprintf(out, "# %s %u: %" PRIu64 " bytes\n", by_cpu ? "CPU" : "thread",
			by_cpu ? chunk->cpu : chunk->tid, chunk->size);
	if (dropped_as[span->kind])
		fprintf(out, "# %s: the next %zu bytes make no record\n", dropped_as[span->kind],
			span->size);
}

void spe_packets_write(const struct output *output, const struct spe_recording *recording,
		       const struct spe_span *span)
{
	FILE *out = output->file.stream;
	struct line line = { .cpu = recording->chunk.cpu, .dropped = dropped_as[span->kind] };

	if (output->format == FORMAT_TEXT)
		write_heading(out, recording, span);
	for (size_t at = 0; at < span->size; at += line.size) {
		struct spe_packet packet =
			spe_packet_read(span->bytes + at, span->size - at, span->position + at);

		line.offset = spe_file_offset(recording, span->position + at);
		line.size = packet.size;
		spell_bytes(span->bytes + at, packet.size, line.bytes);
		spe_packet_describe(&packet, line.text);
		if (output->format == FORMAT_JSON)
			write_json(out, &line);
		else
			fprintf(out, "%08" PRIx64 "  %-29s  %s\n", line.offset, line.bytes,
				line.text);
	}
}
