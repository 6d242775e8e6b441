/*
 * The names of one process's JIT code. An address keeps the name that it had when a stack first
 * passed through it, as the runtime may later put other code there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct jit;

/* As perfmap_new(), but it touches no file until the first use. */
struct jit *jit_new(pid_t pid, pid_t inner_pid, uid_t uid);
void jit_free(struct jit *jit);

/* Call it when a stack through `address` arrives. */
void jit_meet(struct jit *jit, uint64_t address);
/* NULL if the map has no name for it yet. Valid until the next call for this process. */
const char *jit_name(struct jit *jit, uint64_t address);
/* Reads what the map has gained. The two above do so themselves, but not at every call. */
void jit_refresh(struct jit *jit);

/* How many of the map's lines were unusable, since the last call. */
uint64_t jit_take_bad_lines(struct jit *jit);
bool jit_map_was_refused(const struct jit *jit);
