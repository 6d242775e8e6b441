#include "perf/data/switches.h"

#include "base/cleanup.h"
#include "perf/data/input.h"

#define BLOCK_TURNS 1024
#define MAX_CPUS 8192

struct turn {
	uint64_t since;
	uint32_t tid, unused;
};

struct block {
	uint64_t since, number;
};

struct cpu_switches {
	VEC(struct block) blocks; /* those in the file */
	VEC(struct turn) latest; /* never empty */
	struct turn *loaded; /* a block from the file */
	/* The block that answered last, and where in it. */
	const struct turn *turns;
	size_t count, index;
	uint64_t until;
};

static int write_block(struct switches *switches, struct cpu_switches *cpu)
{
	if (!switches->has_file) {
		switches->file = scratch_open();
		if (switches->file < 0)
			return switches->file;
		switches->has_file = true;
	}
	vec_push(&cpu->blocks, (struct block){ cpu->latest.at->since, switches->blocks_written++ });
	cpu->latest.len = 0;
	return scratch_write(switches->file, cpu->latest.at, BLOCK_TURNS * sizeof(struct turn));
}

/* `before` is who had the CPU until then, which matters only for the first switch. */
static int add_turn(struct switches *switches, const struct perf_origin *origin, uint32_t before,
		    uint32_t after)
{
	struct cpu_switches *cpu;
	struct turn last;
	int err = 0;

	if (origin->cpu >= MAX_CPUS || !origin->time)
		return 0;
	while (switches->cpus.len <= origin->cpu)
		vec_push(&switches->cpus, NULL);
	cpu = switches->cpus.at[origin->cpu];
	if (!cpu) {
		cpu = switches->cpus.at[origin->cpu] = xnew(struct cpu_switches);
		vec_push(&cpu->latest, (struct turn){ .tid = before });
	}
	last = cpu->latest.at[cpu->latest.len - 1];
	if (last.tid == after)
		return 0;
	if (cpu->latest.len == BLOCK_TURNS)
		err = write_block(switches, cpu);
	vec_push(&cpu->latest,
		 (struct turn){ .since = MAX(origin->time, last.since), .tid = after });
	return err;
}

/*
 * Where only some tasks are recorded, sampling starts a moment before a switch in is stamped and
 * ends a moment after a switch out. So each keeps the CPU until the next one is known.
 */
int switches_note(struct switches *switches, const struct perf_record *record)
{
	const struct perf_origin *origin = &record->origin;

	switch (record->type) {
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
			return add_turn(switches, origin, origin->tid, record->other.tid);
		return add_turn(switches, origin, record->other.tid, origin->tid);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_ITRACE_START:
		return add_turn(switches, origin, origin->tid, origin->tid);
	case PERF_RECORD_COMM:
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			return add_turn(switches, origin, origin->tid, origin->tid);
		return 0;
	default:
		return 0;
	}
}

static int load_block(const struct switches *switches, struct cpu_switches *cpu, uint64_t time)
{
	const size_t size = BLOCK_TURNS * sizeof(struct turn);
	size_t low = 0, high = cpu->blocks.len;

	cpu->index = 0;
	if (time >= cpu->latest.at->since) {
		cpu->turns = cpu->latest.at;
		cpu->count = cpu->latest.len;
		cpu->until = UINT64_MAX;
		return 0;
	}
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (cpu->blocks.at[middle].since <= time)
			low = middle;
		else
			high = middle;
	}
	cpu->turns = cpu->loaded = cpu->loaded ?: xcalloc(size, 1);
	cpu->count = BLOCK_TURNS;
	cpu->until = high < cpu->blocks.len ? cpu->blocks.at[high].since : cpu->latest.at->since;
	if (pread(switches->file, cpu->loaded, size, (off_t)(cpu->blocks.at[low].number * size)) !=
	    (ssize_t)size)
		return log_error(-EIO, "cannot read a scratch file back; point TMPDIR elsewhere");
	return 0;
}

int switches_find(struct switches *switches, uint32_t cpu_number, uint64_t time, uint32_t *tid)
{
	struct cpu_switches *cpu =
		cpu_number < switches->cpus.len ? switches->cpus.at[cpu_number] : NULL;

	*tid = PERF_UNKNOWN;
	if (!cpu)
		return 0;
	if (!cpu->turns || time < cpu->turns->since || time >= cpu->until) {
		int err = load_block(switches, cpu, time);

		if (err)
			return err;
	}
	while (cpu->index && time < cpu->turns[cpu->index].since)
		cpu->index--;
	while (cpu->index + 1 < cpu->count && time >= cpu->turns[cpu->index + 1].since)
		cpu->index++;
	*tid = cpu->turns[cpu->index].tid;
	return 0;
}

void switches_free(struct switches *switches)
{
	vec_each(cpu, &switches->cpus) {
		if (!*cpu)
			continue;
		vec_free(&(*cpu)->blocks);
		vec_free(&(*cpu)->latest);
		free((*cpu)->loaded);
		free(*cpu);
	}
	vec_free(&switches->cpus);
	if (switches->has_file)
		close_at(&switches->file);
}
