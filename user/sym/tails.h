/*
 * Names for the hidden functions in which a stripped C library waits for a thread or a mutex. The
 * exported one jumps there and leaves no frame, so nothing else would tell such a wait's kind.
 */
#pragma once

#include "base/vec.h"
#include "sym/elffile.h"

struct tail {
	uint64_t start, end;
	const char *name;
};

/* Starts out zeroed. */
struct tails {
	bool is_loaded;
	VEC(struct tail) found;
};

/* "name@tail" if `address` is in a function to which one of those jumps, or else NULL. */
const char *tail_name(struct tails *tails, struct elf_file *elf, uint64_t address);
void tails_close(struct tails *tails);
