/* The reader against files that perf writes, with `perf script` as the truth. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/stat.h>
#include <zstd.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "perf/data/reader.h"

#define RECORD "perf record -q -N --no-bpf-event --sample-cpu "
#define ONE_EVENT "-e cpu-clock/period=200000/u "
#define TWO_EVENTS "-e cpu-clock/period=200000/u -e page-faults/period=1,call-graph=fp/u -d "
#define WORK " -- sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; /bin/true'"

static char directory[] = "/tmp/perfdata-test-XXXXXX";
static struct captured_log said;

static void shell(const char *command)
{
	assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
}

static void record(const char *command)
{
	// NOLINTNEXTLINE(cert-env33-c)
	if (system(RECORD ONE_EVENT "-o /dev/null true 2>/dev/null"))
		skip();
	shell(command);
}

static void print_sample(FILE *out, const struct perf_record *sample)
{
	const struct perf_origin *origin = &sample->origin;

	fprintf(out, "%u/%u [%03u] %" PRIu64 ".%09" PRIu64 ": %" PRIu64 " %s: %" PRIx64 "\n",
		origin->pid, origin->tid, origin->cpu, origin->time / NS_PER_S,
		origin->time % NS_PER_S, sample->sample.period, sample->event->name,
		sample->sample.ip);
}

/* `path` gives the contents of the file "data". */
static void assert_same_as_perf(const char *path, enum perf_passes passes)
{
	cleanup_with(perf_reader_close) struct perf_reader reader = {};
	int samples = 0, execs = 0, maps = 0, forks = 0, result;
	FILE *out = fopen("ours", "w");
	struct perf_record next;

	assert_int_equal(perf_reader_open(&reader, path, passes), 0);
	if (passes == PERF_READ_AGAIN) {
		while (perf_reader_next(&reader, &next) > 0)
			continue;
		perf_reader_rewind(&reader);
	}
	while ((result = perf_reader_next(&reader, &next)) > 0) {
		if (next.type == PERF_RECORD_SAMPLE)
			print_sample(out, &next);
		samples += next.type == PERF_RECORD_SAMPLE;
		execs += next.type == PERF_RECORD_COMM && streq(next.comm.name, "true") &&
			 next.comm.tid == next.origin.tid && next.origin.time;
		maps += next.type == PERF_RECORD_MMAP2 && has_suffix(next.mmap.path, "/true");
		forks += next.type == PERF_RECORD_FORK && next.task.ptid == next.origin.tid;
	}
	fclose(out);
	assert_int_equal(result, 0);
	assert_true(samples > 10 && execs == 1 && maps >= 1 && forks == 1);
	assert_non_null(perf_header_text(&reader.header, PERF_FEATURE_ARCH));
	shell("perf script -i data -G --ns -F pid,tid,cpu,time,period,event,ip | "
	      "awk '{ $1 = $1; print }' | sort >theirs && sort ours | cmp - theirs");
}

static void assert_same_through_a_pipe(enum perf_passes passes)
{
	FILE *pipe = popen("cat data", "r"); // NOLINT(cert-env33-c)
	autofree char *path = xasprintf("/dev/fd/%d", fileno(pipe));

	assert_same_as_perf(path, passes);
	pclose(pipe);
}

static void file_with_one_event(UNUSED void **state)
{
	record(RECORD ONE_EVENT "-o data" WORK);
	assert_same_as_perf("data", PERF_READ_ONCE);
	assert_same_through_a_pipe(PERF_READ_ONCE);
}

static void events_of_different_layouts(UNUSED void **state)
{
	record(RECORD TWO_EVENTS "-o data" WORK);
	assert_same_as_perf("data", PERF_READ_AGAIN);
}

static void pipe_form(UNUSED void **state)
{
	record(RECORD TWO_EVENTS "-o - >data" WORK);
	assert_same_through_a_pipe(PERF_READ_ONCE);
	assert_same_through_a_pipe(PERF_READ_AGAIN);
}

static void compressed(UNUSED void **state)
{
	record(RECORD TWO_EVENTS "-z -o data" WORK);
	assert_same_as_perf("data", PERF_READ_AGAIN);
}

