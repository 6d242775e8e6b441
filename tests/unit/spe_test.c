/* Seeded properties of the pure parts of spe, each against a slow and obvious way to the answer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "perf/data/switches.h"
#include "perf/data/tasks.h"
#include "spe/report/cell.h"
#include "spe/request.h"

#define RECORDS 600
#define STREAM_SIZE (RECORDS * 128)

static unsigned int seed = 1;

static unsigned int below(unsigned int limit)
{
	return rand_r(&seed) % limit;
}

struct stream {
	uint8_t bytes[STREAM_SIZE];
	size_t size, starts[RECORDS + 1];
};

static void put(struct stream *stream, uint8_t header, uint64_t payload)
{
	size_t size = 1U << (header >> 4 & 3);

	stream->bytes[stream->size++] = header;
	memcpy(stream->bytes + stream->size, &payload, size);
	stream->size += size;
}

/* Record N has PC 4N, latency N and time N. */
static void make_stream(struct stream *stream, bool shuffled)
{
	memset(stream, 0, sizeof(*stream));
	for (uint64_t n = 0; n < RECORDS; n++) {
		const uint64_t packets[][2] = {
			{ 0xb0, 4 * n },	 { 0x49, 0 }, { 0x52, 0x16 }, { 0x98, n },
			{ 0xb2, rand_r(&seed) },
		};
		size_t first = shuffled ? below(ARRAY_SIZE(packets)) : 0;

		stream->starts[n] = stream->size;
		for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
			const uint64_t *packet = packets[(first + i) % ARRAY_SIZE(packets)];

			put(stream, packet[0], packet[1]);
			stream->size += below(3);
		}
		put(stream, 0x71, n);
		stream->size += below(20);
	}
	stream->starts[RECORDS] = stream->size;
}

struct outcome {
	struct spe_decoder decoder;
	bool whole[RECORDS];
};

/* Shows the decoder at most `step` new bytes at a time, each time in a buffer of just that size. */
static void decode(const struct stream *stream, unsigned int step, struct outcome *outcome)
{
	struct spe_decoder *decoder = &outcome->decoder;

	memset(outcome, 0, sizeof(*outcome));
	for (size_t shown = 0; shown < stream->size;) {
		size_t more = 1 + below(step);
		autofree uint8_t *copy = NULL;
		struct cursor bytes = {};
		struct spe_span span;

		shown = MIN(shown + more, stream->size);
		bytes.left = shown - decoder->position;
		copy = xmemdup(stream->bytes + decoder->position, bytes.left);
		bytes.at = copy;
		while (spe_decoder_next(decoder, &bytes, shown == stream->size, &span)) {
			const struct spe_record *record = &span.record;

			if (span.kind == SPE_SPAN_RECORD && record->ticks < RECORDS &&
			    record->pc == 4 * record->ticks && record->latency == record->ticks)
				outcome->whole[record->ticks] = true;
		}
		assert_true(bytes.left < SPE_LONGEST_RECORD);
	}
	assert_int_equal(decoder->position, stream->size);
}

static void packets_may_come_in_any_order_and_pieces(UNUSED void **state)
{
	static struct stream stream;
	struct outcome outcome;

	make_stream(&stream, true);
	for (unsigned int step = 1; step < STREAM_SIZE; step *= 7) {
		decode(&stream, step, &outcome);
		assert_int_equal(outcome.decoder.records, RECORDS);
		assert_null(memchr(outcome.whole, false, RECORDS));
		assert_int_equal(outcome.decoder.cut_records + outcome.decoder.skipped_bytes, 0);
	}
}

static void damage_reaches_at_most_the_next_record(UNUSED void **state)
{
	static struct stream stream;
	struct outcome at_once, in_pieces;

	for (int round = 0; round < 100; round++) {
		make_stream(&stream, false);
		for (size_t n = 0; n < RECORDS; n += 10)
			for (size_t at = stream.starts[n] + below(30); at < stream.starts[n + 1];
			     at++)
				stream.bytes[at] = below(256);
		decode(&stream, STREAM_SIZE, &at_once);
		decode(&stream, 50, &in_pieces);
		assert_memory_equal(at_once.whole, in_pieces.whole, RECORDS);
		assert_int_equal(at_once.decoder.skipped_bytes, in_pieces.decoder.skipped_bytes);
		assert_true(at_once.decoder.skipped_bytes > 0 &&
			    at_once.decoder.records <= RECORDS);
		for (size_t n = 0; n < RECORDS; n++)
			assert_true(at_once.whole[n] || n % 10 < 2);
	}
}

