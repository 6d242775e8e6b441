#include "stacks/stacks.h"

#include <malloc.h>

#include "base/util.h"
#include "loader/iterator.h"
#include "out/frames.h"
#include "sym/files/files.h"
#include "sym/files/reader.h"

#define OTHER_SEEN_IDS 32768 /* room beside the stacks for files and cgroups */
#define POLL_EVERY_NS (40 * NS_PER_MS)
#define FORGET_EVERY_NS (10 * NS_PER_S)
#define FORGET_AFTER_IMAGES 1024

/* So many stacks may be left from earlier reports when the time up to the next one begins. */
static uint64_t most_left_over(uint64_t storage)
{
	return storage / 2;
}

/* Runtimes are found in the stacks that the loader walks, and frame pointers need no loader. */
bool stacks_read_runtimes(const struct stack_settings *settings)
{
	return !settings->native_only && settings->unwind_mode != UNWIND_FP;
}

int stacks_start_reader(void)
{
	return reader_start();
}

struct stacks_config stacks_configure(struct bpf_object *object,
				      const struct stack_settings *settings, uint32_t unwind_rows)
{
	uint32_t seen = 1;

	while (seen < 2 * (settings->storage + most_left_over(settings->storage) + OTHER_SEEN_IDS))
		seen *= 2;
	kernel_side_size(object, seen, unwind_rows);
	return (struct stacks_config){
		.max_stacks = settings->storage,
		.seen_mask = seen - 1,
		.page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE)),
		.unwind_mode = settings->unwind_mode,
		.self_check = settings->self_check,
		.runtimes = stacks_read_runtimes(settings),
		.lines = settings->lines,
	};
}

static void keep_collecting(void *spool)
{
	spool_fill(spool);
}

int stacks_open(struct stacks *stacks, struct bpf_object *object,
		const struct stack_settings *settings, struct stack_variables variables,
		struct spool *spool)
{
	struct kernel_side *kernel = &stacks->kernel;
	int err = kernel_side_open(kernel, object, variables);

	if (err)
		return err;
	stacks->spool = spool;
	*variables.reader_pid = reader_pid();
	reader_while_waiting(keep_collecting, spool);
	stacks->images =
		images_new(settings->paths, kernel_side_image_memory(kernel), settings->lines);
	stacks->tables = tables_new(&stacks->images, kernel_side_rule_maps(kernel));
	stacks->store = store_new(&stacks->images, kernel_side_namer(kernel), variables.boundaries,
				  settings->storage);
	if (stacks_read_runtimes(settings))
		stacks->store.runtimes = runtimes_new(&stacks->images, kernel_side_peeker(kernel),
						      kernel_side_runtime_maps(kernel));
	stacks->copies = copies_new(&stacks->store, &stacks->tables, kernel_side_peeker(kernel),
				    settings->unwind_mode == UNWIND_FP);
	stacks->forgot_ns = now_ns();
	return 0;
}

/* The reader goes first and takes its files along, so that we wait for no closing of one. */
void stacks_close(struct stacks *stacks)
{
	reader_stop();
	copies_free(&stacks->copies);
	store_free(&stacks->store);
	runtimes_free(stacks->store.runtimes);
	tables_free(&stacks->tables);
	images_free(&stacks->images);
	file_forget_reader();
	kernel_side_close(&stacks->kernel);
}

int stacks_check_kernel(struct stacks *stacks, struct bpf_object *object)
{
	stacks->kernel.variables.peek->address = (uintptr_t)stacks_check_kernel;
	if (program_call(bpf_object__find_program_by_name(object, "find_own_code")) == 1)
		return 0;
	return log_unsupported("this kernel lays out address spaces in a way that is new to this "
			       "version; upgrade bpfprof, or use -K for kernel stacks only");
}

void stacks_receive(struct stacks *stacks, const void *record, size_t size)
{
	const struct kernel_stack_record *kernel = record;
	const struct user_stack_record *user = record;

	stacks->images.arrived_ns = stacks->spool->arrived_ns;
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
	case RECORD_SCRIPT_CODE:
	case RECORD_SCRIPT_THREAD:
		runtimes_receive(stacks->store.runtimes, record, size);
		break;
	default:
		copies_receive(&stacks->copies, record, size);
	}
}

void stacks_poll(struct stacks *stacks)
{
	uint64_t now = now_ns(), replaced;

	if (now < stacks->polled_ns + POLL_EVERY_NS)
		return;
	stacks->polled_ns = now;
	if (images_retry(&stacks->images, now))
		tables_drop_provisional(&stacks->tables);
	replaced = images_find_replaced_code(&stacks->images);
	if (replaced)
		kernel_side_new_edition(&stacks->kernel, replaced);
}

void stacks_begin_report(struct stacks *stacks)
{
	stacks->announced +=
		__atomic_exchange_n(stacks->kernel.variables.stack_count, 0, __ATOMIC_SEQ_CST);
	stacks->store.added = 0;
	stacks_poll(stacks);
}

bool stacks_should_forget(const struct stacks *stacks, uint64_t now)
{
	uint64_t most = most_left_over(stacks->store.limit);

	return now >= stacks->forgot_ns + FORGET_EVERY_NS || stacks->announced > most ||
	       stacks->store.count > stacks->survivors + most ||
	       stacks->images.added > FORGET_AFTER_IMAGES;
}

void stacks_forget_unused(struct stacks *stacks)
{
	copies_forget_unused(&stacks->copies);
	store_forget_unused(&stacks->store);
	runtimes_forget_codes(stacks->store.runtimes);
	images_forget_unused(&stacks->images);
	runtimes_forget_files(stacks->store.runtimes);
	tables_make_room(&stacks->tables);
	kernel_side_forget(&stacks->kernel);
	stacks->forgot_ns = now_ns();
	stacks->announced = 0;
	stacks->survivors = stacks->store.count;
	malloc_trim(0);
}

void stacks_report_losses(struct stacks *stacks, const struct loss_kind *store_full,
			  struct report *report)
{
	images_report_losses(&stacks->images, report);
	runtimes_report(stacks->store.runtimes, report);
	tables_report_losses(&stacks->tables, report);
	report_add_loss(report, store_full, stacks->copies.not_stored + stacks->store.not_found);
	stacks->copies.not_stored = stacks->store.not_found = 0;
}

void stacks_report_self_check(struct stacks *stacks, uint64_t disagreed, struct report *report)
{
	uint64_t checks = *stacks->kernel.variables.self_checks;
	json_t *result = json_object();

	row_set_number(result, "checked", (int64_t)(checks - stacks->self_checks_reported));
	row_set_number(result, "disagreed", (int64_t)disagreed);
	for (int afresh = 0; disagreed && afresh < 2; afresh++) {
		const struct stack *stack =
			store_named(&stacks->store, stacks->kernel.variables.disagreement[afresh]);

		json_object_set_new(result, afresh ? "fresh" : "cached", json_stack(stack));
	}
	json_object_set_new(report->fields, "self_check", result);
	stacks->self_checks_reported = checks;
}
