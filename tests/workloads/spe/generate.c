/*
 * generate FILE [SETTING[=VALUE]...]: writes a recording of the world as perf would, and prints
 * the right answers. The settings are those of the table below.
 */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

#include "base/util.h"
#include "world.h"

#define SPE_TYPE 8
#define HEADER_SIZE 104
#define MAX_CHUNK (4 << 20)
#define MAX_CHUNKS (1 << 20)
#define TRAILER (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

enum {
	SPE = 1,
	DUMMY,
	CYCLES
}; /* the events' ids */
enum {
	ATTR = 64,
	ROUND = 68,
	INFO = 70,
	AUXTRACE = 71,
	TIME_CONV = 79,
	FEATURE = 80,
	PACKED = 81
};
enum {
	ARCH = 6,
	NRCPUS = 7,
	CPUID = 9,
	INDEX = 18
};

static struct {
	uint64_t seed, records, functions, chunk, midr, shift;
	uint64_t no_context, no_time, cpu_wide, per_thread, kernel, sve, cycles, exotic;
	uint64_t pipe, raw, zstd, info2, cut, damage;
} set = { 1, 20000, 40, 16384, 0x413fd0c1, .shift = 0 };

static const struct {
	const char *name;
	uint64_t *value;
} settings[] = {
	{ "seed", &set.seed },
	{ "records", &set.records },
	{ "functions", &set.functions },
	{ "chunk", &set.chunk }, /* bytes of trace at a time */
	{ "midr", &set.midr },
	{ "no-context", &set.no_context }, /* so threads are known only from switches */
	{ "no-time", &set.no_time },
	{ "cpu-wide", &set.cpu_wide },
	{ "per-thread", &set.per_thread }, /* a buffer for each thread, and no other clue */
	{ "kernel", &set.kernel }, /* also writes FILE.kallsyms */
	{ "shift", &set.shift }, /* moves the kernel in that list, as another boot would */
	{ "sve", &set.sve },
	{ "cycles", &set.cycles }, /* ordinary samples, with user registers */
	{ "exotic", &set.exotic },
	{ "pipe", &set.pipe },
	{ "raw", &set.raw },
	{ "zstd", &set.zstd },
	{ "info2", &set.info2 }, /* AUXTRACE_INFO version 2, and no CPUID */
	{ "cut", &set.cut }, /* each chunk ends within a record */
	{ "damage", &set.damage }, /* one record in so many has a header overwritten */
};

static FILE *out;
static struct flaws flaws;
static uint64_t chunk_offsets[MAX_CHUNKS], chunks, operations;
static ZSTD_CStream *packer;
static struct stream {
	uint64_t position;
	uint32_t tid, cpu;
	size_t size;
	uint8_t bytes[MAX_CHUNK + LONGEST_RECORD];
} streams[WORLD_CPUS];

static void put(const void *bytes, size_t size)
{
	if (fwrite(bytes, 1, size, out) != size) {
		perror("generate");
		exit(1);
	}
}

static void put_record(uint32_t type, const void *body, size_t size)
{
	put(&(struct perf_event_header){ type, 0, 8 + size }, 8);
	put(body, size);
}

static void put_kernel_record(const struct sideband *record, uint64_t trailer, uint64_t id)
{
	uint8_t bytes[sizeof(record->body) + 64], packed[2 * sizeof(bytes)];
	ZSTD_inBuffer from = { bytes, sideband_encode(record, trailer, id, bytes), 0 };
	ZSTD_outBuffer to = { packed, sizeof(packed), 0 };

	if (set.raw)
		return;
	if (!packer)
		return put(bytes, from.size);
	ZSTD_compressStream2(packer, &to, &from, ZSTD_e_flush);
	put_record(PACKED, packed, to.pos);
}

static void on_sideband(const struct sideband *record)
{
	bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;

	if (!is_switch || set.no_context)
		put_kernel_record(record, TRAILER, DUMMY);
}

