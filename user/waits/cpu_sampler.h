/* Runs a BPF program from a timer on every CPU. */
#pragma once

#include <bpf/libbpf.h>

#include "loader/cpu_watch.h"
#include "model/report.h"

/* A zeroed one is closed. */
struct cpu_sampler {
	VEC(int) events;
	const struct bpf_program *program;
	uint64_t hz;
	bool on, misses_a_cpu;
	struct cpu_watch watch;
};

/* Whether this process may open such timers. Silent; returns a negative errno. */
int cpu_sampler_probe(void);
/* They start switched off. Silent; returns a negative errno, and then leaves nothing open. */
int cpu_sampler_open(struct cpu_sampler *sampler, const struct bpf_program *program, uint64_t hz);
/* Needs no privilege. */
void cpu_sampler_switch(struct cpu_sampler *sampler, bool on);
/* Takes in CPUs that have come online. */
void cpu_sampler_poll(struct cpu_sampler *sampler);
void cpu_sampler_report_losses(struct cpu_sampler *sampler, struct report *report);
void cpu_sampler_close(struct cpu_sampler *sampler);
