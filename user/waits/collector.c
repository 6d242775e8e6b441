/* The life of the waits collector once it has started: polls, reports and forgetting. */
#include "base/util.h"
#include "loader/maps.h"
#include "waits/losses.h"
#include "waits/state.h"

#define LEAST_STACK_STORAGE 32768
#define MOST_STACK_STORAGE 131072
#define STACK_STORAGE_PER_CPU 1024
#define FORGET_AFTER_OBJECTS 32768
/* So that a flood cannot hold off signals and deadlines. */
#define WORK_PER_POLL_NS (20 * NS_PER_MS)
/* A wait as long as these two together is sure to be found. */
#define STALL_NS (100 * NS_PER_MS)
#define FIND_STALLS_EVERY_NS (200 * NS_PER_MS)

static const struct loss_kind not_sampled = {
	"cpu_not_sampled_ns",
	"nanoseconds of running time have no stacks, and show as [not sampled]; sampling needs "
	"perf_event_open, or a kernel whose tick is a high-resolution timer",
};

static uint64_t usual_storage(void)
{
	static uint64_t storage;

	if (!storage)
		storage = room_for_cpus(STACK_STORAGE_PER_CPU, LEAST_STACK_STORAGE,
					MOST_STACK_STORAGE);
	return storage;
}

struct waits_settings waits_defaults(void)
{
	return (struct waits_settings){
		.filter = { .max_ns = UINT64_MAX,
			    .user_threads = true,
			    .kernel_threads = true,
			    .user_stacks = true,
			    .kernel_stacks = true },
		.stacks.storage = usual_storage(),
		.sample_hz = DEFAULT_SAMPLE_HZ,
	};
}

static void count_running_from(struct waits *self, uint64_t ns)
{
	self->skel->data->running_from = ns;
	cpu_sampler_switch(&self->sampler, ns != UINT64_MAX);
}

static bool takes_samples(const struct waits *self)
{
	return self->sampler.events.len || self->skel->bss->tick_function;
}

