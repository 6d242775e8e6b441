/* Runs a BPF program from a timer on every CPU. */
#pragma once

#include <bpf/libbpf.h>

#include "base/vec.h"

/* Starts out zeroed. */
struct cpu_sampler {
	VEC(int) events;
};

/* They start switched off. Silent; returns a negative errno, and then leaves nothing open. */
int cpu_sampler_open(struct cpu_sampler *sampler, const struct bpf_program *program, uint64_t hz);
/* Needs no privilege. */
void cpu_sampler_switch(struct cpu_sampler *sampler, bool on);
void cpu_sampler_close(struct cpu_sampler *sampler);
