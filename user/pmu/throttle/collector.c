#include "pmu/throttle/collector.h"

#include <inttypes.h>

#include "abi/throttle.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/open.h"
#include "pmu/perf_watch.h"
#include "throttle.skel.h"

static const struct hook throttle_hook = { "throttle", { "perf_log_throttle" } };
static const struct hook close_hook = { "close", { "perf_event_release_kernel" } };

/* A sampling event's running time, at the start of the report and as last seen. */
struct sampler {
	uint64_t id;
	uint64_t first_ns, last_ns;
	uint64_t seen_ns;
	bool unwanted;
	UT_hash_handle hh;
};

struct throttle_collector {
	struct collector base;
	struct meter *meter;
	const struct target *target;
	struct perf_watch watch;
	struct throttle_bpf *skel;
	struct throttle_sink *sink;
	int sink_error; /* the first; the sink gets nothing after it */
	struct throttling all;
	struct sampler *samplers;
	bool listed;
	uint64_t throttles;
};

static struct sampler *sampler_of(struct throttle_collector *self,
				  const struct perf_identity *identity)
{
	struct sampler *sampler = hash_find(self->samplers, &identity->id);

	if (sampler)
		return sampler;
	sampler = xnew(struct sampler);
	sampler->id = identity->id;
	sampler->unwanted = !identity_is_wanted(identity, self->target);
	/* One that the first listing lacked is new, unless its owner is out of sight. */
	sampler->first_ns = self->listed && identity->owner.pid ? 0 : UINT64_MAX;
	hash_add(self->samplers, id, sampler);
	return sampler;
}

static void forget_sampler(struct throttle_collector *self, struct sampler *sampler)
{
	HASH_DEL(self->samplers, sampler);
	free(sampler);
}

static int on_snapshot(void *context, const void *data)
{
	struct throttle_collector *self = context;
	const struct perf_snapshot *snapshot = data;
	struct throttled_event *event = throttling_find(&self->all, snapshot->event.id);
	struct sampler *sampler;

	if (!event && !identity_attr(&snapshot->event).sample_period)
		return 0;
	sampler = sampler_of(self, &snapshot->event);
	sampler->first_ns = MIN(sampler->first_ns, snapshot->running_ns);
	sampler->last_ns = MAX(sampler->last_ns, snapshot->running_ns);
	sampler->seen_ns = snapshot->time_ns;
	if (!event && snapshot->state == STATE_CLOSED)
		forget_sampler(self, sampler);
	return 0;
}

static struct throttled_event *event_of(struct throttle_collector *self,
					const struct perf_identity *identity)
{
	struct throttled_event *event = throttling_find(&self->all, identity->id);

	if (!event) {
		event = throttling_add_event(&self->all, identity->id);
		event->name = identity_name(identity);
		event->owner = identity_owner(identity);
		event->watched = identity->watched;
		event->cpu = identity->cpu;
		event->of_task = identity->traits & TRAIT_OF_TASK;
	}
	event->attr = identity_attr(identity);
	event->has_ring |= !!(identity->traits & TRAIT_HAS_RING);
	return event;
}

static void on_edge(struct throttle_collector *self, const struct throttle_record *record)
{
	const struct throttle_edge edge = {
		.throttles = record->kind == RECORD_THROTTLE,
		.time_ns = record->time_ns,
		.id = record->event.id,
		.stream_id = record->stream_id,
		.cpu = (int32_t)record->cpu,
		.pid = (int32_t)record->pid,
		.tid = (int32_t)record->tid,
		.count = record->count,
		.enabled_ns = record->enabled_ns,
		.running_ns = record->running_ns,
	};
	struct throttled_event *event;

	if (sampler_of(self, &record->event)->unwanted)
		return;
	event = event_of(self, &record->event);
	throttling_add_edge(&self->all, event, &edge);
	self->throttles += edge.throttles;
	if (self->sink->take_edge && !self->sink_error)
		self->sink_error = self->sink->take_edge(self->sink, event, &edge);
}

static void on_record(void *context, const void *data, UNUSED size_t size)
{
	struct throttle_collector *self = context;
	const struct throttle_switch *left = data;

	if (left->kind == RECORD_SNAPSHOT)
		on_snapshot(self, data);
	else if (left->kind == RECORD_SWITCH)
		throttling_add_switch(&self->all, (int32_t)left->cpu, -1, left->time_ns);
	else
		on_edge(self, data);
}

static int refuse(int err)
{
	autofree char *why =
		hook_explain(&throttle_hook, err, "so throttling cannot be watched live");

	return log_unsupported("%s, or read a recording with -i perf.data", why);
}

