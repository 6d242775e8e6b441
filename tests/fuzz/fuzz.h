/* One libFuzzer program for all parsers. $FUZZ_TARGET chooses one; see scripts/fuzz. */
#pragma once

#include "base/log.h"
#include "base/util.h"

struct fuzz_input {
	const uint8_t *bytes;
	size_t size;
};

/* In files.c: what commands read. */
void fuzz_perfdata(struct fuzz_input input);
void fuzz_spe(struct fuzz_input input);
void fuzz_saved(struct fuzz_input input);
void fuzz_audit(struct fuzz_input input);

/* In code.c: what traced programs are made of. */
void fuzz_unwind(struct fuzz_input input);
void fuzz_code(struct fuzz_input input);
void fuzz_resume(struct fuzz_input input);
void fuzz_elf(struct fuzz_input input);
void fuzz_go(struct fuzz_input input);

/* In runtimes.c: the memory of an interpreter or a virtual machine. */
void fuzz_runtimes(struct fuzz_input input);

/* In names.c: lines of text. */
void fuzz_perfmap(struct fuzz_input input);
void fuzz_kallsyms(struct fuzz_input input);
void fuzz_events(struct fuzz_input input);

/* A broken promise is a finding, like a crash. */
#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Writes the file `path`, which is relative to a scratch directory, and returns `path`. */
const char *fuzz_write(const char *path, struct fuzz_input input);

/* The errors and warnings of this input. */
extern struct captured_log fuzz_said;
/* A failure has been told, with a remedy, and a success has no error. */
void require_told(int result);
