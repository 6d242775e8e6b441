/* The threads of a recording, with their names and executable mappings as of any time. */
#pragma once

#include "base/intern.h"
#include "perf/data/record.h"

/* Equal ones are the same pointer. */
struct recorded_file {
	const char *path;
	const char *build_id; /* in hexadecimal; NULL unless the mapping had it */
};

struct recorded_mapping {
	uint64_t since, start, end, offset;
	const struct recorded_file *file;
};

/* A thread as it was for a while. */
struct task_view {
	uint64_t since, until; /* both included */
	uint32_t pid, tid;
	const char *comm; /* NULL if unknown */
	const struct address_space *space; /* NULL if unknown */
	size_t mappings; /* how many of the space's it had by then */
};

/* Starts out zeroed. */
struct tasks {
	struct pool pool;
	VEC(struct task_change) changes;
	struct thread *threads;
	VEC(struct address_space *) spaces;
	struct address_space *kernel;
	uint32_t only_pid; /* if the recording maps code in just one process; else 0 or unknown */
};

/* Takes records in any order, and ignores those that do not tell. */
void tasks_note(struct tasks *tasks, const struct perf_record *record);
/* Call it once, after the last record and before the first question. */
void tasks_settle(struct tasks *tasks);
void tasks_free(struct tasks *tasks);

/* False, and a view without name or space, for a thread that the recording never mentions. */
bool tasks_view(const struct tasks *tasks, uint32_t tid, uint64_t time, struct task_view *view);
struct task_view tasks_kernel_view(const struct tasks *tasks);

/* The mapping at `address`, cut down to the part that no later one covers; or false. */
bool task_view_mapping(const struct task_view *view, uint64_t address,
		       struct recorded_mapping *found);
/* The first of its own mappings whose path starts so, or NULL. */
const struct recorded_mapping *task_view_named(const struct task_view *view, const char *prefix);

/* Interned in `pool`. */
const char *build_id_text(struct pool *pool, const uint8_t *bytes, size_t size);
