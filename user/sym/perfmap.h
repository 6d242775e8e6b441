/* Names for JIT code, from the /tmp/perf-PID.map that its runtime writes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct perfmap;

/*
 * `inner_pid` is the pid that the process knows itself by. A file that belongs to neither `uid`
 * nor root is not believed. Refresh it once while the process lives: that takes hold of the
 * process's /tmp, as the file may come later.
 */
struct perfmap *perfmap_new(pid_t pid, pid_t inner_pid, uid_t uid);
void perfmap_free(struct perfmap *map);

/* Reads what was appended since the last call. Returns how many of those lines were unusable. */
uint64_t perfmap_refresh(struct perfmap *map);

/* Grows whenever an entry is displaced or dropped. */
uint64_t perfmap_replacements(const struct perfmap *map);

/* Whether the last refresh found a file that it could not read, or did not believe. */
bool perfmap_refused(const struct perfmap *map);

/* The newest entry that covers `address`, valid until the next refresh; NULL without one. */
const char *perfmap_lookup(struct perfmap *map, uint64_t address);
/* Whether a name that it gave is from a last line that may yet grow. */
bool perfmap_is_unfinished(const struct perfmap *map, const char *name);
