#include "waits/collector.h"

#include <sys/sysinfo.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/iterator.h"
#include "loader/kernel.h"
#include "loader/probes.h"
#include "loader/spool.h"
#include "perf/event/open.h"
#include "waits.skel.h"
#include "waits/cpu_sampler.h"
#include "waits/feed.h"

#define LEAST_STACK_STORAGE 32768
#define STACK_STORAGE_PER_CPU 1024
#define PRELOAD_BYTES (8U << 20)
/* So that a flood cannot hold off signals and deadlines. */
#define WORK_PER_POLL_NS (20 * NS_PER_MS)
/* A wait as long as these two together is sure to be found. */
#define STALL_NS (100 * NS_PER_MS)
#define FIND_STALLS_EVERY_NS (200 * NS_PER_MS)
/* A row with a chain is six times the size. */
#define STACKS_PER_CHAINED_ROW 2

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
	[LOSS_PATH_CUT] = { "path_too_long",
			    "paths of files or cgroups lost their beginning; shorten them to 126 "
			    "components and 2,048 bytes" },
	[LOSS_ROWS_FULL] = { "row_table_full",
			     "waits found no room for a row, and their time is in the row "
			     "[overflow]; raise --stack-storage-size" },
	[LOSS_WAKER_MISSED] = { "waker_missed",
				"waits ended without a wakeup being seen, and their waker shows as "
				"[unknown]; nothing to do unless they are many" },
	[LOSS_SWITCH_MISSED] = { "switch_missed",
				 "the kernel did not report the end of some waits, which was "
				 "worked out from the thread's CPU time; nothing to do unless "
				 "they are many" },
};

static const struct loss_kind not_sampled = {
	"cpu_not_sampled_ns",
	"nanoseconds of running time have no stacks, and show as [not sampled]; see the warning "
	"above for what to grant",
};

struct waits {
	struct collector collector;
	const struct waits_settings *settings;
	struct waits_bpf *skel;
	struct probes probes;
	struct spool spool;
	struct cpu_sampler sampler;

	struct stacks stacks;
	struct wait_namer namer;
	struct wait_feed feed;
	struct profile profile, wall;
	struct causes causes;

	bool hide_idle;
	uint64_t drawn_ns; /* when chance last decided which waits get stacks */
};

struct waits_settings waits_defaults(void)
{
	return (struct waits_settings){
		.filter = { .max_ns = UINT64_MAX,
			    .user_threads = true,
			    .kernel_threads = true,
			    .user_stacks = true,
			    .kernel_stacks = true },
		.stacks.storage =
			MAX(LEAST_STACK_STORAGE, STACK_STORAGE_PER_CPU * get_nprocs_conf()),
		.sample_hz = DEFAULT_SAMPLE_HZ,
	};
}

static bool has_wall(const struct waits_settings *settings)
{
	return settings->view == VIEW_WALL || settings->view == VIEW_WAITS_AND_WALL;
}

