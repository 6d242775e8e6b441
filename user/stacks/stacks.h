/* The loader's half of bpf/unwind/: all its parts, joined to one BPF object. */
#pragma once

#include "loader/spool.h"
#include "stacks/kernel_side.h"

struct stack_settings {
	struct sym_paths paths;
	enum unwind_mode unwind_mode;
	uint64_t storage;
	bool lines, self_check;
	bool native_only; /* without the frames of language runtimes */
};

struct stacks {
	const struct spool *spool;
	struct kernel_side kernel;
	struct images images;
	struct tables tables;
	struct stack_store store;
	struct copies copies;

	uint64_t polled_ns, forgot_ns;
	uint64_t survivors; /* the stacks in the store just after forgetting */
	uint64_t announced; /* stacks, from then to the start of the last report */
	uint64_t self_checks_reported;
};

bool stacks_read_runtimes(const struct stack_settings *settings);

/* In this order: before the object is opened, before it is loaded, and after that. */
int stacks_start_reader(void);
struct stacks_config stacks_configure(struct bpf_object *object,
				      const struct stack_settings *settings, uint32_t unwind_rows);
/* `stacks` must not move afterwards. The spool is kept filling while a file is waited for. */
int stacks_open(struct stacks *stacks, struct bpf_object *object,
		const struct stack_settings *settings, struct stack_variables variables,
		struct spool *spool);
/* Stops the reader too. It takes zeroed stacks, for a start that failed early. */
void stacks_close(struct stacks *stacks);

/* Refuses a kernel in whose address spaces BPF cannot find our own code. */
int stacks_check_kernel(struct stacks *stacks, struct bpf_object *object);

/* Takes any record that bpf/unwind/ sends, but a cgroup's. */
void stacks_receive(struct stacks *stacks, const void *record, size_t size);

/* Call it a few times a second. */
void stacks_poll(struct stacks *stacks);
/* Call it first in each report: the time up to the next one may add a whole store of stacks. */
void stacks_begin_report(struct stacks *stacks);
/* Whether a report that others follow should call stacks_forget_unused() before it names stacks. */
bool stacks_should_forget(const struct stacks *stacks, uint64_t now);
/*
 * Drops what has been neither announced nor passed to store_keep() since the last call, and all
 * names. The BPF side then announces anew whatever it still meets.
 */
void stacks_forget_unused(struct stacks *stacks);

/* After naming. `disagreed` is the report's count of failed self-checks. */
void stacks_report_losses(struct stacks *stacks, const struct loss_kind *store_full,
			  struct report *report);
void stacks_report_self_check(struct stacks *stacks, uint64_t disagreed, struct report *report);
