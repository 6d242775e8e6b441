#include "collect/waits.h"

#include <bpf/bpf.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "collect/stacks/copies.h"
#include "collect/wait_rows.h"
#include "out/style.h"
#include "run/iterator.h"
#include "run/probes.h"
#include "run/spool.h"
#include "waits.skel.h"

#define MIB (1U << 20)
#define RING_PER_CPU (MIB / 2)
#define OTHER_SEEN_IDS 32768 /* room beside the stacks for files and cgroups */
#define PRELOAD_BYTES (8 * MIB)
#define WORK_PER_POLL_NS \
	(20 * NS_PER_MS) /* so that a flood cannot hold off signals and deadlines */

static const struct loss_kind loss_kinds[WAIT_LOSSES] = {
	[LOSS_RING_FULL] = { "ring_buffer_full",
			     "the loader fell behind, so stacks show as [lost] or waits as "
			     "[overflow]; give it a free CPU, and do not stop it or its output" },
	[LOSS_STACK_STORE_FULL] = { "stack_store_full",
				    "new stacks found no room and show as [lost], with their time "
				    "kept; raise --stack-storage-size" },
	[LOSS_KERNEL_UNWINDER] = { "kernel_stack_failed",
				   "the kernel's unwinder was busy or failed, so some kernel "
				   "stacks show as [lost]; nothing to do unless they are many" },
	[LOSS_SELF_CHECK] = { "self_check_disagreed",
			      "a cache gave another stack than a fresh walk; report this" },
	[LOSS_ROWS_FULL] = { "row_table_full",
			     "waits found no room for a row, and their time is in the row "
			     "[overflow]; raise --stack-storage-size" },
	[LOSS_WAKER_MISSED] = { "waker_missed",
				"waits ended without a wakeup being seen, and their waker shows as "
				"[unknown]; nothing to do unless they are many" },
	[LOSS_SWITCH_MISSED] = { "switch_missed",
				 "the kernel did not report the end of some waits, which was "
				 "worked out from "
				 "the thread's CPU time; nothing to do unless they are many" },
};

struct waits {
	struct collector collector;
	const struct waits_settings *settings;
	struct waits_bpf *skel;
	struct probes probes;
	struct spool spool;

	struct peeker peeker;
	struct images images;
	struct tables tables;
	struct stack_store store;
	struct copies copies;
	struct wait_rows rows;
	struct profile profile;

	bool hide_idle;
	const struct report *report; /* while it is being collected */
	VEC(struct wait_total) late; /* what came meanwhile, and belongs to the next */
	uint64_t rows_drained, self_checks_reported;
	struct wait_sums idle_kernel_threads, slept_throughout;
};

struct waits_settings waits_defaults(void)
{
	return (struct waits_settings){
		.filter = { .max_ns = UINT64_MAX,
			    .user_threads = true,
			    .kernel_threads = true,
			    .user_stacks = true,
			    .kernel_stacks = true },
		.stack_storage = DEFAULT_STACK_STORAGE,
	};
}

static void count_wait(struct waits *self, const struct wait_total *total)
{
	if (total->sleeper.idle)
		wait_sums_add(&self->idle_kernel_threads, &total->sums);
	else if (total->sums.max_ns)
		wait_rows_add(&self->rows, total);
}

/* Takes the last `ns` off a single wait, and returns them. */
static struct wait_sums split_off(struct wait_sums *wait, uint64_t ns)
{
	struct wait_sums tail = { .count = 1, .max_ns = MIN(ns, wait->max_ns) };

	tail.runq_ns = MIN(tail.max_ns, wait->runq_ns);
	tail.blocked_ns = tail.max_ns - tail.runq_ns;
	wait->runq_ns -= tail.runq_ns;
	wait->blocked_ns -= tail.blocked_ns;
	wait->max_ns -= tail.max_ns;
	return tail;
}

static void resolve_copies(struct waits *self, struct wait_total *total, struct ticket ticket)
{
	if (total->sleeper.user_stack == STACK_COPIED)
		total->sleeper.user_stack = copies_stack(&self->copies, ticket);
	if (total->waker.user_stack == STACK_COPIED)
		total->waker.user_stack =
			copies_stack(&self->copies, (struct ticket){ ticket.owner, ROLE_WAKER });
}

