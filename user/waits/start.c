/* Sets the waits object up for what a command asks of it. */
#include "base/cleanup.h"
#include "base/util.h"
#include "loader/in_place.h"
#include "loader/iterator.h"
#include "loader/kernel.h"
#include "perf/event/open.h"
#include "waits/state.h"

#define PRELOAD_BYTES (8U << 20)
#define AGENT_SPOOL_BYTES (4U << 20)
/* That takes about a hundredth of a CPU. The agent looks at a tenth as many. */
#define GOROUTINES_PER_SECOND 3000
/* The kernel hands the entries of such a map to each CPU 128 at a time. */
#define JOBS_PER_CPU 256

static void on_record(void *context, const void *record, size_t size)
{
	const struct record_header *header = record;
	struct waits *self = context;

	switch (header->kind) {
	case RECORD_WAIT:
		return wait_feed_receive(&self->feed, record);
	case RECORD_CGROUP:
		return cgroup_names_add(&self->namer.cgroups, record);
	case RECORD_OBJECT:
		return object_names_add(&self->namer.objects, record);
	case RECORD_TITLE:
		return explainer_receive_title(self->explainer, record);
	case RECORD_WAIT_UNDER_WAY:
		return explainer_receive_listed(self->explainer,
						&((const struct entry_record *)record)->entry);
	case RECORD_LATE_ENTRY:
		return explainer_receive(self->explainer,
					 &((const struct entry_record *)record)->entry);
	case RECORD_JOURNAL_FILLING:
		return;
	default:
		return stacks_receive(&self->stacks, record, size);
	}
}

static int after_each_task(void *context, UNUSED const void *byte)
{
	spool_catch_up(context);
	return 0;
}

int waits_iterate(struct waits *self, struct bpf_program *program)
{
	return iterator_run(program, &(struct iterator_reader){ 1, after_each_task, &self->spool });
}

/* That of all waits. Stalls draw their own. */
static struct timeline *timeline_of(const struct waits_settings *settings, const struct run *run)
{
	return settings->stalls ? NULL : run->output.timeline;
}

static enum sampling choose_sampling(const struct waits_settings *settings, const struct run *run)
{
	int err;

	if (timeline_of(settings, run) || !(has_wall(settings) || settings->view == VIEW_CAUSES))
		return SAMPLING_NONE;
	err = cpu_sampler_probe();
	if (!err)
		return SAMPLING_BY_TIMER;
	if (settings->sample_hz != DEFAULT_SAMPLE_HZ)
		log_warning(
			"-F has no effect, as perf_event_open failed (%s) and the scheduler's tick "
			"takes the samples; bpfprof doctor says what perf events need",
			strerror(-err));
	log_debug("the scheduler's tick takes the samples, as perf_event_open failed: %s",
		  strerror(-err));
	return SAMPLING_BY_TICK;
}

static bool looks_at_hangs(const struct waits_settings *settings)
{
	return finds_causes(settings) && settings->filter.objects;
}

/* A parked goroutine is no thread, and has no known length, state or kernel stack to filter by. */
static bool samples_goroutines(const struct waits_settings *settings, const struct run *run)
{
	const struct waits_config *filter = &settings->filter;

	return stacks_read_runtimes(&settings->stacks) && !settings->stalls &&
	       !timeline_of(settings, run) && filter->user_stacks && filter->user_threads &&
	       !filter->by_state && !filter->min_ns && filter->max_ns == UINT64_MAX;
}

