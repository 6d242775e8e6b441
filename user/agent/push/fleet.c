#include "agent/push/fleet.h"

#include "agent/push/pusher.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"

static const struct protocol *const protocols[RECEIVERS] = {
	[RECEIVER_OTLP] = &otlp_protocol,
	[RECEIVER_PYROSCOPE] = &pyroscope_protocol,
};

static const struct metric profiles_metric = {
	.name = "push_profiles_total",
	.help = "Profiles that were to be pushed. All but those delivered were dropped.",
	.labels = { "receiver", "result" },
};

static const struct metric retries_metric = {
	.name = "push_retries_total",
	.help = "Pushes that failed, and were put off to be tried again.",
	.labels = { "receiver" },
};

static const struct metric queue_metric = {
	.name = "push_queue_bytes",
	.type = METRIC_GAUGE,
	.help = "The requests that wait for the receiver.",
	.labels = { "receiver" },
};

struct fleet {
	struct pusher *pushers[RECEIVERS]; /* NULL without a URL */
	uint64_t interval_ns; /* 0 without any */
	uint64_t due_ns;
	struct kept *profile; /* since the last push */
};

int fleet_open(struct fleet **fleet, const struct fleet_settings *settings)
{
	struct fleet *self = *fleet = xnew(struct fleet);
	int err = 0;

	self->due_ns = UINT64_MAX;
	for (enum receiver i = 0; i < RECEIVERS && !err; i++) {
		const char *url = settings->receivers[i].url, *name = protocols[i]->name;
		const char *headers_file = settings->receivers[i].headers_file;

		if (!url && headers_file)
			return log_usage("--%s-headers has no receiver; add --%s URL", name, name);
		if (!url)
			continue;
		self->interval_ns = settings->interval_ns;
		err = pusher_open(&self->pushers[i],
				  (struct client_settings){ protocols[i], url, headers_file,
							    settings->ca_file, NULL });
	}
	return err;
}

int fleet_start(struct fleet *self, uint64_t now)
{
	int err = 0;

	if (self->interval_ns)
		self->due_ns = clock_next_round(now, self->interval_ns);
	for (enum receiver i = 0; i < RECEIVERS && !err; i++)
		err = self->pushers[i] ? pusher_start(self->pushers[i]) : 0;
	return err;
}

uint64_t fleet_due_ns(const struct fleet *self)
{
	return self->due_ns;
}

/* Objects stay at home: paths and peers may be private, and receivers make a series of each label.
 */
void fleet_add(struct fleet *self, const struct report *report)
{
	if (self->interval_ns && report->profile) {
		self->profile =
			self->profile ?:
					kept_new("offwake", report->start_ns, KEEP_PID | KEEP_PLACES);
		kept_add(self->profile, report, report->profile);
	}
	if (!self->interval_ns || (report->end_ns < self->due_ns && !report->last))
		return;
	self->due_ns = clock_next_round(report->end_ns, self->interval_ns);
	for (enum receiver i = 0; i < RECEIVERS; i++)
		if (self->pushers[i] && self->profile && self->profile->profile.rows)
			pusher_add(self->pushers[i], self->profile);
	kept_free(take_ptr(self->profile));
}

void fleet_export(struct fleet *self, struct metrics *metrics)
{
	static const char *const fates[PUSH_FATES] = { "delivered", "refused", "queue_full" };

	for (enum receiver i = 0; i < RECEIVERS; i++) {
		const struct push_counts counts =
			self->pushers[i] ? pusher_counts(self->pushers[i]) : (struct push_counts){};
		const char *name = protocols[i]->name;

		for (enum push_fate fate = 0; fate < PUSH_FATES; fate++)
			series_of(metrics, &profiles_metric, LABELS(name, fates[fate]))->value =
				(double)counts.profiles[fate];
		series_of(metrics, &retries_metric, LABELS(name))->value = (double)counts.retries;
		series_of(metrics, &queue_metric, LABELS(name))->value =
			(double)counts.queued_bytes;
	}
}

void fleet_stop(struct fleet *self)
{
	for (enum receiver i = 0; i < RECEIVERS; i++)
		if (self->pushers[i])
			pusher_stop(self->pushers[i]);
	for (enum receiver i = 0; i < RECEIVERS; i++)
		pusher_close(take_ptr(self->pushers[i]));
	kept_free(take_ptr(self->profile));
}

void fleet_close(struct fleet *self)
{
	if (self)
		fleet_stop(self);
	free(self);
}
