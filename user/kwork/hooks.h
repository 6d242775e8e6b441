/* Which of the kwork programs a question needs, and which of them this kernel can run. */
#pragma once

#include "kwork/collector.h"

struct kwork_bpf;

/*
 * Fills in the skeleton's configuration and chooses its programs. A type whose tracepoints are
 * missing is dropped with a warning, and added to `dropped`; it is an error if none is left.
 */
int kwork_choose_hooks(struct kwork_bpf *skel, const struct kwork_options *options,
		       const struct target *target, unsigned int *dropped);
