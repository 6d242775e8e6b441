/* What the other files of stacks/ need of the kernel, done with the maps and programs of BPF. */
#pragma once

#include <bpf/libbpf.h>

#include "stacks/copies.h"

/* The object's variables, by their places in its skeleton. */
struct stack_variables {
	struct peek *peek;
	struct peek_list *peek_list;
	struct image_peek *image_peek;
	struct unwind_rule *rules;
	struct runtime_table *runtimes;
	struct thread_name *thread_names;
	__u64 *rule_cache, *boundaries, *stack_count, *self_checks, *disagreement;
	__u8 *editions;
	__u32 *generation, *reader_pid;
};

#define STACK_VARIABLES(skel) \
	((struct stack_variables){ \
		.peek = &(skel)->bss->peek, \
		.peek_list = &(skel)->bss->peek_list, \
		.image_peek = &(skel)->bss->image_peek, \
		.rules = (skel)->bss->unwind_rules, \
		.runtimes = &(skel)->bss->runtimes, \
		.thread_names = (skel)->bss->thread_names, \
		.rule_cache = (skel)->bss->rule_cache, \
		.boundaries = (skel)->bss->boundaries, \
		.stack_count = &(skel)->data_counters->stack_count, \
		.self_checks = &(skel)->bss->self_checks, \
		.disagreement = (skel)->bss->disagreement, \
		.editions = (skel)->bss->editions, \
		.generation = &(skel)->bss->generation, \
		.reader_pid = &(skel)->bss->observer.reader, \
	})

struct shared_map {
	void *at;
	size_t size;
};

struct kernel_side {
	struct stack_variables variables;
	struct bpf_program *peek_memory, *gather_memory, *touch_image, *peek_image;
	const struct bpf_map *chunks, *residents;
	struct shared_map seen, rows;
	struct ksyms *ksyms;
};

/* Before the object is loaded. `ids` is a power of two, and `rows` are of unwind rules. */
void kernel_side_size(struct bpf_object *object, uint32_t ids, uint32_t rows);
/* After it is loaded. `side` must not move afterwards. */
int kernel_side_open(struct kernel_side *side, struct bpf_object *object,
		     struct stack_variables variables);
/* Takes a zeroed one too. */
void kernel_side_close(struct kernel_side *side);

struct memory_reader kernel_side_image_memory(struct kernel_side *side);
struct peeker kernel_side_peeker(struct kernel_side *side);
struct kernel_namer kernel_side_namer(struct kernel_side *side);
struct rule_maps kernel_side_rule_maps(struct kernel_side *side);
struct runtime_maps kernel_side_runtime_maps(struct kernel_side *side);

/* Has the BPF side announce anew whatever it meets from now on. */
void kernel_side_forget(struct kernel_side *side);
/* Gives the stacks that pass through an anonymous image other ids from now on. */
void kernel_side_new_edition(struct kernel_side *side, uint64_t image);
