/* The collector behind offwake: the loader's half of bpf/waits.bpf.c. */
#pragma once

#include "abi/waits.h"
#include "run/run.h"
#include "sym/objfile.h"

#define DEFAULT_STACK_STORAGE 32768

struct waits_settings {
	struct waits_config filter; /* but for hide_idle, which follows from the target */
	struct sym_paths paths;
	enum unwind_mode unwind_mode;
	uint64_t stack_storage, top;
	bool idle, lines, delimit, self_check;
};

struct waits_settings waits_defaults(void);

/* `settings` must outlive the collector. Once it has been run, free() it. */
struct collector *waits_new(const struct waits_settings *settings);
