/*
 * Loading and attaching a skeleton's programs, and reading its loss counters:
 *
 *	probes_prepare(&probes, options->btf);
 *	skel = NAME_bpf__open_opts(&probes.open_options);
 *	... set its constants ...
 *	probes_load(&probes, skel->skeleton);
 *	probes_attach(&probes);
 *
 * The first two steps explain a kernel or a privilege that falls short, in one line.
 */
#pragma once

#include <bpf/libbpf.h>

#include "abi/types.h"
#include "model/report.h"

/* How often a hook can fire, and so what becomes of it in a pause. */
enum hook_pace {
	HOOK_FREQUENT, /* with each switch or packet: it is detached */
	HOOK_OF_INTERRUPTS, /* it stays for as long as that costs less than detaching it */
	HOOK_RARE, /* it stays */
	HOOK_PACES,
};

/* Starts out zeroed. */
struct probes {
	struct bpf_object_open_opts open_options;
	struct bpf_object *object;
	VEC(struct bpf_link *) links[HOOK_PACES];
	uint64_t hooks_ns_at_pause;
	unsigned int pauses_without_interrupts; /* that are still to come */
	uint64_t reported[LOSS_SLOTS], reported_misses;
};

/* `btf` is the value of --btf, or NULL. */
int probes_prepare(struct probes *probes, const char *btf);
/* For a skeleton that would not open. */
int probes_open_failed(void);
int probes_load(struct probes *probes, struct bpf_object_skeleton *skeleton);

/* Attaches each loaded tp_btf program, in the order of the source, unless its autoattach is off. */
int probes_attach(struct probes *probes);
/* Keeps a link made by hand, to be detached with the rest. */
void probes_keep(struct probes *probes, struct bpf_link *link);
void probes_detach(struct probes *probes);
/* Detach and attach again the most frequent of those. The object's `paused` stills the others. */
int probes_pause(struct probes *probes);
int probes_resume(struct probes *probes);

/* Adds what was lost since the last call. `kinds` is indexed as the object numbers its losses. */
int probes_report_losses(struct probes *probes, const struct loss_kind *kinds, size_t count,
			 struct report *report);

/* The length of a per-CPU value. Unlike libbpf's count and its checked calls, it needs no /sys. */
size_t possible_cpus(void);

/*
 * The room for a table or ring that fills by so much for each CPU: `each` times those that are
 * online, within the bounds. A virtual machine may declare hundreds more that never come.
 */
uint64_t room_for_cpus(uint64_t each, uint64_t least, uint64_t most);

/* Sums a per-CPU array's entry of `count` 64-bit counters into `sums`. */
int percpu_sum(const struct bpf_map *map, __u32 index, uint64_t *sums, size_t count);

/* Returns once every program that was running has finished, as after switching maps. */
void probes_quiesce(void);
