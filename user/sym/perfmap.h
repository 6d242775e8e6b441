/* Names for JIT code, from the /tmp/perf-PID.map that its runtime writes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct perfmap;

/*
 * Call it while the process lives: it keeps hold of the process's /tmp, as the file may come
 * later. `inner_pid` is the pid that the process knows itself by. A file that belongs to neither
 * `uid` nor root is not believed.
 */
struct perfmap *perfmap_new(pid_t pid, pid_t inner_pid, uid_t uid);
void perfmap_free(struct perfmap *map);

/* Reads what was appended since the last call. Returns how many of those lines were unusable. */
uint64_t perfmap_refresh(struct perfmap *map);

/* Whether the last refresh found a file that it could not read, or did not believe. */
bool perfmap_refused(const struct perfmap *map);

/* The newest entry that covers `address`, valid until the next refresh; NULL without one. */
const char *perfmap_lookup(struct perfmap *map, uint64_t address);
