#include "agent/agent.h"

#include <malloc.h>

#include "agent/cost.h"
#include "agent/requests.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sys/caps.h"

struct agent {
	struct collector collector;
	const struct agent_settings *settings;
	union address address;
	char *subject;
	struct metrics metrics;
	struct sources sources;
	struct requests requests;
	struct cost cost;
};

/* From here on BPF is used only through descriptors. What is left opens traced programs' files. */
static int drop_capabilities(const struct run *run)
{
	static const cap_value_t needed[] = { CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH,
					      CAP_CHECKPOINT_RESTORE, CAP_KILL };
	bool has_command = run->options->target.command; /* which the last one may have to end */
	int err = caps_confine(needed, ARRAY_SIZE(needed) - !has_command);

	return err ? log_error(err, "cannot drop capabilities: %m; allow capset(2) and prctl(2)") :
		     0;
}

static void serve(struct collector *collector, uint64_t ns)
{
	struct agent *self = (struct agent *)collector;
	uint64_t now = now_ns(), due = requests_due_ns(&self->requests);

	http_serve(self->requests.http, due > now ? MIN(ns, due - now) : 0);
}

static int agent_start(struct collector *collector, struct run *run)
{
	struct agent *self = (struct agent *)collector;
	int listener = address_listen(&self->address);
	int err = listener < 0 ? listener : requests_open(&self->requests, listener, run->epoll);

	err = err ?: sources_start(&self->sources, self->settings->sources, run);
	if (err)
		return err;
	run->serve = serve;
	collector->subject = self->subject = sources_describe(&self->sources);
	return drop_capabilities(run);
}

static int agent_begin(struct collector *collector, struct run *run, uint64_t now)
{
	struct agent *self = (struct agent *)collector;
	autofree char *address = address_text(&self->address);
	int err = sources_begin(&self->sources, run, now);

	if (err)
		return err;
	cost_begin(&self->cost, &self->sources, self->settings->max_overhead);
	log_info("Listening on http://%s", address);
	return 0;
}

static int agent_poll(struct collector *collector, struct run *run)
{
	struct agent *self = (struct agent *)collector;

	cost_poll(&self->cost);
	requests_poll(&self->requests);
	run->report_wanted = now_ns() >= requests_due_ns(&self->requests);
	return sources_poll(&self->sources, run);
}

static int agent_report(struct collector *collector, struct run *run, struct report *report)
{
	struct agent *self = (struct agent *)collector;
	int err = sources_report(&self->sources, run, report);

	if (err)
		return err;
	cost_export(&self->cost);
	requests_answer(&self->requests, report);
	malloc_trim(0); /* or the busiest moment would set the memory for good */
	return 0;
}

static void agent_stop(struct collector *collector)
{
	struct agent *self = (struct agent *)collector;

	requests_close(&self->requests);
	sources_stop(&self->sources);
	metrics_free(&self->metrics);
	free(self->subject);
}

struct collector *agent_new(const struct agent_settings *settings)
{
	struct agent *self = xnew(struct agent);

	self->collector = (struct collector){
		.start = agent_start,
		.begin = agent_begin,
		.poll = agent_poll,
		.report = agent_report,
		.stop = agent_stop,
	};
	self->settings = settings;
	self->address = settings->address;
	self->sources = sources_new(
		&self->metrics, &settings->waits,
		wait_metrics_new(&self->metrics, settings->max_cgroups, settings->retire_ns));
	self->requests = (struct requests){
		.metrics = &self->metrics,
		.sources = &self->sources,
		.token = settings->token,
		.history.span_ns = settings->history_ns,
	};
	return &self->collector;
}
