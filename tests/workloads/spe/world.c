#include "world.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "code.h"

#define CODE_START UINT64_C(0xaaaab0000000)
#define HEAP_START UINT64_C(0xffff80000000)
#define SERVER 1000
#define CHILD 2000

struct library {
	char path[PATH_MAX];
	uint64_t first; /* the file offset of its first function */
};

struct state {
	const struct world *world;
	uint64_t random, ticks;
	struct library libraries[KERNEL];
	struct task tasks[4];
	size_t task_count;
};

uint64_t world_random(uint64_t *state)
{
	uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
	return mixed ^ mixed >> 31;
}

static uint64_t below(struct state *state, uint64_t limit)
{
	return world_random(&state->random) % limit;
}

static bool chance(struct state *state, unsigned int percent)
{
	return below(state, 100) < percent;
}

/* The dynamic linker says where the functions are. In these files an address is its offset. */
static void find_library(struct library *library, const char *name)
{
	char own[PATH_MAX] = "", symbol[32];
	void *handle, *first;
	Dl_info info;

	if (readlink("/proc/self/exe", own, sizeof(own) - 1) < 0)
		abort();
	snprintf(library->path, sizeof(library->path), "%s/lib%s.so", dirname(own), name);
	snprintf(symbol, sizeof(symbol), "%s_0", name);
	handle = dlopen(library->path, RTLD_LAZY);
	first = handle ? dlsym(handle, symbol) : NULL;
	if (!first || !dladdr(first, &info)) {
		fprintf(stderr, "no %s in %s\n", symbol, library->path);
		exit(1);
	}
	library->first = (char *)first - (char *)info.dli_fbase;
}

static struct sideband begin(struct state *state, uint32_t type, uint16_t misc, uint32_t cpu,
			     const struct task *task)
{
	return (struct sideband){
		type,
		misc,
		cpu,
		task->pid,
		task->tid,
		.time = WORLD_TIME_ZERO + ++state->ticks * (WORLD_TIME_MULT >> WORLD_TIME_SHIFT)
	};
}

static void name_task(struct state *state, struct task *task, const char *comm, uint16_t misc)
{
	struct sideband record = begin(state, PERF_RECORD_COMM, misc, WORLD_CPUS, task);

	task->comm = comm;
	sideband_add(&record, (uint32_t[]){ task->pid, task->tid }, 8);
	sideband_add_text(&record, comm);
	state->world->on_sideband(&record);
}

static void map_library(struct state *state, const struct task *task, int file)
{
	const struct library *library = &state->libraries[file];
	uint64_t page = library->first & ~UINT64_C(0xfff);
	struct sideband record =
		begin(state, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, WORLD_CPUS, task);

	sideband_add(&record, (uint32_t[]){ task->pid, task->tid }, 8);
	sideband_add(
		&record,
		(uint64_t[]){ CODE_START + page, FUNCTIONS * FUNCTION_SIZE + 4096, page, 0, 0, 0 },
		48);
	sideband_add(&record, (uint32_t[]){ PROT_READ | PROT_EXEC, MAP_PRIVATE }, 8);
	sideband_add_text(&record, library->path);
	state->world->on_sideband(&record);
	for (size_t i = 0; i < state->task_count; i++)
		if (state->tasks[i].pid == task->pid)
			state->tasks[i].file = file;
}

static void map_kernel(struct state *state)
{
	struct sideband record = { PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, .cpu = WORLD_CPUS };

	sideband_add(&record, (uint32_t[]){ UINT32_MAX, 0 }, 8);
	sideband_add(&record, (uint64_t[]){ WORLD_KERNEL_START, 1 << 20, WORLD_KERNEL_START }, 24);
	sideband_add_text(&record, "[kernel.kallsyms]_text");
	state->world->on_sideband(&record);
}

void world_write_kallsyms(FILE *out, uint64_t shift)
{
	uint64_t address = WORLD_KERNEL_START + shift;

	fprintf(out, "%016" PRIx64 " T _text\n", address);
	for (int i = 0; i < WORLD_KERNEL_FUNCTIONS; i++)
		fprintf(out, "%016" PRIx64 " t kernel_%d\n", address += FUNCTION_SIZE, i);
	fprintf(out, "%016" PRIx64 " T _etext\n", address + FUNCTION_SIZE);
}

static struct task *fork_task(struct state *state, uint32_t pid, uint32_t tid)
{
	const struct task *parent = state->tasks;
	struct task *task = &state->tasks[state->task_count++];
	struct sideband record = begin(state, PERF_RECORD_FORK, 0, WORLD_CPUS, parent);

	*task = (struct task){ pid, tid, parent->comm, parent->file, task - state->tasks };
	sideband_add(&record, (uint32_t[]){ pid, parent->pid, tid, parent->tid }, 16);
	sideband_add(&record, &record.time, 8);
	state->world->on_sideband(&record);
	return task;
}