static void build_ids_are_perfs(UNUSED void **state)
{
	cleanup_with(perf_reader_close) struct perf_reader reader = {};
	autofree char *path = realpath("/bin/sh", NULL);
	struct cursor id;
	FILE *out;

	record(RECORD ONE_EVENT "-o data" WORK);
	assert_int_equal(perf_reader_open(&reader, "data", PERF_READ_ONCE), 0);
	assert_int_equal(perf_header_build_id(&reader.header, "/no/such/file").left, 0);
	id = perf_header_build_id(&reader.header, path);
	out = fopen("ours", "w");
	for (size_t i = 0; i < id.left; i++)
		fprintf(out, "%02x", id.at[i]);
	fprintf(out, " %s\n", path);
	fclose(out);
	shell("perf buildid-list -i data | grep -qxFf ours");
}

struct outcome {
	int result;
	size_t records;
	uint64_t offset;
};

static int read_changed(void *context)
{
	cleanup_with(perf_reader_close) struct perf_reader reader = {};
	int result = perf_reader_open(&reader, "changed", PERF_READ_ONCE);
	struct outcome *outcome = context;
	struct perf_record next;

	if (!result)
		while ((result = perf_reader_next(&reader, &next)) > 0)
			outcome->records++;
	outcome->offset = reader.damage_offset;
	return result;
}

static struct outcome read_bytes(const void *bytes, size_t size)
{
	FILE *out = fopen("changed", "w");
	struct outcome outcome = {};

	assert_int_equal(fwrite(bytes, 1, size, out), size);
	fclose(out);
	outcome.result = log_collect(&said, read_changed, &outcome);
	assert_int_equal(outcome.result < 0, said.error[0] != '\0');
	return outcome;
}

static uint8_t *load(size_t *size)
{
	autofclose FILE *in = fopen("data", "r");
	struct stat info;
	uint8_t *bytes;

	assert_int_equal(stat("data", &info), 0);
	bytes = xcalloc(info.st_size, 1);
	*size = fread(bytes, 1, info.st_size, in);
	return bytes;
}

static void a_cut_file_gives_what_comes_before(UNUSED void **state)
{
	autofree uint8_t *bytes = NULL;
	size_t size, before = 0;

	record(RECORD TWO_EVENTS "-o data" WORK);
	bytes = load(&size);
	for (size_t cut = 1; cut < size; cut += cut < 128 ? 1 : size / 300) {
		struct outcome outcome = read_bytes(bytes, cut);
		autofree char *offset = xasprintf("offset %" PRIu64 ":", outcome.offset);

		assert_int_equal(outcome.result, -EBADMSG);
		assert_non_null(strstr(said.error, offset));
		assert_true(outcome.offset <= cut && outcome.records >= before);
		before = outcome.records;
	}
	assert_int_equal(before, read_bytes(bytes, size).records);
	((struct perf_file_header *)bytes)->data.size = 0; /* as a killed perf leaves it */
	assert_true(read_bytes(bytes, size).records >= before);
	assert_non_null(strstr(said.error, "damaged"));
}

static void random_damage_is_survived(UNUSED void **state)
{
	static const char *const commands[] = {
		RECORD TWO_EVENTS "-o data true",
		RECORD TWO_EVENTS "-z -o - true >data",
	};
	unsigned int seed = 1, noticed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		autofree uint8_t *bytes = NULL;
		size_t size;

		record(commands[i]);
		bytes = load(&size);
		for (int round = 0; round < 500; round++) {
			autofree uint8_t *copy = xmemdup(bytes, size);

			for (int hits = 0; hits < 8; hits++)
				copy[rand_r(&seed) % size] = rand_r(&seed);
			noticed += read_bytes(copy, size).result < 0;
		}
	}
	assert_true(noticed > 50);
}

static void put(FILE *out, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header head = { .type = type, .size = sizeof(head) + size };

	fwrite(&head, sizeof(head), 1, out);
	fwrite(body, size, 1, out);
}