static void on_record(void *context, const void *record, size_t size)
{
	const struct record_header *header = record;
	struct waits *self = context;

	if (header->kind == RECORD_WAIT)
		wait_feed_receive(&self->feed, record);
	else if (header->kind == RECORD_CGROUP)
		wait_namer_add_cgroup(&self->namer, record);
	else
		stacks_receive(&self->stacks, record, size);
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

static void configure(struct waits *self, const struct run *run)
{
	const struct waits_settings *settings = self->settings;
	struct waits_config config = settings->filter;
	uint64_t rows = settings->stacks.storage;
	struct waits_bpf *skel = self->skel;

	config.hide_idle = self->hide_idle;
	config.send_each = run->output.timeline;
	config.wall = has_wall(settings) || config.send_each;
	skel->rodata->waits = config;
	meter_connect(settings->meter, skel->obj);
	skel->rodata->stacks =
		stacks_configure(skel->obj, &settings->stacks, run->target.config.by_id);
	target_configure(&run->target, skel->obj, &skel->rodata->target);
	if (config.hops) {
		bpf_map__set_value_size(skel->maps.totals, sizeof(struct chained_total));
		rows = MAX(rows / STACKS_PER_CHAINED_ROW, 1);
	}
	bpf_map__set_max_entries(skel->maps.totals, rows);
	bpf_program__set_autoload(skel->progs.find_stalls, settings->long_lived);
	bpf_program__set_autoload(skel->progs.watch_on_fork, config.hops);
	bpf_program__set_autoload(skel->progs.on_local_packet,
				  config.hops && kernel_has_tracepoint("netif_rx"));
	bpf_program__set_autoload(skel->progs.on_sample, has_wall(settings) && !config.send_each);
}

static int connect_parts(struct waits *self, struct run *run)
{
	const struct waits_settings *settings = self->settings;
	struct waits_bpf *skel = self->skel;
	bool hide_sleepers = self->hide_idle && !settings->long_lived;
	int err = stacks_open(&self->stacks, skel->obj, &settings->stacks, STACK_VARIABLES(skel),
			      &self->spool);

	self->stacks.copies.lazy = hide_sleepers;
	self->stacks.store.places = settings->places || settings->view == VIEW_CAUSES ||
				    run->output.format == FORMAT_PPROF;
	self->namer = (struct wait_namer){ .store = &self->stacks.store,
					   .kernel_stacks = settings->filter.kernel_stacks };
	self->feed = (struct wait_feed){
		.copies = &self->stacks.copies,
		.namer = &self->namer,
		.timeline = run->output.timeline,
		.totals = skel->maps.totals,
		.set_aside = skel->maps.set_aside,
		.chained = settings->filter.hops,
		.hide_sleepers = hide_sleepers,
	};
	self->profile = (struct profile){ .top = settings->top, .delimit = settings->delimit };
	self->wall = self->profile;
	self->wall.wall = true;
	err = err ?: spool_open(&self->spool, skel->maps.records, on_record, self);
	return err ?: run_watch(run, spool_fd(&self->spool));
}

static void open_sampler(struct waits *self)
{
	int err = cpu_sampler_open(&self->sampler, self->skel->progs.on_sample,
				   self->settings->sample_hz);
	autofree char *denial = perf_event_is_denial(err) ? perf_event_denial("sampling") : NULL;

	if (denial)
		log_warning("running time has its totals but no stacks: %s", denial);
	else if (err)
		log_warning("running time has its totals but no stacks, as perf_event_open failed: "
			    "%s; it needs CONFIG_PERF_EVENTS and a descriptor for each CPU",
			    strerror(-err));
}

/* A few targets get their rules ahead of need; the whole machine only as they are needed. */
static int find_sleepers(struct waits *self, const struct run *run)
{
	int err;

	if (run->target.config.by_id && self->settings->stacks.unwind_mode == UNWIND_AUTO)
		self->stacks.tables.preload_bytes = PRELOAD_BYTES;
	err = iterate(self, self->skel->progs.find_sleepers);
	self->stacks.tables.preload_bytes = 0;
	return err;
}

static int waits_start(struct collector *collector, struct run *run)
{
	struct waits *self = (struct waits *)collector;
	int err = stacks_start_reader();

	err = err ?: probes_prepare(&self->probes, run->options->btf);
	if (err)
		return err;
	self->hide_idle = !self->settings->idle && target_is_everything(&run->options->target);
	self->skel = waits_bpf__open_opts(&self->probes.open_options);
	if (!self->skel)
		return probes_open_failed();
	configure(self, run);
	err = probes_load(&self->probes, self->skel->skeleton);
	err = err ?: connect_parts(self, run);
	if (!err && self->settings->filter.user_stacks)
		err = stacks_check_kernel(&self->stacks, self->skel->obj);
	if (!err && bpf_program__autoload(self->skel->progs.on_sample))
		open_sampler(self);
	err = err ?: probes_attach(&self->probes);
	err = err ?: target_enrol(&run->target, self->skel->obj);
	return err ?: find_sleepers(self, run);
}

static void count_running_from(struct waits *self, uint64_t ns)
{
	self->skel->data->running_from = ns;
	cpu_sampler_switch(&self->sampler, ns != UINT64_MAX);
}

bool waits_count_running(struct collector *collector, bool on)
{
	struct waits *self = (struct waits *)collector;

	if (on == (self->skel->data->running_from == UINT64_MAX))
		count_running_from(self, on ? now_ns() : UINT64_MAX);
	return self->sampler.events.len;
}

const struct profile *waits_wall_profile(struct collector *collector)
{
	return &((struct waits *)collector)->wall;
}

void waits_set_stack_share(struct collector *collector, double share)
{
	struct waits *self = (struct waits *)collector;

	if (self->skel->data->stack_share < ALL_WAITS || share < 1)
		self->drawn_ns = now_ns();
	self->skel->data->stack_share = (__u32)MAX(MIN(share, 1) * ALL_WAITS, 0);
}

static int find_stalls_if_due(struct waits *self)
{
	uint64_t done_to = self->skel->bss->stalled_before, before = now_ns() - STALL_NS;

	if (done_to >= self->drawn_ns || before < done_to + FIND_STALLS_EVERY_NS)
		return 0;
	self->skel->bss->stalled_before = before;
	return iterate(self, self->skel->progs.find_stalls);
}

static int waits_begin(struct collector *collector, struct run *run, uint64_t now)
{
	struct waits *self = (struct waits *)collector;

	self->skel->data->window_start = now;
	if (self->settings->view == VIEW_WALL || run->output.timeline)
		count_running_from(self, now);
	return 0;
}

/* Turns the hooks to the other half of the maps, and returns the one that they leave. */
static uint64_t switch_epoch(struct waits *self)
{
	return __atomic_fetch_add(&self->skel->bss->epoch, 1, __ATOMIC_SEQ_CST) & 1;
}

/* The ring buffer comes first, as it has what the rows refer to. */
static int drain(struct waits *self, uint64_t epoch)
{
	probes_quiesce();
	spool_catch_up(&self->spool);
	return wait_feed_drain(&self->feed, epoch);
}

static int waits_poll(struct collector *collector, struct run *run)
{
	struct waits *self = (struct waits *)collector;
	uint64_t rows = self->skel->data_counters->rows_added - self->feed.rows_drained;
	int err = find_stalls_if_due(self);

	if (err)
		return err;
	cpu_sampler_poll(&self->sampler);
	stacks_poll(&self->stacks);
	run->busy = !spool_work(&self->spool, WORK_PER_POLL_NS);
	if (rows > bpf_map__max_entries(self->skel->maps.totals) / 2)
		return drain(self, switch_epoch(self));
	return 0;
}

/* Brings all that happened up to the report's end, and no more, into the feed's rows. */
static int collect(struct waits *self, const struct report *report)
{
	uint64_t epoch;
	int err;

	if (report->last) {
		self->skel->data->window_end = report->end_ns;
		cpu_sampler_close(&self->sampler);
	}
	self->skel->bss->cut_at = report->end_ns;
	epoch = switch_epoch(self);
	self->feed.report = report;
	spool_catch_up(&self->spool);
	err = iterate(self, self->skel->progs.cut_waits);
	if (report->last)
		probes_detach(&self->probes);
	err = err ?: drain(self, epoch);
	self->feed.report = NULL;
	return err;
}

/* Every wait that is under way has just been cut, so the rows hold all that threads still need. */
static void forget_if_due(struct waits *self, uint64_t now)
{
	if (!stacks_should_forget(&self->stacks, now))
		return;
	wait_namer_keep(&self->namer, &self->feed.rows);
	stacks_forget_unused(&self->stacks);
}

static void fill_models(struct waits *self, struct report *report)
{
	enum waits_view view = self->settings->view;
	const struct wait_models models = {
		.waits = view == VIEW_WAITS || view == VIEW_WAITS_AND_WALL ? &self->profile : NULL,
		.wall = has_wall(self->settings) ? &self->wall : NULL,
		.causes = view == VIEW_CAUSES ? &self->causes : NULL,
	};

	images_refresh(&self->stacks.images);
	wait_rows_weigh(&self->feed.rows);
	name_rows(&self->namer, &self->feed.rows, models, report);
	wait_feed_restart(&self->feed);
	report->profile = models.waits ?: models.wall;
	if (models.causes) {
		causes_rank(models.causes, report->end_ns - report->start_ns, self->settings->top);
		report->causes = models.causes;
	}
}

static uint64_t count_of(const struct report *report, const struct loss_kind *kind)
{
	vec_each(loss, &report->losses)
		if (loss->kind == kind)
			return loss->count;
	return 0;
}

static int waits_report(struct collector *collector, UNUSED struct run *run, struct report *report)
{
	struct waits *self = (struct waits *)collector;
	bool unsampled =
		bpf_program__autoload(self->skel->progs.on_sample) && !self->sampler.events.len;
	int err;

	cpu_sampler_report_losses(&self->sampler, report);
	stacks_begin_report(&self->stacks);
	err = collect(self, report);
	err = err ?: probes_report_losses(&self->probes, loss_kinds, WAIT_LOSSES, report);
	if (err)
		return err;
	profile_clear(&self->profile);
	profile_clear(&self->wall);
	causes_clear(&self->causes);
	if (!report->last)
		forget_if_due(self, report->end_ns);
	fill_models(self, report);

	stacks_report_losses(&self->stacks, &loss_kinds[LOSS_STACK_STORE_FULL], report);
	if (unsampled)
		report_add_loss(report, &not_sampled, profile_total(&self->wall).running_ns);
	if (self->hide_idle)
		wait_feed_report_hidden(&self->feed, report);
	if (self->settings->stacks.self_check)
		stacks_report_self_check(&self->stacks,
					 count_of(report, &loss_kinds[LOSS_SELF_CHECK]), report);
	return 0;
}

static void waits_status(struct collector *collector, char *text, size_t size)
{
	snprintf(text, size, "%zu stacks", ((struct waits *)collector)->stacks.store.count);
}

static void waits_stop(struct collector *collector)
{
	struct waits *self = (struct waits *)collector;

	cpu_sampler_close(&self->sampler);
	probes_detach(&self->probes);
	spool_close(&self->spool);
	profile_clear(&self->profile);
	profile_clear(&self->wall);
	causes_clear(&self->causes);
	wait_feed_free(&self->feed);
	wait_namer_free(&self->namer);
	stacks_close(&self->stacks);
	waits_bpf__destroy(self->skel);
}

struct collector *waits_new(const struct waits_settings *settings)
{
	struct waits *self = xnew(struct waits);

	self->settings = settings;
	self->collector = (struct collector){
		.subject = settings->view == VIEW_WALL ? "all time" : "waits and wakeups",
		.start = waits_start,
		.begin = waits_begin,
		.poll = waits_poll,
		.report = waits_report,
		.status = waits_status,
		.stop = waits_stop,
	};
	return &self->collector;
}