static void choose_programs(struct waits *self, const struct run *run)
{
	const struct waits_settings *settings = self->settings;
	typeof(self->skel->progs) *programs = &self->skel->progs;
	bool causes = finds_causes(settings);

	bpf_program__set_autoload(programs->list_go_processes, samples_goroutines(settings, run));
	bpf_program__set_autoload(programs->gather_memory, samples_goroutines(settings, run));
	bpf_program__set_autoload(programs->find_stalls, settings->long_lived);
	bpf_program__set_autoload(programs->on_exit_in_pause, settings->filter.pauses);
	bpf_program__set_autoload(programs->watch_on_fork,
				  has_journal(settings) ||
					  (settings->filter.pauses && !run->target.config.by_id));
	bpf_program__set_autoload(programs->on_local_packet,
				  has_journal(settings) && kernel_has_tracepoint("netif_rx"));
	bpf_program__set_autoload(programs->on_job_given, causes);
	bpf_program__set_autoload(programs->on_job_start, causes);
	bpf_program__set_autoload(programs->list_waits, causes);
	bpf_program__set_autoload(programs->on_call, finds_stalls(settings));
	bpf_program__set_autoattach(programs->on_call, false);
	bpf_program__set_autoload(programs->look_at_threads, looks_at_hangs(settings));
	bpf_program__set_autoload(programs->look_at_descriptors, looks_at_hangs(settings));
	bpf_program__set_autoload(programs->find_titles, causes);
	bpf_program__set_autoload(programs->title_on_exec, causes);
	bpf_program__set_autoload(programs->title_on_rename, causes);
	bpf_program__set_autoload(programs->on_sample, self->sampling == SAMPLING_BY_TIMER);
	bpf_program__set_autoload(programs->on_tick,
				  self->sampling == SAMPLING_BY_TICK || settings->history_stall_ns);
}

/* A run that goes on forgets the rules that it no longer needs, and so does with less room. */
static uint32_t unwind_rows(const struct waits_settings *settings, const struct run *run)
{
	return run->target.config.by_id ? 1U << 20 : settings->long_lived ? 2U << 20 : 4U << 20;
}

static uint32_t count_jobs(void)
{
	id_list online = online_cpus();
	uint32_t count = JOBS_PER_CPU * MAX(online.len, 4);

	vec_free(&online);
	return count;
}

static void configure(struct waits *self, const struct run *run)
{
	const struct waits_settings *settings = self->settings;
	struct waits_config config = settings->filter;
	struct waits_bpf *skel = self->skel;

	config.hide_idle = self->hide_idle;
	config.send_each = timeline_of(settings, run);
	config.passes = finds_stalls(settings);
	config.wall = has_wall(settings) || config.send_each;
	config.causes = finds_causes(settings);
	config.only_causes = settings->view == VIEW_CAUSES;
	config.by_tick = self->sampling == SAMPLING_BY_TICK;
	config.whole_lengths = settings->long_lived;
	config.journal = has_journal(settings);
	if (config.journal)
		wait_journal_configure(skel->maps.journal, skel->maps.journal_cursors,
				       settings->long_lived);
	if (config.causes)
		bpf_map__set_max_entries(skel->maps.jobs, count_jobs());
	skel->rodata->waits = config;
	meter_connect(settings->meter, skel->obj);
	skel->rodata->stacks =
		stacks_configure(skel->obj, &settings->stacks, unwind_rows(settings, run));
	target_configure(&run->target, skel->obj, &skel->rodata->target);
	bpf_map__set_max_entries(skel->maps.totals, settings->stacks.storage);
	/* The loader drains the usual number of rows in time, so more are needed only in a burst.
	 */
	if (settings->stacks.storage > waits_defaults().stacks.storage)
		bpf_map__set_map_flags(skel->maps.totals, BPF_F_NO_PREALLOC);
	if (config.objects) {
		bpf_map__set_max_entries(skel->maps.known_objects, KNOWN_OBJECT_SETS);
		bpf_map__set_max_entries(skel->maps.object_allowances, OBJECT_ALLOWANCES);
	}
	choose_programs(self, run);
}

