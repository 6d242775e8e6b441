/* What is traced: the loader's half of bpf/lib/target.h. */
#pragma once

#include <bpf/libbpf.h>

#include "abi/target.h"
#include "run/options.h"
#include "sys/launch.h"
#include "sys/process.h"

struct target {
	const struct target_options *options;
	struct target_config config;
	VEC(struct watched) watched;
	char *label; /* for reports: "pid 12 (redis)", "command make -j4", "everything" */
	struct child child; /* COMMAND, held before its exec until target_release() */
};

/* Checks that all that was named exists. `mask` is the signal mask for COMMAND. */
int target_open(struct target *target, const struct target_options *options, const sigset_t *mask);
/* A target that no thread matches. */
void target_open_empty(struct target *target, const struct target_options *options);
int target_release(struct target *target);
/* Whether all that was named by id has exited; never, if nothing was. */
bool target_has_ended(struct target *target);
/* " of pid 12", or "" for everything. The caller frees it. */
char *target_describe(const struct target *target);
void target_close(struct target *target);

/* Before the object is loaded. `config` is its skeleton's rodata->target. */
void target_configure(const struct target *target, struct bpf_object *object,
		      struct target_config *config);
/* Once it is attached: marks the threads that exist. */
int target_enrol(const struct target *target, struct bpf_object *object);
