/*
 * The names of one process's JIT code. A frame keeps the name that its address had when its stack
 * arrived, as the runtime may later put other code there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct jit;

/* As perfmap_new(), but it touches no file until the first use. */
struct jit *jit_new(pid_t pid, pid_t inner_pid, uid_t uid);
void jit_free(struct jit *jit);

/* For a frame of a stack that has just arrived. Returns the offset to ask for its name by. */
uint64_t jit_meet(struct jit *jit, uint64_t offset, uint64_t arrived_ns);
/* NULL if the map has no name for it yet. Valid until the next call for this process. */
const char *jit_name(struct jit *jit, uint64_t met);
/* Reads what the map has gained. The two above do so themselves, but not at every call. */
void jit_refresh(struct jit *jit);

/* Whether any frame has a name, which the map could then come to contradict. */
bool jit_has_names(const struct jit *jit);
/* Whether, since the last call, the map has given a frame's address to other code. */
bool jit_take_replacement(struct jit *jit);
/* How many of the map's lines were unusable, since the last call. */
uint64_t jit_take_bad_lines(struct jit *jit);
bool jit_map_was_refused(const struct jit *jit);