bool waits_count_running(struct collector *collector, bool on)
{
	struct waits *self = (struct waits *)collector;

	if (on == (self->skel->data->running_from == UINT64_MAX))
		count_running_from(self, on ? now_ns() : UINT64_MAX);
	return takes_samples(self);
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

bool waits_can_pause(const struct collector *collector)
{
	const struct waits_bpf *skel = ((const struct waits *)collector)->skel;

	return skel->bss->clocks_compared_at && skel->data->running_from == UINT64_MAX;
}

int waits_find_stalls(struct waits *self)
{
	self->skel->bss->stalled_before = now_ns() - STALL_NS;
	return waits_iterate(self, self->skel->progs.find_stalls);
}

static int find_stalls_if_due(struct waits *self)
{
	uint64_t done_to = self->skel->bss->stalled_before;

	if (self->skel->bss->paused || done_to >= self->drawn_ns ||
	    now_ns() < done_to + STALL_NS + FIND_STALLS_EVERY_NS)
		return 0;
	return waits_find_stalls(self);
}

static int waits_begin(struct collector *collector, struct run *run, uint64_t now)
{
	struct waits *self = (struct waits *)collector;

	self->skel->data->window_start = self->chains.start = self->goroutines.looked_ns = now;
	if (self->explainer)
		explainer_begin_at(self->explainer, now);
	if (self->settings->view == VIEW_WALL || self->settings->view == VIEW_CAUSES ||
	    self->feed.timeline)
		count_running_from(self, now);
	return finds_stalls(self->settings) ? waits_tend_call_hook(self, run, now) : 0;
}

/* The ring buffer must have been read since `until`, as it has the stacks that entries name. */
static bool read_journal(struct waits *self, uint64_t until, uint64_t deadline)
{
	if (!has_journal(self->settings))
		return true;
	self->skel->bss->reach_clock = (until - self->skel->data->window_start) / NS_PER_S;
	if (!self->explainer)
		return wait_journal_read(&self->journal, until, deadline, chains_receive,
					 &self->chains);
	explainer_tend(self->explainer, wait_journal_dropped(&self->journal));
	return wait_journal_read(&self->journal, until, deadline, explainer_receive,
				 self->explainer);
}

void waits_catch_up(struct waits *self)
{
	uint64_t now = now_ns();

	spool_catch_up(&self->spool);
	read_journal(self, now, UINT64_MAX);
}

struct draining {
	struct waits *waits;
	uint64_t epoch;
};

static bool is_of_epoch(void *context, const void *key)
{
	return (*(const uint64_t *)key & 1) == ((struct draining *)context)->epoch;
}

static void take_total(void *context, UNUSED const void *key, void *total)
{
	struct waits *self = ((struct draining *)context)->waits;

	wait_feed_add(&self->feed, total);
	self->rows_drained++;
}

static void add_sums(void *to, const void *sums)
{
	wait_sums_add(to, sums);
}

/* Takes all from the half of the maps that the hooks have left. */
static int drain(struct waits *self, uint64_t epoch)
{
	struct wait_sums *const aside[ASIDES] = {
		[ASIDE_OVERFLOW] = &self->feed.rows.overflow,
		[ASIDE_OVERFLOW_ON_CPU] = &self->feed.rows.overflow_on_cpu,
		[ASIDE_IDLE] = &self->feed.idle_kernel_threads,
	};
	struct draining draining = { self, epoch };
	int err;

	probes_quiesce();
	spool_catch_up(&self->spool);
	err = map_drain(self->skel->maps.totals,
			&(struct map_drain){ is_of_epoch, take_total, &draining, NULL });
	for (int which = 0; which < ASIDES && !err; which++)
		err = percpu_drain(self->skel->maps.set_aside, 2 * which + epoch, add_sums,
				   aside[which]);
	return err;
}

static bool should_forget(const struct waits *self, uint64_t now)
{
	return self->namer.objects.added > FORGET_AFTER_OBJECTS ||
	       stacks_should_forget(&self->stacks, now);
}

/* The rows, or the waits that were listed, must hold all that the waits under way still need. */
static void forget(struct waits *self)
{
	wait_namer_keep(&self->namer, &self->feed.rows);
	chains_keep(&self->chains, &self->stacks.store);
	cgroup_names_forget(&self->namer.cgroups);
	object_names_forget(&self->namer.objects);
	stacks_forget_unused(&self->stacks);
}

int waits_list(struct waits *self, uint64_t at)
{
	self->skel->bss->listed_at = at;
	return waits_iterate(self, self->skel->progs.list_waits);
}

/* Gives the explainer all that has happened, with the waits under way as they were at `at`. */
static int bring_explainer_up(struct waits *self, uint64_t at)
{
	int err = drain(self, epoch_switch(&self->skel->bss->epoch));

	explainer_take_sums(self->explainer);
	err = err ?: waits_list(self, at);
	waits_catch_up(self);
	return err;
}

/* The explainer keeps no stack ids, so `why` can forget between reports, and never fills the store.
 */
static int forget_between_reports(struct waits *self)
{
	uint64_t now = now_ns(), announced = self->skel->data_counters->stack_count;
	int err;

	if (self->settings->view != VIEW_CAUSES ||
	    (MAX(announced, self->stacks.store.added) <= self->settings->stacks.storage / 2 &&
	     !should_forget(self, now)))
		return 0;
	stacks_begin_report(&self->stacks);
	err = bring_explainer_up(self, now);
	explainer_drop_listed(self->explainer);
	stacks_report_losses(&self->stacks, &wait_losses[LOSS_STACK_STORE_FULL], &self->pending);
	forget(self);
	return err;
}

static int tidy_if_full(struct waits *self)
{
	uint64_t now = now_ns();
	int err;

	if (!explainer_is_full(self->explainer))
		return 0;
	err = waits_list(self, now);
	waits_catch_up(self);
	explainer_tidy(self->explainer, now);
	return err;
}

static int waits_poll(struct collector *collector, struct run *run)
{
	struct waits *self = (struct waits *)collector;
	uint64_t rows = self->skel->data_counters->rows_added - self->rows_drained, now;
	int err = find_stalls_if_due(self) ?: goroutines_poll(&self->goroutines);

	if (err)
		return err;
	cpu_sampler_poll(&self->sampler);
	stacks_poll(&self->stacks);
	now = now_ns();
	run->busy = !spool_work(&self->spool, WORK_PER_POLL_NS) ||
		    !read_journal(self, now, now_ns() + WORK_PER_POLL_NS);
	if (rows > MIN(bpf_map__max_entries(self->skel->maps.totals), usual_storage()) / 2)
		err = drain(self, epoch_switch(&self->skel->bss->epoch));
	if (err || !self->explainer || self->skel->bss->paused)
		return err;
	if (finds_stalls(self->settings))
		err = waits_tend_call_hook(self, run, now) ?:
			      run->busy			   ? 0 :
							     waits_look_for_stalls(self);
	return err ?: tidy_if_full(self) ?: forget_between_reports(self);
}

/* Brings all that happened up to the report's end, and no more, into the feed's rows. */
static int cut_and_collect(struct waits *self, const struct report *report)
{
	uint64_t epoch;
	int err;

	self->skel->bss->cut_at = report->end_ns;
	epoch = epoch_switch(&self->skel->bss->epoch);
	self->feed.report = report;
	spool_catch_up(&self->spool);
	err = waits_iterate(self, self->skel->progs.cut_waits);
	if (report->last)
		probes_detach(&self->probes);
	err = err ?: drain(self, epoch);
	self->feed.report = NULL;
	return err;
}

/* Only the last report cuts the waits that are under way. The others leave them to be counted
 * whole. */
static int report_causes(struct waits *self, struct report *report)
{
	int err;

	self->feed.report = report->last ? report : NULL;
	if (report->last) {
		explainer_end_at(self->explainer, report->end_ns);
		err = waits_list(self, report->end_ns);
		err = err ?: cut_and_collect(self, report);
		explainer_take_sums(self->explainer);
		waits_catch_up(self);
	} else {
		err = bring_explainer_up(self, report->end_ns);
	}
	if (!err && !self->settings->stalls)
		err = waits_look_around(self, report->end_ns, report->last);
	err = err ?: probes_report_losses(&self->probes, wait_losses, WAIT_LOSSES, report);
	if (err)
		return err;
	explainer_report(self->explainer, report);
	vec_each(loss, &self->pending.losses)
		report_add_loss(report, loss->kind, loss->count);
	self->pending.losses.len = 0;
	return 0;
}

static int report_profiles(struct waits *self, struct report *report)
{
	enum waits_view view = self->settings->view;
	const struct wait_models models = {
		.waits = view == VIEW_WALL ? NULL : &self->profile,
		.wall = view == VIEW_WALL || self->skel->data->running_from != UINT64_MAX ?
				&self->wall :
				NULL,
	};
	int err = cut_and_collect(self, report);

	err = err ?: probes_report_losses(&self->probes, wait_losses, WAIT_LOSSES, report);
	if (err)
		return err;
	/* The ring buffer may have waits of the next report by now, so it is not read again. */
	read_journal(self, report->end_ns, UINT64_MAX);
	wait_rows_divide(&self->feed.rows, &self->chains.found);
	waits_report_pauses(self, report);
	wait_rows_weigh(&self->feed.rows);
	if (self->explainer)
		explainer_note_sums(self->explainer);
	profile_clear(&self->profile);
	profile_clear(&self->wall);
	if (!report->last && should_forget(self, report->end_ns))
		forget(self);
	images_refresh(&self->stacks.images);
	self->stacks.store.names_are_final = report->last;
	name_rows(&self->namer, &self->feed.rows, models, report);
	goroutines_to_profile(&self->goroutines, models.waits ?: models.wall);
	if (self->explainer)
		goroutines_to_causes(&self->goroutines, &self->parked, report);
	goroutines_restart(&self->goroutines, report);
	wait_feed_restart(&self->feed);
	report->profile = models.waits ?: models.wall;
	return 0;
}

static void weigh_journal_loss(struct waits *self, struct report *report)
{
	const struct loss_kind *kind = &wait_losses[LOSS_JOURNAL_FULL];
	uint64_t dropped = report_loss_count(report, kind);

	report_weigh_loss(report, kind, dropped,
			  dropped + self->journal.handled - self->entries_reported);
	self->entries_reported = self->journal.handled;
}

static int waits_report(struct collector *collector, UNUSED struct run *run, struct report *report)
{
	struct waits *self = (struct waits *)collector;
	bool only_causes = self->settings->view == VIEW_CAUSES;
	bool unsampled = self->sampling != SAMPLING_NONE && !takes_samples(self);
	int err;

	cpu_sampler_report_losses(&self->sampler, report);
	stacks_begin_report(&self->stacks);
	/* The hooks add to this report until they are told its end, so nothing may come between. */
	report->end_ns = now_ns();
	if (report->last) {
		self->skel->data->window_end = report->end_ns;
		cpu_sampler_close(&self->sampler);
	}
	err = only_causes ? report_causes(self, report) : report_profiles(self, report);
	if (err)
		return err;
	stacks_report_losses(&self->stacks, &wait_losses[LOSS_STACK_STORE_FULL], report);
	weigh_journal_loss(self, report);
	if (unsampled && !self->settings->stalls)
		report_add_loss(report, &not_sampled,
				only_causes ? causes_computing_ns(report->causes) :
					      profile_total(&self->wall).running_ns);
	if (self->hide_idle)
		wait_feed_report_hidden(&self->feed, report);
	if (self->settings->stacks.self_check)
		stacks_report_self_check(&self->stacks,
					 report_loss_count(report, &wait_losses[LOSS_SELF_CHECK]),
					 report);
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
	bpf_link__destroy(self->call_hook);
	probes_detach(&self->probes);
	spool_close(&self->spool);
	wait_journal_close(&self->journal);
	explainer_free(self->explainer);
	stall_log_free(&self->stall_log);
	goroutines_free(&self->goroutines);
	causes_clear(&self->parked);
	chains_free(&self->chains);
	report_free(&self->pending);
	profile_clear(&self->profile);
	profile_clear(&self->wall);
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
		.subject = settings->view == VIEW_WALL ? "all time" :
			   settings->stalls	       ? "stalls" :
							 "waits and wakeups",
		.start = waits_start,
		.begin = waits_begin,
		.poll = waits_poll,
		.report = waits_report,
		.pause = waits_pause,
		.status = waits_status,
		.stop = waits_stop,
	};
	return &self->collector;
}