static void put_chunk(uint32_t index)
{
	struct stream *stream = &streams[index];
	size_t padded = roundup(stream->size, 8);
	const uint64_t body[] = { padded, stream->position, chunks + 1,
				  index | (uint64_t)stream->tid << 32, stream->cpu };

	if (!padded)
		return;
	memset(stream->bytes + stream->size, 0, padded - stream->size);
	chunk_offsets[chunks++ % MAX_CHUNKS] = ftello(out);
	if (!set.raw)
		put_record(AUXTRACE, body, sizeof(body));
	put(stream->bytes, padded);
	if (!set.raw)
		put_record(ROUND, "", 0);
	stream->position += padded;
	stream->size = 0;
}

static void put_cycles_sample(uint32_t cpu, const struct operation *operation)
{
	struct sideband sample = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, .size = 0 };
	const uint64_t fields[] = {
		CYCLES,
		operation->pc,
		operation->task.pid | (uint64_t)operation->task.tid << 32,
		WORLD_TIME_ZERO + operation->ticks * (WORLD_TIME_MULT >> WORLD_TIME_SHIFT),
		cpu,
		100000,
		PERF_SAMPLE_REGS_ABI_64,
		0xb0b0b0b0,
		0x71717171,
		operation->pc,
	};

	sideband_add(&sample, fields, sizeof(fields));
	put_kernel_record(&sample, 0, CYCLES);
}

static void on_operation(uint32_t cpu, const struct operation *operation)
{
	const struct packing packing = { !set.no_context && !set.per_thread, !set.no_time,
					 set.exotic };
	uint32_t index = set.per_thread ? operation->task.number : cpu;
	struct stream *stream = &streams[index];
	uint8_t *record = stream->bytes + stream->size;
	size_t unpadded,
		size = operation_encode(operation, packing, stream->position + stream->size, record,
					&unpadded);
	bool full = stream->size + size >= set.chunk;

	operations++;
	stream->tid = set.per_thread ? operation->task.tid : UINT32_MAX;
	stream->cpu = set.per_thread ? UINT32_MAX : cpu;
	if (set.cycles && operations % 16 == 0)
		put_cycles_sample(cpu, operation);
	if (full && set.cut) {
		size = 1 + operations % (unpadded - 16); /* so that padding cannot complete it */
		flaws.cut++;
	} else if (set.damage && (stream->size / size + cpu) % set.damage == set.damage - 1) {
		record[operations % 2 ? 0 : 9] = 0xff;
		flaws.damaged++;
	} else {
		truth_count(operation);
	}
	stream->size += size;
	if (full)
		put_chunk(index);
}

static void put_events(size_t count)
{
	struct perf_event_attr attrs[] = {
		{ SPE_TYPE, .config = !set.no_time, .sample_period = 4096 },
		{ PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .sample_period = 1, .mmap = 1,
		  .mmap2 = 1, .comm = 1, .task = 1, .context_switch = set.no_context },
		{ PERF_TYPE_HARDWARE, .sample_period = 100000, .sample_regs_user = 7,
		  .sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER },
	};

	if (!set.pipe)
		put((uint64_t[]){ SPE, DUMMY, CYCLES }, 24);
	for (uint64_t i = 0; i < count; i++) {
		attrs[i].size = PERF_ATTR_SIZE_VER7;
		attrs[i].sample_type |= TRAILER | PERF_SAMPLE_IP;
		attrs[i].sample_id_all = 1;
		if (set.pipe)
			put(&(struct perf_event_header){ ATTR, 0, 8 + PERF_ATTR_SIZE_VER7 + 8 }, 8);
		put(&attrs[i], PERF_ATTR_SIZE_VER7);
		if (set.pipe)
			put((uint64_t[]){ i + 1 }, 8);
		else
			put((uint64_t[]){ HEADER_SIZE + 8 * i, 8 }, 16);
	}
}

static void put_info(void)
{
	const uint64_t conv[] = { WORLD_TIME_SHIFT, WORLD_TIME_MULT, WORLD_TIME_ZERO, 1000,
				  (1ULL << 56) - 1, 0x0101 };
	uint64_t info[5 + 6 * WORLD_CPUS] = { 4, 2, 4, SPE_TYPE, WORLD_CPUS };

	put_record(TIME_CONV, conv, sizeof(conv));
	for (uint64_t cpu = 0; cpu < WORLD_CPUS; cpu++)
		memcpy(&info[5 + 6 * cpu],
		       (uint64_t[]){ 0x1010101010101010, cpu, 3, set.midr, SPE_TYPE, 256 }, 48);
	if (set.info2)
		put_record(INFO, info, sizeof(info));
	else
		put_record(INFO, (uint64_t[]){ 4, SPE_TYPE, 0 }, 24);
}