static void on_wait(struct waits *self, const struct wait_record *record)
{
	const struct report *report = self->report;
	struct wait_total total = record->total;
	struct wait_sums late = {};

	if (report && record->ended_at > report->end_ns)
		late = split_off(&total.sums, record->ended_at - report->end_ns);
	if (report && self->hide_idle && !total.sleeper.idle &&
	    total.sums.blocked_ns >= report->end_ns - report->start_ns) {
		wait_sums_add(&self->slept_throughout, &total.sums);
		total.sums = (struct wait_sums){};
	}
	if (total.sums.count || late.count)
		resolve_copies(self, &total, record->ticket);
	count_wait(self, &total);
	if (late.count)
		vec_push(&self->late, (struct wait_total){ late, total.sleeper, total.waker });
	if (record->ended_at) {
		copies_forget(&self->copies, record->ticket);
		copies_forget(&self->copies, (struct ticket){ record->ticket.owner, ROLE_WAKER });
	}
}

static void on_record(void *context, const void *record, size_t size)
{
	const struct kernel_stack_record *kernel = record;
	const struct user_stack_record *user = record;
	struct waits *self = context;

	switch (user->header.kind) {
	case RECORD_USER_STACK:
		store_add_user(&self->store, user->id, user->frames,
			       FILLED_ENTRIES(user, frames, size), user->end);
		break;
	case RECORD_KERNEL_STACK:
		store_add_kernel(&self->store, kernel->id, kernel->frames,
				 FILLED_ENTRIES(kernel, frames, size));
		break;
	case RECORD_IMAGE:
		images_add(&self->images, record);
		break;
	case RECORD_CGROUP:
		wait_rows_add_cgroup(&self->rows, record);
		break;
	case RECORD_WAIT:
		on_wait(self, record);
		break;
	default:
		copies_receive(&self->copies, record, size);
	}
}

static int after_each_task(void *context, UNUSED const void *byte)
{
	spool_catch_up(context);
	return 0;
}

static int iterate(struct waits *self, struct bpf_program *program)
{
	return iterator_run(program, &(struct iterator_reader){ 1, after_each_task, &self->spool });
}

static uint32_t power_of_two_from(uint64_t least)
{
	uint32_t size = 1;

	while (size < least)
		size *= 2;
	return size;
}

static void configure(struct waits *self, const struct run *run)
{
	const struct waits_settings *settings = self->settings;
	uint32_t seen = power_of_two_from(2 * (settings->stack_storage + OTHER_SEEN_IDS));
	uint64_t ring = possible_cpus() * RING_PER_CPU;
	struct waits_bpf *skel = self->skel;

	target_configure(&run->target, skel->obj, &skel->rodata->target);
	skel->rodata->waits = settings->filter;
	skel->rodata->waits.hide_idle = self->hide_idle;
	skel->rodata->stacks = (struct stacks_config){
		.max_stacks = settings->stack_storage,
		.seen_mask = seen - 1,
		.page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE)),
		.unwind_mode = settings->unwind_mode,
		.self_check = settings->self_check,
	};
	bpf_map__set_max_entries(skel->maps.seen, seen);
	bpf_map__set_max_entries(skel->maps.totals, settings->stack_storage);
	bpf_map__set_max_entries(skel->maps.records,
				 power_of_two_from(MIN(MAX(ring, 4 * MIB), 64 * MIB)));
	tables_size(skel->obj, run->target.config.by_id ? MIB : 4 * MIB);
}

static int check_address_spaces(struct waits *self)
{
	self->skel->bss->peek.address = (uintptr_t)check_address_spaces;
	if (program_call(self->skel->progs.find_own_code) == 1)
		return 0;
	return log_unsupported("this kernel lays out address spaces in a way that is new to this "
			       "version; upgrade bpfprof, or use -K for kernel stacks only");
}