static void start_act(struct state *state, unsigned int act)
{
	struct task *server = &state->tasks[0], *child = &state->tasks[3];

	if (act == 0) {
		*server = (struct task){ .pid = SERVER, .tid = SERVER };
		state->task_count = 1;
		name_task(state, server, "server", PERF_RECORD_MISC_COMM_EXEC);
		map_library(state, server, ALPHA);
		fork_task(state, SERVER, SERVER + 1);
		name_task(state, fork_task(state, SERVER, SERVER + 2), "worker", 0);
	} else if (act == 1) {
		fork_task(state, CHILD, CHILD);
	} else if (act == 2) {
		name_task(state, child, "tool", PERF_RECORD_MISC_COMM_EXEC);
		map_library(state, child, BETA);
	} else {
		map_library(state, server, BETA);
	}
}

static void switch_task(struct state *state, uint32_t cpu, const struct task *task, bool out)
{
	static const struct task idle;
	const struct task *from = out ? task : &idle, *to = out ? &idle : task;
	struct sideband record;

	if (!state->world->cpu_wide) {
		record = begin(state, PERF_RECORD_SWITCH, out ? PERF_RECORD_MISC_SWITCH_OUT : 0,
			       cpu, task);
		state->world->on_sideband(&record);
		return;
	}
	record = begin(state, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, cpu, from);
	sideband_add(&record, (uint32_t[]){ to->pid, to->tid }, 8);
	state->world->on_sideband(&record);
	record = begin(state, PERF_RECORD_SWITCH_CPU_WIDE, 0, cpu, to);
	sideband_add(&record, (uint32_t[]){ from->pid, from->tid }, 8);
	state->world->on_sideband(&record);
}

static void make_access(struct state *state, struct operation *operation)
{
	static const uint8_t subclasses[] = { 0x00, 0x00, 0x00, 0x04, 0x10, 0x06, 0x1a, 0x2c };
	static const int far_sources[] = { 9, 10, 11, 12, 14 };
	bool l1d_miss = chance(state, 30), llc_access = l1d_miss && chance(state, 50);
	bool llc_miss = llc_access && chance(state, 50), remote = llc_miss && chance(state, 20);
	bool tlb_miss = chance(state, 10), store = chance(state, 30);

	operation->class = ACCESS;
	operation->subclass = subclasses[below(state, sizeof(subclasses))] | store;
	operation->address = HEAP_START + below(state, 1 + below(state, 512)) * 24;
	operation->events |= 1 << 2 | l1d_miss << 3 | 1 << 4 | tlb_miss << 5 | llc_access << 8 |
			     llc_miss << 9 | remote << 10 | (below(state, 16) == 0) << 11;
	operation->latency += l1d_miss * below(state, 40) + llc_miss * below(state, 900) +
			      tlb_miss * below(state, 200);
	if (!store)
		operation->source = remote     ? 13 :
				    llc_access ? far_sources[below(state, 5)] :
						 l1d_miss * 8;
}

static struct operation make_operation(struct state *state, const struct task *task)
{
	const struct world *world = state->world;
	struct operation operation = { *task,	       ++state->ticks, .events = 1 << 1,
				       .class = OTHER, .source = -1,   .file = task->file };
	uint64_t kind = below(state, 100);

	operation.latency = 3 + below(state, 12);
	operation.function =
		(int)below(state, 1 + below(state, 1 + below(state, world->functions)));
	operation.pc = CODE_START + state->libraries[task->file].first;
	if (world->kernel && chance(state, 10)) {
		operation.file = KERNEL;
		operation.function %= WORLD_KERNEL_FUNCTIONS;
		operation.pc = WORLD_KERNEL_START + FUNCTION_SIZE;
	}
	operation.pc += operation.function * FUNCTION_SIZE + below(state, FUNCTION_SIZE / 4) * 4;
	if (kind < 50) {
		make_access(state, &operation);
	} else if (kind < 75) {
		operation.class = BRANCH;
		operation.subclass = below(state, 3);
		operation.address = operation.pc + 16;
		operation.events |= chance(state, 40) << 6;
		operation.events |= chance(state, 15) << 7;
	} else if (world->sve) {
		operation.subclass = 0x08 | (below(state, 0x80) & 0x76);
	}
	return operation;
}

void world_run(const struct world *world)
{
	struct state state = { .world = world, .random = world->seed, .ticks = 1000000 };
	uint64_t done = 0;

	find_library(&state.libraries[ALPHA], "alpha");
	find_library(&state.libraries[BETA], "beta");
	if (world->kernel)
		map_kernel(&state);
	for (unsigned int act = 0; act < 4; act++) {
		uint64_t end = world->operations * (act + 1) / 4;

		start_act(&state, act);
		while (done < end) {
			const struct task *task = &state.tasks[below(&state, state.task_count)];
			uint32_t cpu = below(&state, WORLD_CPUS);

			switch_task(&state, cpu, task, false);
			for (uint64_t left = 1 + below(&state, 40); left && done < end;
			     left--, done++) {
				struct operation operation = make_operation(&state, task);

				world->on_operation(cpu, &operation);
			}
			switch_task(&state, cpu, task, true);
		}
	}
}