static int connect_journal(struct waits *self, struct run *run)
{
	const struct waits_settings *settings = self->settings;
	struct waits_bpf *skel = self->skel;
	const struct reach reach = { skel->bss->reach, &skel->bss->reach_clock };
	const struct looker looker = { skel->progs.look_at_threads, skel->progs.look_at_descriptors,
				       &skel->bss->look_takes_stacks, &self->spool, reach };

	if (finds_causes(settings))
		self->explainer = explainer_new(
			&(struct explainer_settings){
				.hops = settings->chain,
				.top = settings->top,
				.hist = settings->filter.hist,
				.only_stalls = settings->stalls,
				.beside_profile = settings->history_stall_ns,
				.command = settings->path ? run->target.child.pid : 0,
				.reach = reach,
				.goroutines = settings->history_stall_ns ? NULL : &self->goroutines,
				.looker = looks_at_hangs(settings) ? &looker : NULL },
			&self->feed);
	else
		self->chains = chains_new(&self->stacks.copies, reach, settings->chain);
	if (finds_stalls(settings)) {
		self->stall_log =
			stall_log_new(&run->output, settings->top,
				      settings->history_stall_ns ?: settings->filter.min_ns);
		self->stall_log.only_keeps = settings->history_stall_ns;
		explainer_watch_stalls(self->explainer, &self->stall_log, settings->idle);
	}
	return wait_journal_open(&self->journal, skel->maps.journal, skel->maps.journal_cursors);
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
	self->namer = wait_namer_new(&self->stacks.store, settings->filter.kernel_stacks,
				     self->sampling == SAMPLING_BY_TICK);
	self->namer.objects.images = &self->stacks.images;
	self->feed = wait_feed_new(&self->stacks.copies, &self->namer, timeline_of(settings, run),
				   hide_sleepers);
	self->feed.whole_lengths = settings->long_lived;
	self->parked.by_process = true;
	self->goroutines = (struct goroutines){
		.namer = &self->namer,
		.lister = samples_goroutines(settings, run) ? skel->progs.list_go_processes : NULL,
		.owes_notice = !settings->long_lived && settings->filter.user_stacks,
		.per_second = GOROUTINES_PER_SECOND / (settings->long_lived ? 10 : 1),
	};
	self->profile = (struct profile){ .top = settings->top,
					  .delimit = settings->delimit,
					  .objects = settings->filter.objects,
					  .hist = settings->filter.hist };
	self->wall = self->profile;
	self->wall.wall = true;
	if (!err && has_journal(settings))
		err = connect_journal(self, run);
	err = err ?: spool_open(&self->spool, skel->maps.records, on_record, self);
	if (settings->long_lived)
		self->spool.most_bytes = AGENT_SPOOL_BYTES;
	return err ?: run_watch(run, spool_fd(&self->spool));
}

static void open_sampler(struct waits *self)
{
	int err = cpu_sampler_open(&self->sampler, self->skel->progs.on_sample,
				   self->settings->sample_hz);

	if (err)
		log_warning("running time has its totals but no stacks, as perf_event_open failed: "
			    "%s; it needs a descriptor for each CPU",
			    strerror(-err));
}

/* A few targets get their rules ahead of need; the whole machine only as they are needed. */
static int find_sleepers(struct waits *self, const struct run *run)
{
	int err;

	if (run->target.config.by_id && self->settings->stacks.unwind_mode == UNWIND_AUTO)
		self->stacks.tables.preload_bytes = PRELOAD_BYTES;
	err = waits_iterate(self, self->skel->progs.find_sleepers);
	self->stacks.tables.preload_bytes = 0;
	return err;
}

int waits_look_around(struct waits *self, uint64_t report_ns, bool patient)
{
	struct hangs *hangs = self->explainer->hangs;
	int err = hangs ? hangs_look(hangs, report_ns, patient) : 0;

	return err ?: waits_iterate(self, self->skel->progs.find_titles);
}

int waits_start(struct collector *collector, struct run *run)
{
	struct waits *self = (struct waits *)collector;
	int err = stacks_start_reader();

	err = err ?: probes_prepare(&self->probes, run->options->btf);
	if (err)
		return err;
	self->hide_idle = !self->settings->idle && !self->settings->stalls &&
			  target_is_everything(&run->options->target);
	self->sampling = choose_sampling(self->settings, run);
	self->skel = xnew(struct waits_bpf);
	if (waits_bpf__create_skeleton(self->skel) ||
	    in_place_open(&self->probes, self->skel->skeleton))
		return probes_open_failed();
	configure(self, run);
	err = probes_load(&self->probes, self->skel->skeleton);
	err = err ?: connect_parts(self, run);
	if (!err && self->settings->filter.user_stacks)
		err = stacks_check_kernel(&self->stacks, self->skel->obj);
	if (!err && self->sampling == SAMPLING_BY_TIMER)
		open_sampler(self);
	err = err ?: probes_attach(&self->probes);
	err = err ?: target_enrol(&run->target, self->skel->obj);
	err = err ?: find_sleepers(self, run);
	return err || !self->explainer ? err : waits_look_around(self, 0, false);
}