static int connect_parts(struct waits *self, struct run *run)
{
	const struct waits_settings *settings = self->settings;
	struct waits_bpf *skel = self->skel;
	int err;

	self->peeker = (struct peeker){ skel->progs.peek_memory, &skel->bss->peek };
	self->images = (struct images){
		.paths = settings->paths,
		.memory = { peek_read, &self->peeker },
		.lines = settings->lines,
	};
	self->store = (struct stack_store){
		.images = &self->images,
		.boundaries = skel->bss->boundaries,
		.limit = settings->stack_storage,
	};
	self->copies = (struct copies){
		.store = &self->store,
		.tables = &self->tables,
		.peeker = &self->peeker,
		.by_frame_pointer = settings->unwind_mode == UNWIND_FP,
		.lazy = self->hide_idle,
	};
	self->rows = (struct wait_rows){ .store = &self->store,
					 .kernel_stacks = settings->filter.kernel_stacks };
	self->profile = (struct profile){ .top = settings->top, .delimit = settings->delimit };
	self->spool = (struct spool){ .handle = on_record, .context = self };
	err = spool_open(&self->spool, skel->maps.records);
	err = err ?: run_watch(run, spool_fd(&self->spool));
	err = err ?: ksyms_open(&self->store.ksyms);
	return err ?: tables_open(&self->tables, skel->obj, skel->bss->unwind_rules);
}

/* A few targets get their rules ahead of need; the whole machine only as they are needed. */
static int find_sleepers(struct waits *self, const struct run *run)
{
	int err;

	if (run->target.config.by_id && self->settings->unwind_mode == UNWIND_AUTO)
		self->copies.preload_bytes = PRELOAD_BYTES;
	err = iterate(self, self->skel->progs.find_sleepers);
	self->copies.preload_bytes = 0;
	return err;
}

static int waits_start(struct collector *collector, struct run *run)
{
	struct waits *self = (struct waits *)collector;
	int err = probes_prepare(&self->probes, run->options->btf);

	if (err)
		return err;
	self->hide_idle = !self->settings->idle && target_is_everything(&run->options->target);
	self->skel = waits_bpf__open_opts(&self->probes.open_options);
	if (!self->skel)
		return probes_open_failed();
	configure(self, run);
	err = probes_load(&self->probes, self->skel->skeleton);
	if (!err && self->settings->filter.user_stacks)
		err = check_address_spaces(self);
	err = err ?: connect_parts(self, run);
	err = err ?: probes_attach(&self->probes);
	err = err ?: target_enrol(&run->target, self->skel->obj);
	return err ?: find_sleepers(self, run);
}

static int waits_begin(struct collector *collector, UNUSED struct run *run, uint64_t now)
{
	struct waits *self = (struct waits *)collector;

	self->skel->data->window_start = now;
	return 0;
}

static int drain_aside(struct waits *self, enum aside which, uint64_t epoch, struct wait_sums *into)
{
	int map = bpf_map__fd(self->skel->maps.set_aside);
	size_t cpus = possible_cpus(), size = cpus * sizeof(*into);
	autofree struct wait_sums *sums = xcalloc(1, size);
	__u32 key = 2 * which + epoch;
	int err = bpf_map_lookup_elem(map, &key, sums);

	for (size_t cpu = 0; cpu < cpus; cpu++)
		wait_sums_add(into, &sums[cpu]);
	memset(sums, 0, size);
	return err ?: bpf_map_update_elem(map, &key, sums, BPF_ANY);
}

static int drain_rows(struct waits *self, uint64_t epoch)
{
	int fd = bpf_map__fd(self->skel->maps.totals), err = 0;
	VEC(uint64_t) keys = {};
	struct wait_total total;
	uint64_t key;

	for (void *last = NULL; bpf_map_get_next_key(fd, last, &key) == 0; last = &key)
		if ((key & 1) == epoch)
			vec_push(&keys, key);
	for (size_t i = 0; i < keys.len && !err; i++) {
		err = bpf_map_lookup_and_delete_elem(fd, &keys.at[i], &total);
		if (!err)
			wait_rows_add(&self->rows, &total);
	}
	self->rows_drained += keys.len;
	vec_free(&keys);
	return err;
}

/* Turns the hooks to the other half of the maps, and returns the one that they leave. */
static uint64_t switch_epoch(struct waits *self)
{
	return __atomic_fetch_add(&self->skel->bss->epoch, 1, __ATOMIC_SEQ_CST) & 1;
}

static int drain(struct waits *self, uint64_t epoch)
{
	int err;

	probes_quiesce();
	err = drain_rows(self, epoch);
	err = err ?: drain_aside(self, ASIDE_OVERFLOW, epoch, &self->rows.overflow);
	err = err ?: drain_aside(self, ASIDE_IDLE, epoch, &self->idle_kernel_threads);
	return err ? log_error(err, "cannot read the kernel's sums: %m; run again with -v") : 0;
}

