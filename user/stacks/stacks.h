/* The loader's half of bpf/unwind/: all its parts, joined to one BPF object. */
#pragma once

#include "stacks/copies.h"

struct stack_settings {
	struct sym_paths paths;
	enum unwind_mode unwind_mode;
	uint64_t storage;
	bool lines, self_check;
};

/* The object's variables, by their places in its skeleton. */
struct stack_variables {
	struct peek *peek;
	struct unwind_rule *rules;
	__u64 *boundaries, *stack_count, *self_checks, *disagreement;
	__u32 *generation;
};

/* Starts out zeroed, and must not move. */
struct stacks {
	struct peeker peeker;
	struct images images;
	struct tables tables;
	struct stack_store store;
	struct copies copies;

	struct stack_variables variables;
	void *seen;
	size_t seen_size;
	uint64_t self_checks_reported;
};

/* Before the object is loaded, and after. */
struct stacks_config stacks_configure(struct bpf_object *object,
				      const struct stack_settings *settings, bool few_programs);
int stacks_open(struct stacks *stacks, struct bpf_object *object,
		const struct stack_settings *settings, const struct stack_variables *variables);
void stacks_close(struct stacks *stacks);

/* Refuses a kernel in whose address spaces BPF cannot find our own code. */
int stacks_check_kernel(struct stacks *stacks, struct bpf_object *object);

/* Takes any record that bpf/unwind/ sends, but a cgroup's. */
void stacks_receive(struct stacks *stacks, const void *record, size_t size);

/*
 * Drops what has been neither announced nor passed to store_keep() since the last call, and all
 * names. The BPF side then announces anew whatever it still meets.
 */
void stacks_forget_unused(struct stacks *stacks);

/* After naming. `disagreed` is the report's count of failed self-checks. */
void stacks_report_losses(struct stacks *stacks, const struct loss_kind *store_full,
			  struct report *report);
void stacks_report_self_check(struct stacks *stacks, uint64_t disagreed, struct report *report);
