/* Counts operations by the world's own account of them, and prints that as one JSON object. */
#include <inttypes.h>
#include <string.h>

#include "code.h"
#include "world.h"

#define EVENTS 9
#define THREADS 64
#define LATENCIES 4096
#define SOURCES 16

static const struct {
	const char *name;
	int bit; /* negative: any memory access */
} events[EVENTS] = {
	{ "l1d-miss", 3 },    { "l1d-access", 2 },     { "llc-miss", 9 },
	{ "llc-access", 8 },  { "tlb-miss", 5 },       { "tlb-access", 4 },
	{ "branch-miss", 7 }, { "remote-access", 10 }, { "memory", -1 },
};

static const char *const file_names[FILES] = { "libalpha.so", "libbeta.so", "[kernel.kallsyms]" };
static const char *const prefixes[FILES] = { "alpha", "beta", "kernel" };

static uint64_t records;
static uint64_t by_function[EVENTS][FILES][FUNCTIONS], by_latency[EVENTS][LATENCIES];
static uint64_t totals[EVENTS], by_source[SOURCES];
static struct {
	struct task task;
	uint64_t records;
} threads[THREADS];

void truth_count(const struct operation *operation)
{
	size_t thread = 0;

	records++;
	while (thread < THREADS - 1 && threads[thread].records &&
	       (threads[thread].task.tid != operation->task.tid ||
		strcmp(threads[thread].task.comm, operation->task.comm)))
		thread++;
	threads[thread].task = operation->task;
	threads[thread].records++;
	if (operation->source >= 0)
		by_source[operation->source]++;
	for (int i = 0; i < EVENTS; i++) {
		if (events[i].bit < 0 ? operation->class != ACCESS :
					!(operation->events >> events[i].bit & 1))
			continue;
		totals[i]++;
		by_function[i][operation->file][operation->function]++;
		by_latency[i][operation->latency]++;
	}
}

static int percentile(int event, uint64_t percent)
{
	uint64_t seen = 0;
	int latency = 0;

	while ((seen += by_latency[event][latency]) * 100 < totals[event] * percent)
		latency++;
	return latency;
}

static void write_symbols(FILE *out)
{
	const char *comma = "";

	for (int event = 0; event < EVENTS; event++) {
		for (int at = 0; at < FILES * FUNCTIONS; at++) {
			int file = at / FUNCTIONS, function = at % FUNCTIONS;

			if (!by_function[event][file][function])
				continue;
			fprintf(out,
				"%s{\"event\": \"%s\", \"dso\": \"%s\", \"symbol\": \"%s_%d\", "
				"\"samples\": %" PRIu64 "}",
				comma, events[event].name, file_names[file], prefixes[file],
				function, by_function[event][file][function]);
			comma = ", ";
		}
	}
}

void truth_write(FILE *out, const struct flaws *flaws)
{
	fprintf(out,
		"{\"records\": %" PRIu64 ", \"cut\": %" PRIu64 ", \"damaged\": %" PRIu64
		", \"truncations\": %" PRIu64 ", \"collisions\": %" PRIu64 ", \"symbols\": [",
		records, flaws->cut, flaws->damaged, flaws->truncations, flaws->collisions);
	write_symbols(out);
	fputs("], \"threads\": [", out);
	for (size_t i = 0; i < THREADS && threads[i].records; i++)
		fprintf(out,
			"%s{\"pid\": %u, \"tid\": %u, \"comm\": \"%s\", \"samples\": %" PRIu64 "}",
			i ? ", " : "", threads[i].task.pid, threads[i].task.tid,
			threads[i].task.comm, threads[i].records);
	fputs("], \"latency\": {", out);
	for (int i = 0; i < EVENTS; i++)
		fprintf(out, "%s\"%s\": {\"p50\": %d, \"p90\": %d, \"p99\": %d, \"max\": %d}",
			i ? ", " : "", events[i].name, percentile(i, 50), percentile(i, 90),
			percentile(i, 99), percentile(i, 100));
	fputs("}, \"sources\": [", out);
	for (int i = 0; i < SOURCES; i++)
		fprintf(out, "%s%" PRIu64, i ? ", " : "", by_source[i]);
	fputs("]}\n", out);
}
