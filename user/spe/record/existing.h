/* What was there before a recording began, and so has to be written into it from /proc. */
#pragma once

#include "base/parse.h"
#include "perf/data/writer.h"

/* Appends the ids of a process's threads, or with pid 0 those of all processes. */
void existing_ids(pid_t pid, id_list *ids);

/* Its threads' names and its code. `id` may be any thread's. False if /proc refuses the latter. */
bool existing_write_process(struct perf_writer *writer, pid_t id);
/* Nothing if /proc hides the addresses. */
void existing_write_kernel(struct perf_writer *writer);
