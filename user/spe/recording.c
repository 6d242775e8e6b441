#include "spe/recording.h"

#include "base/cleanup.h"
#include "spe/sources.h"

#define INFO_VERSION_1_WORDS 2
#define INFO_VERSION_2_WORDS 4
#define MAX_CPUS 8192

static void read_cpu_midrs(struct spe_recording *recording, struct cursor words, uint64_t cpus)
{
	for (; cpus && !words.overrun; cpus--) {
		uint64_t cpu, count, midr;

		take_u64(&words); /* a magic number */
		cpu = take_u64(&words);
		count = take_u64(&words);
		midr = take_u64(&words);
		if (!count || count > words.left || cpu >= MAX_CPUS)
			return;
		take_bytes(&words, (count - 1) * sizeof(uint64_t));
		while (recording->cpu_midrs.len <= cpu)
			vec_push(&recording->cpu_midrs, 0);
		recording->cpu_midrs.at[cpu] = midr;
	}
}

static void read_info(struct spe_recording *recording, struct cursor words)
{
	uint64_t type;

	if ((uint32_t)take_u64(&words) != PERF_AUXTRACE_ARM_SPE)
		return;
	if (words.left > INFO_VERSION_1_WORDS * sizeof(uint64_t)) {
		uint64_t header_words, cpus;

		take_u64(&words); /* the version */
		header_words = take_u64(&words);
		type = take_u64(&words);
		cpus = take_u64(&words);
		take_bytes(&words, (header_words - INFO_VERSION_2_WORDS) * sizeof(uint64_t));
		read_cpu_midrs(recording, words, cpus);
	} else {
		type = take_u64(&words);
	}
	vec_each(event, &recording->reader.header.events)
		if ((*event)->attr.type == type && !recording->event)
			recording->event = *event;
}

static void show_progress(const struct spe_recording *recording, const struct spe_visitor *visitor)
{
	if (visitor->progress.show)
		visitor->progress.show(visitor->progress.context, recording->reader.input.offset,
				       recording->reader.input.size);
}

static int survey(struct spe_recording *recording, const struct spe_visitor *visitor)
{
	struct perf_record record;
	int result, err = 0;

	while (!err && (result = perf_reader_next(&recording->reader, &record)) > 0) {
		if (record.type == PERF_TOOL_AUXTRACE_INFO)
			read_info(recording, record.body);
		if (record.type == PERF_TOOL_TIME_CONV)
			recording->time_conv = record.time_conv;
		spe_flaws_count(&recording->flaws, &record);
		spe_partial_ends_note(&recording->partial_ends, &record);
		if (visitor->sideband)
			err = visitor->sideband(visitor->context, &record);
	}
	recording->damage = MIN(result, 0);
	spe_partial_ends_sort(&recording->partial_ends);
	return err;
}

static int open_raw(struct spe_recording *recording, const char *path)
{
	struct input *input = &recording->reader.input;
	struct cursor start;
	int err = input_open(input, path) ?: input_peek(input, strlen(PERF_FILE_MAGIC), &start);

	if (!err && start.left >= strlen(PERF_FILE_MAGIC) &&
	    !memcmp(start.at, PERF_FILE_MAGIC, strlen(PERF_FILE_MAGIC)))
		return log_error(-EINVAL, "%s is a perf.data file; leave out --raw", input->name);
	return err;
}

int spe_recording_open(struct spe_recording *recording, const char *path, bool raw,
		       const struct spe_visitor *visitor)
{
	struct perf_reader *reader = &recording->reader;
	int err;

	*recording = (struct spe_recording){ .raw = raw };
	if (raw)
		return open_raw(recording, path);
	err = perf_reader_open(reader, path, PERF_READ_AGAIN) ?: survey(recording, visitor);
	if (err)
		return err;
	if (!recording->event && recording->damage)
		return recording->damage;
	if (!recording->event)
		return log_error(-EINVAL,
				 "%s holds no Arm SPE trace; record one with bpfprof spe record",
				 reader->input.name);
	recording->midr =
		strtoull(perf_header_text(&reader->header, PERF_FEATURE_CPUID) ?: "0", NULL, 16);
	return 0;
}