/* Each has 72 bytes. */
static void put_feature(uint64_t feature)
{
	struct {
		uint32_t length;
		char text[68];
	} string = { sizeof(string.text), "aarch64" };

	if (feature == CPUID)
		snprintf(string.text, sizeof(string.text), "%#018lx", set.info2 ? 0 : set.midr);
	if (set.pipe) {
		put(&(struct perf_event_header){ FEATURE, 0, 16 + sizeof(string) }, 8);
		put(&feature, 8);
	}
	if (feature == NRCPUS)
		put((uint32_t[18]){ WORLD_CPUS + 1, WORLD_CPUS + 1 }, sizeof(string));
	else
		put(&string, sizeof(string));
}

static void finish_file(size_t events, uint64_t data)
{
	const uint64_t end = ftello(out), first = end + 4 * 16, entry = PERF_ATTR_SIZE_VER7 + 16;
	const uint64_t header[12] = { HEADER_SIZE,
				      entry,
				      HEADER_SIZE + 24,
				      events * entry,
				      data,
				      end - data,
				      [8] = 1 << ARCH | 1 << NRCPUS | 1 << CPUID | 1 << INDEX };

	put((uint64_t[]){ first, 72, first + 72, 72, first + 144, 72, first + 216,
			  8 + 16 * chunks },
	    64);
	put_feature(ARCH);
	put_feature(NRCPUS);
	put_feature(CPUID);
	put(&chunks, 8);
	for (uint64_t i = 0; i < chunks; i++)
		put((uint64_t[]){ chunk_offsets[i % MAX_CHUNKS], 48 }, 16);
	fseek(out, 8, SEEK_SET);
	put(header, sizeof(header));
}

static void write_recording(void)
{
	const struct world world = { set.seed,	 set.records,  set.functions, set.sve,
				     set.kernel, set.cpu_wide, on_sideband,   on_operation };
	size_t events = set.cycles ? 3 : 2;
	uint64_t data = 0;

	if (!set.raw) {
		put("PERFILE2", 8);
		put((uint64_t[12]){ 16 }, set.pipe ? 8 : HEADER_SIZE - 8);
		put_events(events);
		data = ftello(out);
		if (set.pipe) {
			put_feature(ARCH);
			put_feature(NRCPUS);
			put_feature(CPUID);
		}
		put_info();
	}
	packer = set.zstd ? ZSTD_createCStream() : NULL;
	world_run(&world);
	for (uint32_t cpu = 0; cpu < WORLD_CPUS; cpu++)
		put_chunk(cpu);
	if (!set.raw && !set.pipe)
		finish_file(events, data);
}

static bool apply(char *text)
{
	const char *name = strsep(&text, "=");

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (streq(name, settings[i].name)) {
			*settings[i].value = text ? strtoull(text, NULL, 0) : 1;
			return true;
		}
	}
	return false;
}

static bool write_kallsyms(const char *recording)
{
	char path[4096];
	FILE *list;

	snprintf(path, sizeof(path), "%s.kallsyms", recording);
	list = fopen(path, "w");
	if (list)
		world_write_kallsyms(list, set.shift);
	return list && fclose(list) == 0;
}

int main(int argc, char **argv)
{
	bool usable = argc > 1;

	for (int i = 2; i < argc; i++)
		usable &= apply(argv[i]);
	out = usable && set.chunk <= MAX_CHUNK ? fopen(argv[1], "w") : NULL;
	if (!out || (set.kernel && !write_kallsyms(argv[1]))) {
		fputs("usage: generate FILE [SETTING[=VALUE]...]\n", stderr);
		return 2;
	}
	write_recording();
	truth_write(stdout, &flaws);
	return fclose(out) != 0;
}
