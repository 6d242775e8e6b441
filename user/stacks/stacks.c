#include "stacks/stacks.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "loader/iterator.h"
#include "loader/probes.h"
#include "out/frames.h"

#define MIB (1U << 20)
#define RING_PER_CPU (MIB / 2)
#define OTHER_SEEN_IDS 32768 /* room beside the stacks for files and cgroups */

static uint32_t power_of_two_from(uint64_t least)
{
	uint32_t size = 1;

	while (size < least)
		size *= 2;
	return size;
}

struct stacks_config stacks_configure(struct bpf_object *object,
				      const struct stack_settings *settings, bool few_programs)
{
	uint32_t seen = power_of_two_from(2 * (settings->storage + OTHER_SEEN_IDS));
	uint64_t ring = possible_cpus() * RING_PER_CPU;

	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "seen"), seen);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "records"),
				 power_of_two_from(MIN(MAX(ring, 4 * MIB), 64 * MIB)));
	tables_size(object, few_programs ? MIB : 4 * MIB);
	return (struct stacks_config){
		.max_stacks = settings->storage,
		.seen_mask = seen - 1,
		.page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE)),
		.unwind_mode = settings->unwind_mode,
		.self_check = settings->self_check,
	};
}

static int map_seen(struct stacks *stacks, const struct bpf_map *seen)
{
	size_t size = bpf_map__max_entries(seen) * sizeof(__u64);
	void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(seen), 0);

	if (shared == MAP_FAILED)
		return log_error(-errno, "cannot map the table of stacks: %m; raise ulimit -v");
	stacks->seen = shared;
	stacks->seen_size = size;
	return 0;
}

int stacks_open(struct stacks *stacks, struct bpf_object *object,
		const struct stack_settings *settings, const struct stack_variables *variables)
{
	int err;

	stacks->variables = *variables;
	stacks->peeker = (struct peeker){ bpf_object__find_program_by_name(object, "peek_memory"),
					  variables->peek };
	stacks->images = (struct images){
		.paths = settings->paths,
		.memory = { peek_read, &stacks->peeker },
		.lines = settings->lines,
	};
	stacks->store = (struct stack_store){
		.images = &stacks->images,
		.boundaries = variables->boundaries,
		.limit = settings->storage,
	};
	stacks->copies = (struct copies){
		.store = &stacks->store,
		.tables = &stacks->tables,
		.peeker = &stacks->peeker,
		.by_frame_pointer = settings->unwind_mode == UNWIND_FP,
	};
	err = map_seen(stacks, bpf_object__find_map_by_name(object, "seen"));
	err = err ?: ksyms_open(&stacks->store.ksyms);
	return err ?: tables_open(&stacks->tables, object, variables->rules);
}

void stacks_close(struct stacks *stacks)
{
	if (stacks->seen)
		munmap(stacks->seen, stacks->seen_size);
	copies_free(&stacks->copies);
	ksyms_close(stacks->store.ksyms);
	store_free(&stacks->store);
	tables_close(&stacks->tables);
	images_free(&stacks->images);
}

int stacks_check_kernel(struct stacks *stacks, struct bpf_object *object)
{
	stacks->variables.peek->address = (uintptr_t)stacks_check_kernel;
	if (program_call(bpf_object__find_program_by_name(object, "find_own_code")) == 1)
		return 0;
	return log_unsupported("this kernel lays out address spaces in a way that is new to this "
			       "version; upgrade bpfprof, or use -K for kernel stacks only");
}

void stacks_receive(struct stacks *stacks, const void *record, size_t size)
{
	const struct kernel_stack_record *kernel = record;
	const struct user_stack_record *user = record;

	switch (user->header.kind) {
	case RECORD_USER_STACK:
		store_add_user(&stacks->store, user->id, user->frames,
			       FILLED_ENTRIES(user, frames, size), user->end);
		break;
	case RECORD_KERNEL_STACK:
		store_add_kernel(&stacks->store, kernel->id, kernel->frames,
				 FILLED_ENTRIES(kernel, frames, size));
		break;
	case RECORD_IMAGE:
		images_add(&stacks->images, record);
		break;
	default:
		copies_receive(&stacks->copies, record, size);
	}
}

void stacks_forget_unused(struct stacks *stacks)
{
	copies_forget_unused(&stacks->copies);
	store_forget_unused(&stacks->store);
	images_forget_unused(&stacks->images);
	tables_make_room(&stacks->tables, &stacks->images);
	memset(stacks->seen, 0, stacks->seen_size);
	*stacks->variables.stack_count = 0;
	__atomic_fetch_add(stacks->variables.generation, 1, __ATOMIC_SEQ_CST);
}

void stacks_report_losses(struct stacks *stacks, const struct loss_kind *store_full,
			  struct report *report)
{
	images_report_losses(&stacks->images, report);
	tables_report_losses(&stacks->tables, report);
	report_add_loss(report, store_full, stacks->copies.not_stored + stacks->store.not_found);
	stacks->copies.not_stored = stacks->store.not_found = 0;
}

void stacks_report_self_check(struct stacks *stacks, uint64_t disagreed, struct report *report)
{
	uint64_t checks = *stacks->variables.self_checks;
	json_t *result = json_object();

	row_set_number(result, "checked", (int64_t)(checks - stacks->self_checks_reported));
	row_set_number(result, "disagreed", (int64_t)disagreed);
	for (int afresh = 0; disagreed && afresh < 2; afresh++) {
		const struct stack *stack =
			store_named(&stacks->store, stacks->variables.disagreement[afresh]);

		json_object_set_new(result, afresh ? "fresh" : "cached", json_stack(stack));
	}
	json_object_set_new(report->fields, "self_check", result);
	stacks->self_checks_reported = checks;
}