/* Throttling needs a sysctl changed, and this perf is too old for the second compressed form. */
static void throttles_that_straddle_compressed_pieces(UNUSED void **state)
{
	const struct perf_event_attr attr = {
		.size = sizeof(attr),
		.sample_id_all = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CPU,
	};
	const uint64_t plain[][6] = {
		{ PERF_RECORD_THROTTLE | 48ULL << 48, 1000, 7, 8, 41 | 42ULL << 32, 3 },
		{ PERF_RECORD_LOST | 40ULL << 48, 7, 99, 41 | 42ULL << 32, 3 },
	};
	cleanup_with(perf_reader_close) struct perf_reader reader = {};
	uint8_t packed[256];
	size_t size = ZSTD_compress(packed, sizeof(packed), plain, 88, 1);
	FILE *out = fopen("data", "w");
	struct perf_record next;

	fwrite("PERFILE2\20\0\0\0\0\0\0", 16, 1, out);
	put(out, PERF_TOOL_ATTR, &attr, sizeof(attr));
	for (size_t i = 0; i < size; i++)
		put(out, PERF_TOOL_COMPRESSED2, (uint64_t[]){ 1, packed[i] }, 16);
	fclose(out);

	assert_int_equal(perf_reader_open(&reader, "data", PERF_READ_ONCE), 0);
	assert_int_equal(perf_reader_next(&reader, &next), 1);
	assert_int_equal(perf_reader_next(&reader, &next), 1);
	assert_int_equal(next.type, PERF_RECORD_THROTTLE);
	assert_true(next.throttle.time == 1000 && next.throttle.id == 7);
	assert_true(next.throttle.stream_id == 8 && next.origin.cpu == 3);
	assert_true(next.origin.pid == 41 && next.origin.tid == 42);
	assert_int_equal(perf_reader_next(&reader, &next), 1);
	assert_true(next.type == PERF_RECORD_LOST && next.lost.id == 7 && next.lost.count == 99);
	assert_int_equal(perf_reader_next(&reader, &next), 0);
}

/* A trace begins like a record, so that to take it for one would show. */
static void traces_are_found_in_every_pass(UNUSED void **state)
{
	enum {
		TRACES = 200,
		MOST_BETWEEN = 2000
	};
	const struct perf_event_attr attr = { .size = sizeof(attr) };
	const uint64_t trace[] = { PERF_RECORD_LOST | 24ULL << 48, 0 };
	cleanup_with(perf_reader_close) struct perf_reader reader = {};
	FILE *out = fopen("data", "w");
	struct perf_record next;
	unsigned int seed = 1;
	long offsets[TRACES];

	fwrite("PERFILE2\20\0\0\0\0\0\0", 16, 1, out);
	put(out, PERF_TOOL_ATTR, &attr, sizeof(attr));
	for (size_t i = 0; i < TRACES; i++) {
		for (int left = i % 4 ? rand_r(&seed) % MOST_BETWEEN : 0; left; left--)
			put(out, PERF_RECORD_LOST, (uint64_t[3]){}, 16 + 8 * (rand_r(&seed) % 2));
		offsets[i] = ftell(out);
		put(out, PERF_TOOL_AUXTRACE, (uint64_t[5]){ sizeof(trace) }, 40);
		fwrite(trace, sizeof(trace), 1, out);
	}
	put(out, PERF_RECORD_LOST, (uint64_t[2]){}, 16);
	fclose(out);

	assert_int_equal(perf_reader_open(&reader, "data", PERF_READ_AGAIN), 0);
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < TRACES; i++) {
			assert_int_equal(perf_reader_next_trace(&reader, &next), 1);
			assert_int_equal(next.offset, offsets[i]);
		}
		assert_int_equal(perf_reader_next_trace(&reader, &next), 0);
		perf_reader_rewind(&reader);
	}
}

static void other_files_are_refused(UNUSED void **state)
{
	assert_int_equal(read_bytes("", 0).result, -EINVAL);
	assert_non_null(strstr(said.error, "is empty"));
	assert_int_equal(read_bytes("#!/bin/sh\n", 10).result, -EINVAL);
	assert_non_null(strstr(said.error, "not a perf.data file"));
	assert_int_equal(read_bytes("2ELIFREP\0\0\0\0\0\0\0h", 16).result, -EINVAL);
	assert_non_null(strstr(said.error, "big-endian"));
}

static int enter_directory(UNUSED void **state)
{
	return !mkdtemp(directory) || chdir(directory);
}

static int remove_directory(UNUSED void **state)
{
	shell("rm -f data data.old changed ours theirs");
	return rmdir(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(file_with_one_event),
		cmocka_unit_test(events_of_different_layouts),
		cmocka_unit_test(pipe_form),
		cmocka_unit_test(compressed),
		cmocka_unit_test(build_ids_are_perfs),
		cmocka_unit_test(a_cut_file_gives_what_comes_before),
		cmocka_unit_test(random_damage_is_survived),
		cmocka_unit_test(throttles_that_straddle_compressed_pieces),
		cmocka_unit_test(traces_are_found_in_every_pass),
		cmocka_unit_test(other_files_are_refused),
	};

	return cmocka_run_group_tests(tests, enter_directory, remove_directory);
}