/* Returns how many of the records were skimmed. */
static size_t decode_into(const struct stream *stream, bool skims, struct spe_decoder *decoder,
			  struct spe_record *records)
{
	struct cursor bytes = { .at = stream->bytes, .left = stream->size };
	size_t count = 0, skimmed = 0;
	struct spe_span span;

	*decoder = (struct spe_decoder){};
	for (;;) {
		size_t more = spe_decoder_skim(decoder, &bytes, records + count, skims * below(9));

		count += more;
		skimmed += more;
		if (!spe_decoder_next(decoder, &bytes, true, &span))
			return skimmed;
		if (span.kind == SPE_SPAN_RECORD)
			records[count++] = span.record;
	}
}

static void skimming_changes_no_record_and_no_count(UNUSED void **state)
{
	static struct spe_record plain[2 * RECORDS], quick[2 * RECORDS];
	static struct stream stream;
	struct spe_decoder slow, fast;

	for (int round = 0; round < 100; round++) {
		make_stream(&stream, round % 2);
		for (int i = 0; i < round; i++)
			stream.bytes[below(stream.size)] = below(256);
		assert_int_equal(decode_into(&stream, false, &slow, plain), 0);
		assert_true(decode_into(&stream, true, &fast, quick) > 0);
		assert_memory_equal(&slow, &fast, offsetof(struct spe_decoder, lost));
		for (size_t n = 0; n < slow.records; n++)
			assert_memory_equal(&plain[n], &quick[n],
					    offsetof(struct spe_record, mode) + 1);
	}
}

static void noise_is_used_up_and_described(UNUSED void **state)
{
	static struct stream stream = { .size = STREAM_SIZE };
	char text[SPE_TEXT_SIZE];
	struct outcome outcome;

	for (size_t i = 0; i < STREAM_SIZE; i++)
		stream.bytes[i] = below(256);
	decode(&stream, 1000, &outcome);
	assert_int_equal(outcome.decoder.records, 0);
	for (size_t i = 0; i < STREAM_SIZE; i++) {
		struct spe_packet packet = spe_packet_read(stream.bytes + i, STREAM_SIZE - i, i);

		spe_packet_describe(&packet, text);
		assert_true(*text && packet.size >= 1 && packet.size <= STREAM_SIZE - i);
	}
}

static char *random_event(void)
{
	static const char *const kinds[] = {
		"llc_miss",	"tlb_miss,load_filter", "branch_miss",
		"store_filter", "event_filter=0x20008", "l1d_miss,inv_event_filter=0x40020"
	};
	static const char *const modes[] = { "", "u", "k" };

	return xasprintf("arm_spe_0/%s,min_latency=%u/%s", kinds[below(ARRAY_SIZE(kinds))],
			 below(3) * 20, modes[below(3)]);
}

static void the_merged_filter_loses_nothing_and_the_label_restores_all(UNUSED void **state)
{
	static struct spe_sorter sorter;
	unsigned int kept = 0;

	for (int round = 0; round < 200; round++) {
		cleanup_with(spe_request_free) struct spe_request request = {};
		spe_selections restored = {};
		autofree char *label = NULL;

		for (unsigned int count = 1 + below(3); count; count--) {
			autofree char *event = random_event();

			assert_int_equal(spe_request_add(&request, event), 0);
		}
		label = spe_request_label(&request);
		assert_true(spe_label_selections(label, &restored));
		assert_int_equal(restored.len, request.selections.len);
		spe_sorter_init(&sorter, &restored);
		for (int i = 0; i < 200; i++) {
			const struct spe_record record = { .events = rand_r(&seed),
							   .latency = below(60),
							   .types = below(8),
							   .mode = 1 + below(2) };
			uint32_t events = 0;

			for (size_t at = 0; at < request.selections.len; at++)
				events |=
					spe_filter_keeps(&request.selections.at[at].filter, &record)
					<< at;
			assert_int_equal(spe_sorter_events(&sorter, &record), events);
			assert_true(!events || spe_filter_keeps(&request.filter, &record));
			kept += !!events;
		}
		vec_free(&restored);
	}
	assert_true(kept > 1000);
}