static int waits_poll(struct collector *collector, struct run *run)
{
	struct waits *self = (struct waits *)collector;

	run->busy = !spool_work(&self->spool, WORK_PER_POLL_NS);
	if (self->skel->bss->rows_added - self->rows_drained > self->settings->stack_storage / 2)
		return drain(self, switch_epoch(self));
	return 0;
}

static void report_hidden(struct waits *self, struct report *report)
{
	uint64_t kernel_ns =
		self->idle_kernel_threads.blocked_ns + self->idle_kernel_threads.runq_ns;
	json_t *hidden = json_object();

	log_info("Hidden: %s of idle kernel threads, and %s of %llu threads that slept throughout; "
		 "--idle shows them.",
		 format_duration(kernel_ns).text,
		 format_duration(self->slept_throughout.blocked_ns).text,
		 self->slept_throughout.count);
	row_set_number(hidden, "idle_kernel_ns", (int64_t)kernel_ns);
	row_set_number(hidden, "slept_throughout_ns", (int64_t)self->slept_throughout.blocked_ns);
	row_set_number(hidden, "slept_throughout_threads", (int64_t)self->slept_throughout.count);
	json_object_set_new(report->fields, "hidden", hidden);
	self->idle_kernel_threads = self->slept_throughout = (struct wait_sums){};
}

static void report_self_check(struct waits *self, struct report *report)
{
	uint64_t checks = self->skel->bss->self_checks, disagreed = 0;
	json_t *result = json_object();

	vec_each(loss, &report->losses)
		disagreed += loss->kind == &loss_kinds[LOSS_SELF_CHECK] ? loss->count : 0;
	row_set_number(result, "checked", (int64_t)(checks - self->self_checks_reported));
	row_set_number(result, "disagreed", (int64_t)disagreed);
	json_object_set_new(report->fields, "self_check", result);
	self->self_checks_reported = checks;
}

/* Brings all that happened up to the report's end, and no more, into `rows`. */
static int collect(struct waits *self, const struct report *report)
{
	uint64_t epoch;
	int err;

	if (report->last)
		self->skel->data->window_end = report->end_ns;
	self->skel->bss->cut_at = report->end_ns;
	epoch = switch_epoch(self);
	vec_each(total, &self->late)
		count_wait(self, total);
	self->late.len = 0;

	self->report = report;
	spool_catch_up(&self->spool);
	err = iterate(self, self->skel->progs.cut_waits);
	if (report->last)
		probes_detach(&self->probes);
	err = err ?: drain(self, epoch);
	spool_catch_up(&self->spool);
	self->report = NULL;
	return err;
}

static int waits_report(struct collector *collector, UNUSED struct run *run, struct report *report)
{
	struct waits *self = (struct waits *)collector;
	int err = collect(self, report);

	err = err ?: probes_report_losses(&self->probes, loss_kinds, WAIT_LOSSES, report);
	if (err)
		return err;
	profile_clear(&self->profile);
	images_refresh(&self->images, report);
	wait_rows_move(&self->rows, &self->profile, report);
	report->profile = &self->profile;

	images_report_losses(&self->images, report);
	tables_report_losses(&self->tables, report);
	report_add_loss(report, &loss_kinds[LOSS_STACK_STORE_FULL], self->copies.not_stored);
	self->copies.not_stored = 0;
	if (self->hide_idle)
		report_hidden(self, report);
	if (self->settings->self_check)
		report_self_check(self, report);
	return 0;
}

static void waits_status(struct collector *collector, char *text, size_t size)
{
	snprintf(text, size, "%zu stacks", ((struct waits *)collector)->store.count);
}

static void waits_stop(struct collector *collector)
{
	struct waits *self = (struct waits *)collector;

	probes_detach(&self->probes);
	spool_close(&self->spool);
	vec_free(&self->late);
	profile_clear(&self->profile);
	wait_rows_free(&self->rows);
	copies_free(&self->copies);
	ksyms_close(self->store.ksyms);
	store_free(&self->store);
	tables_close(&self->tables);
	images_free(&self->images);
	waits_bpf__destroy(self->skel);
}

struct collector *waits_new(const struct waits_settings *settings)
{
	struct waits *self = xnew(struct waits);

	self->settings = settings;
	self->collector = (struct collector){
		.subject = "waits and wakeups",
		.start = waits_start,
		.begin = waits_begin,
		.poll = waits_poll,
		.report = waits_report,
		.status = waits_status,
		.stop = waits_stop,
	};
	return &self->collector;
}