static int load(struct throttle_collector *self, const struct run *run)
{
	int err = probes_prepare(&self->watch.probes, run->options->btf);

	if (err)
		return err;
	if (!hook_is_possible(&throttle_hook))
		return refuse(-EOPNOTSUPP);
	self->skel = throttle_bpf__open_opts(&self->watch.probes.open_options);
	if (!self->skel)
		return probes_open_failed();
	hook_prepare(self->skel->obj, &throttle_hook);
	hook_prepare(self->skel->obj, &close_hook);
	meter_connect(self->meter, self->skel->obj);
	return perf_watch_load(&self->watch, self->skel->skeleton, on_record, self);
}

static int attach(struct throttle_collector *self)
{
	int err = hook_attach(&self->watch.probes, &throttle_hook);
	autofree char *why = NULL;

	if (err)
		return refuse(err);
	err = hook_attach(&self->watch.probes, &close_hook);
	if (err) {
		why = hook_explain(&close_hook, err, "so events that close have no share lost");
		log_warning("%s", why);
	}
	return probes_attach(&self->watch.probes);
}

static int start(struct collector *base, struct run *run)
{
	struct throttle_collector *self = (struct throttle_collector *)base;
	int err = load(self, run);

	self->target = &run->target;
	err = err ?: attach(self);
	return err || !self->sink->open ? err : self->sink->open(self->sink, run);
}

static void read_limit(struct rate_limit *limit)
{
	uint64_t now = kernel_setting("perf_event_max_sample_rate", 0);

	if (limit->after && now != limit->after && !limit->changed_ns)
		limit->changed_ns = now_ns();
	limit->before = limit->before ?: now;
	limit->after = now;
}

static int begin(struct collector *base, UNUSED struct run *run, UNUSED uint64_t now)
{
	struct throttle_collector *self = (struct throttle_collector *)base;
	int err = perf_watch_list(&self->watch, on_snapshot, self);

	self->listed = true;
	self->all.tick_ns = tick_ns();
	read_limit(&self->all.limit);
	self->skel->bss->live = true;
	return err;
}

static int poll(struct collector *base, UNUSED struct run *run)
{
	struct throttle_collector *self = (struct throttle_collector *)base;

	read_limit(&self->all.limit);
	perf_watch_poll(&self->watch);
	if (self->sink_error || !self->sink->flush)
		return self->sink_error;
	return self->sink->flush(self->sink);
}

/* Those that the listing begun at `listed_ns` lacked are forgotten after this report. */
static void hand_over_times(struct throttle_collector *self, uint64_t listed_ns)
{
	struct sampler *sampler, *next;

	HASH_ITER(hh, self->samplers, sampler, next) {
		struct throttled_event *event = throttling_find(&self->all, sampler->id);
		bool gone = sampler->seen_ns < listed_ns;

		if (event) {
			event->scheduled_ns = since(sampler->last_ns, sampler->first_ns);
			event->closed = gone;
		}
		sampler->first_ns = sampler->last_ns;
		if (gone)
			forget_sampler(self, sampler);
	}
}

static int report(struct collector *base, struct run *run, struct report *out)
{
	struct throttle_collector *self = (struct throttle_collector *)base;
	uint64_t listed_ns = now_ns();
	int err;

	self->skel->bss->live = !out->last;
	err = perf_watch_list(&self->watch, on_snapshot, self) ?: poll(base, run);
	hand_over_times(self, listed_ns);
	err = err ?: perf_watch_report_losses(&self->watch, out);
	err = err ?: self->sink->take_summary(self->sink, &self->all, out);
	throttling_reset(&self->all);
	return err;
}

static void status(struct collector *base, char *text, size_t size)
{
	snprintf(text, size, "%" PRIu64 " throttles",
		 ((struct throttle_collector *)base)->throttles);
}

static void stop(struct collector *base)
{
	struct throttle_collector *self = (struct throttle_collector *)base;

	perf_watch_close(&self->watch);
	throttle_bpf__destroy(self->skel);
	throttling_free(&self->all);
	hash_free(self->samplers, free);
}

/* An episode that then ends with a switch goes untimed, and is taken to be like the others. */
static int pause_switches(struct collector *base, bool pause)
{
	struct probes *probes = &((struct throttle_collector *)base)->watch.probes;

	return pause ? probes_pause(probes) : probes_resume(probes);
}

struct collector *throttle_collector(struct throttle_sink *sink, struct meter *meter)
{
	struct throttle_collector *self = xnew(struct throttle_collector);

	self->base = (struct collector){ "throttling", start,  begin, poll,
					 report,       status, stop,  pause_switches };
	self->sink = sink;
	self->meter = meter;
	return &self->base;
}