static int ascending(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void percentiles_survive_merging(UNUSED void **state)
{
	for (int round = 0; round < 500; round++) {
		struct spe_cell parts[3] = {}, sum = {};
		int count = 1 + (int)below(120), exact[120];
		int64_t budget = INT32_MAX;

		for (int i = 0; i < count; i++) {
			exact[i] = (int)below(2U << below(16));
			spe_cell_add(&parts[below(3)], (struct spe_measures){ 0, exact[i], true },
				     &budget);
		}
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			spe_cell_merge(&sum, &parts[i]);
			spe_cell_free(&parts[i]);
		}
		qsort(exact, count, sizeof(*exact), ascending);
		for (int percent = 1; percent <= 100; percent++) {
			int want = exact[howmany(count * percent, 100) - 1];

			assert_true(abs(spe_cell_percentile(&sum, percent) - want) * 32 <= want);
		}
		spe_cell_free(&sum);
	}
}

static void switches_are_found_in_any_order(UNUSED void **state)
{
	cleanup_with(switches_free) struct switches switches = {};
	const uint32_t turns = 10000;
	uint32_t tid;

	for (uint32_t turn = 1; turn <= turns; turn++) {
		for (uint32_t cpu = 0; cpu < 3; cpu++) {
			const struct perf_record record = {
				PERF_RECORD_SWITCH,
				.origin = { .time = turn * 10, .tid = turn + cpu, .cpu = cpu },
			};

			assert_int_equal(switches_note(&switches, &record), 0);
		}
	}
	for (int i = 0; i < 3000; i++) {
		uint32_t cpu = below(3),
			 time = i % 2 ? below(turns * 11) : below(11) * 10240 - below(2);

		assert_int_equal(switches_find(&switches, cpu, time, &tid), 0);
		assert_int_equal(tid, MAX(MIN(time / 10, turns), 1) + cpu);
	}
	assert_int_equal(switches_find(&switches, 3, 100, &tid), 0);
	assert_int_equal(tid, PERF_UNKNOWN);
}

/* Mapping N is made at time N, and has the file offsets from 1000N on. A child forks at 20. */
static void a_mapping_holds_until_a_later_one_covers_it(UNUSED void **state)
{
	enum {
		MAPPINGS = 40,
		ADDRESSES = 100,
		FORK_TIME = 20
	};
	cleanup_with(tasks_free) struct tasks tasks = {};
	struct perf_record records[MAPPINGS];
	uint64_t offsets[MAPPINGS][ADDRESSES] = {};

	for (uint64_t n = 1; n < MAPPINGS; n++) {
		struct perf_mmap map = { 7,	   7,	 below(80),	    1 + below(20),
					 1000 * n, "/x", .executable = true };

		records[n] =
			(struct perf_record){ PERF_RECORD_MMAP2, .origin.time = n, .mmap = map };
		memcpy(offsets[n], offsets[n - 1], sizeof(offsets[n]));
		for (uint64_t i = 0; i < map.length; i++)
			offsets[n][map.start + i] = map.offset + i;
	}
	records[0] = (struct perf_record){ PERF_RECORD_FORK, .origin.time = FORK_TIME,
					   .task = { 8, 7, 8, 7, 0 } };
	for (size_t n = MAPPINGS; n--;)
		tasks_note(&tasks, &records[n]);
	tasks_settle(&tasks);
	for (int i = 0; i < 5000; i++) {
		uint64_t tid = 7 + below(2), time = below(MAPPINGS), address = below(ADDRESSES);
		const uint64_t *want = offsets[tid == 8 ? FORK_TIME : time];
		struct recorded_mapping found = {};
		struct task_view view;

		assert_true(tasks_view(&tasks, tid, time, &view));
		assert_true(view.since <= time && time <= view.until);
		assert_int_equal(task_view_mapping(&view, address, &found), want[address] != 0);
		for (uint64_t at = found.start; at < found.end; at++)
			assert_int_equal(found.offset + at - found.start, want[at]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packets_may_come_in_any_order_and_pieces),
		cmocka_unit_test(damage_reaches_at_most_the_next_record),
		cmocka_unit_test(skimming_changes_no_record_and_no_count),
		cmocka_unit_test(noise_is_used_up_and_described),
		cmocka_unit_test(the_merged_filter_loses_nothing_and_the_label_restores_all),
		cmocka_unit_test(percentiles_survive_merging),
		cmocka_unit_test(switches_are_found_in_any_order),
		cmocka_unit_test(a_mapping_holds_until_a_later_one_covers_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