void spe_recording_close(struct spe_recording *recording)
{
	perf_reader_close(&recording->reader);
	vec_free(&recording->cpu_midrs);
	vec_free(&recording->partial_ends);
}

static int visit_spans(struct spe_recording *recording, struct cursor *bytes, bool last,
		       const struct spe_visitor *visitor)
{
	struct spe_span span;

	for (;;) {
		int err = visitor->skim ? visitor->skim(visitor->context, recording, bytes) : 0;

		if (err || !spe_decoder_next(&recording->decoder, bytes, last, &span))
			return err;
		err = visitor->span(visitor->context, recording, &span);
		if (err)
			return err;
		if (span.kind == SPE_SPAN_DAMAGE && recording->decoder.skipped_bytes == span.size)
			recording->first_damage_offset = spe_file_offset(recording, span.position);
	}
}

/*
 * The kernel vouches for nothing in such a stretch's last record, even if it looks whole. Without
 * its last byte, the decoder takes it for cut.
 */
static int visit_partial(struct spe_recording *recording, struct cursor *bytes, size_t size,
			 const struct spe_visitor *visitor)
{
	struct cursor stretch = { .at = take_bytes(bytes, size), .left = size };
	uint64_t end = recording->decoder.position + size;
	int err;

	while (stretch.left && !stretch.at[stretch.left - 1])
		stretch.left--;
	stretch.left -= stretch.left > 0;
	err = visit_spans(recording, &stretch, true, visitor);
	spe_decoder_start(&recording->decoder, end);
	return err;
}

static int visit_window(struct spe_recording *recording, struct cursor *bytes, bool last,
			const struct spe_visitor *visitor)
{
	for (;;) {
		uint64_t position = recording->decoder.position;
		uint64_t end = spe_partial_end_after(&recording->partial_ends, &recording->chunk,
						     position);
		int err;

		if (end == UINT64_MAX || end - position > bytes->left)
			break;
		err = visit_partial(recording, bytes, end - position, visitor);
		if (err)
			return err;
	}
	return visit_spans(recording, bytes, last, visitor);
}

/* Like perf_reader_trace(). */
static int next_window(struct spe_recording *recording, size_t used, struct cursor *bytes)
{
	struct input *input = &recording->reader.input;

	if (!recording->raw)
		return perf_reader_trace(&recording->reader, used, bytes);
	return input_skip(input, used)			      ?:
		       input_peek(input, INPUT_WINDOW, bytes) ?:
								bytes->left < INPUT_WINDOW;
}

static int decode_chunk(struct spe_recording *recording, const struct spe_visitor *visitor)
{
	uint32_t cpu = recording->chunk.cpu;
	uint64_t midr = cpu < recording->cpu_midrs.len ? recording->cpu_midrs.at[cpu] : 0;
	size_t used = 0;
	int last = 0;

	midr = midr ?: recording->midr ?: recording->cpu_midrs.len ? *recording->cpu_midrs.at : 0;
	recording->has_source_names = spe_core_has_source_names(midr);
	spe_decoder_start(&recording->decoder, recording->chunk.offset);
	while (!last) {
		struct cursor bytes = {};
		int err;

		last = next_window(recording, used, &bytes);
		used = bytes.left;
		err = last < 0 ? last : visit_window(recording, &bytes, last, visitor);
		if (err)
			return err;
		used -= bytes.left;
		show_progress(recording, visitor);
	}
	return 0;
}

int spe_recording_decode(struct spe_recording *recording, const struct spe_visitor *visitor)
{
	struct perf_record record;
	int err = 0, result = 0;

	if (recording->raw) {
		recording->chunk.cpu = recording->chunk.tid = PERF_UNKNOWN;
		return decode_chunk(recording, visitor);
	}
	perf_reader_rewind(&recording->reader);
	while (!err && (result = perf_reader_next_trace(&recording->reader, &record)) > 0) {
		recording->chunk = record.auxtrace;
		recording->chunk_file_offset =
			record.offset + sizeof(struct perf_event_header) + record.body.left;
		err = decode_chunk(recording, visitor);
	}
	recording->damage = recording->damage ?: MIN(result, 0);
	return err;
}
