/* Reads the journals of all CPUs as one, in the order of time: the loader's half of
 * waits/journal.h. */
#pragma once

#include <bpf/libbpf.h>
#include <stdint.h>

#include "abi/journal.h"
#include "base/vec.h"

typedef void (*entry_handler)(void *context, const struct journal_entry *entry);

struct wait_journal {
	const struct journal_entry *entries;
	struct journal_cursor *cursors;
	size_t cpus, size; /* entries for all of them */
	VEC(struct lane) lanes;
	uint64_t handled;
};

/* Before the object is loaded. A `small` journal has down to an eighth of the room. */
void wait_journal_configure(struct bpf_map *entries, struct bpf_map *cursors, bool small);
int wait_journal_open(struct wait_journal *journal, const struct bpf_map *entries,
		      const struct bpf_map *cursors);
/* Takes a zeroed journal too. */
void wait_journal_close(struct wait_journal *journal);

/*
 * Handles the entries that were written up to `until`, which must have passed: then all that led to
 * them is there too. Returns false if it stopped short because `deadline` came.
 */
bool wait_journal_read(struct wait_journal *journal, uint64_t until, uint64_t deadline,
		       entry_handler handle, void *context);
/* In a pause: since when a CPU has been idle is no longer known. */
void wait_journal_forget_cpus(struct wait_journal *journal);
/* The entries that found no room, since the start. */
uint64_t wait_journal_dropped(const struct wait_journal *journal);
