#include "perf/data/tasks.h"

#include <stdio.h>

#include "base/hash.h"

/* Bounds the work for one address where processes fork on and on without an exec. */
#define MAX_ANCESTORS 1024

/* Mappings are only added: the kernel reports no unmapping, and a later one hides an earlier. */
struct address_space {
	VEC(struct recorded_mapping) mappings; /* oldest first */
	const struct address_space *parent;
	size_t inherited; /* how many mappings the parent had at the fork */
};

/* A stretch of a thread id's life with one name and one address space. */
struct stint {
	uint64_t since;
	uint32_t pid;
	const char *comm;
	struct address_space *space;
};

struct thread {
	uint32_t tid;
	VEC(struct stint) stints; /* never empty */
	UT_hash_handle hh;
};

struct task_change {
	uint64_t time;
	size_t order;
	uint16_t type, misc;
	uint32_t pid, tid;
	union {
		struct {
			uint32_t pid, tid;
		} parent;
		const char *comm;
		struct recorded_mapping mapping;
	};
};

const char *build_id_text(struct pool *pool, const uint8_t *bytes, size_t size)
{
	char text[2 * PERF_BUILD_ID_SIZE + 1] = "";

	for (size_t i = 0; i < MIN(size, PERF_BUILD_ID_SIZE); i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	return size ? intern(pool, text) : NULL;
}

static struct recorded_mapping mapping_of(struct tasks *tasks, const struct perf_record *record)
{
	const struct perf_mmap *map = &record->mmap;
	const struct recorded_file file = {
		.path = intern(&tasks->pool, map->path),
		.build_id = build_id_text(&tasks->pool, map->build_id, map->build_id_size),
	};

	return (struct recorded_mapping){
		.since = record->origin.time,
		.start = map->start,
		.end = map->start + MIN(map->length, UINT64_MAX - map->start),
		.offset = map->offset,
		.file = intern_bytes(&tasks->pool, &file, sizeof(file)),
	};
}

void tasks_note(struct tasks *tasks, const struct perf_record *record)
{
	struct task_change change = {
		.time = record->origin.time,
		.order = tasks->changes.len,
		.type = record->type,
		.misc = record->misc,
	};

	if (record->type == PERF_RECORD_FORK) {
		change.pid = record->task.pid;
		change.tid = record->task.tid;
		change.parent.pid = record->task.ppid;
		change.parent.tid = record->task.ptid;
	} else if (record->type == PERF_RECORD_COMM) {
		change.pid = record->comm.pid;
		change.tid = record->comm.tid;
		change.comm = intern(&tasks->pool, record->comm.name);
	} else if ((record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
		   record->mmap.executable) {
		change.pid = record->mmap.pid;
		change.tid = record->mmap.tid;
		change.mapping = mapping_of(tasks, record);
	} else {
		return;
	}
	vec_push(&tasks->changes, change);
}

static struct address_space *new_space(struct tasks *tasks, const struct address_space *parent)
{
	struct address_space *space = xnew(struct address_space);

	space->parent = parent;
	space->inherited = parent ? parent->mappings.len : 0;
	vec_push(&tasks->spaces, space);
	return space;
}

static struct thread *find_thread(struct thread *threads, uint32_t tid)
{
	return hash_find(threads, &tid);
}

static void begin_stint(struct tasks *tasks, uint32_t tid, struct stint stint)
{
	struct thread *thread = find_thread(tasks->threads, tid);

	if (!thread) {
		thread = xnew(struct thread);
		thread->tid = tid;
		hash_add(tasks->threads, tid, thread);
	}
	vec_push(&thread->stints, stint);
}

static const struct stint *latest_stint(const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	const struct thread *thread = find_thread(tasks->threads, tid);
	const struct stint *stint = thread ? &thread->stints.at[thread->stints.len - 1] : NULL;

	return stint && stint->pid == pid ? stint : NULL;
}

/* A thread that turns up unannounced belongs to its process, which is made up if need be. */
static struct stint current_stint(struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time)
{
	const struct stint *own = latest_stint(tasks, pid, tid), *leader;
	struct stint stint = { .since = time, .pid = pid };

	if (own)
		return *own;
	leader = latest_stint(tasks, pid, pid);
	stint.space = leader ? leader->space : new_space(tasks, NULL);
	stint.comm = leader ? leader->comm : NULL;
	if (!leader && tid != pid)
		begin_stint(tasks, pid, stint);
	begin_stint(tasks, tid, stint);
	return stint;
}

static void apply_fork(struct tasks *tasks, const struct task_change *change)
{
	struct stint stint;

	/* That is how perf lists threads that were there before it, and nothing is inherited. */
	if (change->misc & PERF_RECORD_MISC_FORK_EXEC) {
		current_stint(tasks, change->pid, change->tid, change->time);
		return;
	}
	stint = current_stint(tasks, change->parent.pid, change->parent.tid, change->time);
	if (change->pid != change->parent.pid)
		stint.space = new_space(tasks, stint.space);
	stint.since = change->time;
	stint.pid = change->pid;
	begin_stint(tasks, change->tid, stint);
}

static void apply_comm(struct tasks *tasks, const struct task_change *change)
{
	struct stint stint = current_stint(tasks, change->pid, change->tid, change->time);

	if (change->misc & PERF_RECORD_MISC_COMM_EXEC)
		stint.space = new_space(tasks, NULL);
	stint.since = change->time;
	stint.comm = change->comm;
	begin_stint(tasks, change->tid, stint);
}

static void apply_mapping(struct tasks *tasks, const struct task_change *change)
{
	struct address_space *space = tasks->kernel;

	if (change->pid != PERF_UNKNOWN) {
		space = current_stint(tasks, change->pid, change->tid, change->time).space;
		tasks->only_pid = !tasks->only_pid || tasks->only_pid == change->pid ? change->pid :
										       PERF_UNKNOWN;
	}
	vec_push(&space->mappings, change->mapping);
}

static int by_time(const void *left, const void *right)
{
	const struct task_change *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->order, b->order);
}

void tasks_settle(struct tasks *tasks)
{
	tasks->kernel = new_space(tasks, NULL);
	/* No record introduces the idle task. */
	begin_stint(tasks, 0, (struct stint){ .comm = "swapper", .space = new_space(tasks, NULL) });
	vec_sort(&tasks->changes, by_time);
	vec_each(change, &tasks->changes) {
		if (change->type == PERF_RECORD_FORK)
			apply_fork(tasks, change);
		else if (change->type == PERF_RECORD_COMM)
			apply_comm(tasks, change);
		else
			apply_mapping(tasks, change);
	}
	vec_free(&tasks->changes);
}

static void thread_free(struct thread *thread)
{
	vec_free(&thread->stints);
	free(thread);
}

void tasks_free(struct tasks *tasks)
{
	vec_each(space, &tasks->spaces) {
		vec_free(&(*space)->mappings);
		free(*space);
	}
	vec_free(&tasks->spaces);
	vec_free(&tasks->changes);
	hash_free(tasks->threads, thread_free);
	pool_free(&tasks->pool);
}

/* How many of the items, which each begin with their time, are no later than `time`. */
static size_t count_until(const void *items, size_t count, size_t size, uint64_t time)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void view_space(struct task_view *view, const struct address_space *space, uint64_t time)
{
	const struct recorded_mapping *all = space->mappings.at;
	size_t count = count_until(all, space->mappings.len, sizeof(*all), time);

	view->space = space;
	view->mappings = count;
	if (count)
		view->since = MAX(view->since, all[count - 1].since);
	if (count < space->mappings.len)
		view->until = MIN(view->until, all[count].since - 1);
}

bool tasks_view(const struct tasks *tasks, uint32_t tid, uint64_t time, struct task_view *view)
{
	const struct thread *thread = find_thread(tasks->threads, tid);
	const struct stint *stints;
	size_t index;

	*view = (struct task_view){ .until = UINT64_MAX, .pid = PERF_UNKNOWN, .tid = tid };
	if (!thread)
		return false;
	stints = thread->stints.at;
	index = count_until(stints, thread->stints.len, sizeof(*stints), time);
	index -= index > 0;
	view->pid = stints[index].pid;
	view->comm = stints[index].comm;
	view->since = index ? stints[index].since : 0;
	if (index + 1 < thread->stints.len)
		view->until = stints[index + 1].since - 1;
	view_space(view, stints[index].space, time);
	return true;
}

struct task_view tasks_kernel_view(const struct tasks *tasks)
{
	return (struct task_view){ .space = tasks->kernel,
				   .mappings = tasks->kernel->mappings.len };
}

bool task_view_mapping(const struct task_view *view, uint64_t address,
		       struct recorded_mapping *found)
{
	const struct address_space *space = view->space;
	uint64_t low = 0, high = UINT64_MAX;
	size_t count = view->mappings;

	for (int depth = 0; space && depth < MAX_ANCESTORS; depth++) {
		while (count--) {
			const struct recorded_mapping *mapping = &space->mappings.at[count];

			if (address >= mapping->end) {
				low = MAX(low, mapping->end);
			} else if (address < mapping->start) {
				high = MIN(high, mapping->start);
			} else {
				*found = *mapping;
				found->start = MAX(low, mapping->start);
				found->end = MIN(high, mapping->end);
				found->offset += found->start - mapping->start;
				return true;
			}
		}
		count = space->inherited;
		space = space->parent;
	}
	return false;
}

const struct recorded_mapping *task_view_named(const struct task_view *view, const char *prefix)
{
	for (size_t i = 0; i < view->mappings; i++)
		if (after_prefix(view->space->mappings.at[i].file->path, prefix))
			return &view->space->mappings.at[i];
	return NULL;
}
