#include "agent/agent.h"

#include <malloc.h>

#include "agent/cost.h"
#include "agent/desk.h"
#include "agent/renderer.h"
#include "agent/server.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/files/reader.h"
#include "sys/caps.h"

struct agent {
	struct collector collector;
	const struct agent_settings *settings;
	union address address;
	char *subject;
	struct metrics metrics;
	struct sources sources;
	struct cost cost;
	struct exchange exchange;
	struct recorder recorder;
	struct desk desk;
	struct renderer renderer;
	struct server *server;
};

/* From here on BPF is used only through descriptors. What is left opens traced programs' files. */
static int drop_capabilities(const struct run *run)
{
	static const cap_value_t needed[] = { CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH,
					      CAP_CHECKPOINT_RESTORE, CAP_KILL };
	bool has_command = run->options->target.command; /* which the last one may have to end */
	int err = caps_confine(needed, ARRAY_SIZE(needed) - !has_command);

	err = err ?: reader_confine(needed, ARRAY_SIZE(needed) - 1);
	return err ? log_error(err, "cannot drop capabilities: %m; allow capset(2) and prctl(2)") :
		     0;
}

static int open_server(struct agent *self)
{
	int listener = address_listen(&self->address);

	if (listener < 0)
		return listener;
	return server_open(&self->server, listener, self->settings->token, &self->exchange);
}

static int agent_start(struct collector *collector, struct run *run)
{
	struct agent *self = (struct agent *)collector;
	int err = exchange_open(&self->exchange);

	err = err ?: run_watch(run, self->exchange.to_desk.bell);
	err = err ?: open_server(self);
	err = err ?: sources_start(&self->sources, self->settings->sources, run);
	if (err)
		return err;
	run->keeps_reports = true;
	collector->subject = self->subject = sources_describe(&self->sources);
	return drop_capabilities(run);
}

static void publish(struct agent *self, uint64_t taken_ns)
{
	cost_export(&self->cost);
	historian_export(self->settings->historian, &self->metrics);
	fleet_export(self->settings->fleet, &self->metrics);
	desk_publish(&self->desk, taken_ns);
}

static int agent_begin(struct collector *collector, struct run *run, uint64_t now)
{
	struct agent *self = (struct agent *)collector;
	autofree char *address = address_text(&self->address);
	int err = sources_begin(&self->sources, run, now);

	if (err)
		return err;
	cost_begin(&self->cost, &self->sources, self->settings->max_overhead);
	recorder_begin(&self->recorder, now);
	publish(self, now);
	err = historian_start(self->settings->historian, &self->exchange);
	err = err ?: fleet_start(self->settings->fleet, now);
	err = err ?: renderer_start(&self->renderer, &self->exchange) ?: server_start(self->server);
	if (!err)
		log_info("Listening on http://%s", address);
	return err;
}

static int agent_poll(struct collector *collector, struct run *run)
{
	struct agent *self = (struct agent *)collector;
	int err;

	desk_poll(&self->desk);
	err = cost_poll(&self->cost, run);
	if (err)
		return err;
	run->report_due_ns = MIN(desk_due_ns(&self->desk),
				 MIN(self->recorder.due_ns, fleet_due_ns(self->settings->fleet)));
	return sources_poll(&self->sources, run);
}

static int agent_report(struct collector *collector, struct run *run, struct report *report)
{
	struct agent *self = (struct agent *)collector;
	int err = cost_end_pause(&self->cost);

	if (err)
		return err;
	self->sources.wait_metrics.scraped_ns = self->exchange.scraped_ns;
	report->provenance.host = self->settings->host ?: report->provenance.host;
	err = sources_report(&self->sources, run, report);
	if (err)
		return err;
	fleet_add(self->settings->fleet, report);
	err = recorder_add(&self->recorder, report, desk_wants_history(&self->desk, report));
	if (err)
		return err;
	/* A collector that has failed meanwhile has taken its profile with it. */
	if (!sources_waits(&self->sources))
		report->profile = NULL;
	desk_fill_orders(&self->desk, report);
	publish(self, report->end_ns);
	malloc_trim(0); /* or the busiest moment would set the memory for good */
	return 0;
}

static void agent_stop(struct collector *collector)
{
	struct agent *self = (struct agent *)collector;

	desk_close(&self->desk);
	historian_stop(self->settings->historian);
	fleet_stop(self->settings->fleet);
	recorder_free(&self->recorder);
	renderer_stop(&self->renderer);
	server_close(self->server);
	exchange_close(&self->exchange);
	sources_stop(&self->sources);
	metrics_free(&self->metrics);
	free(self->subject);
}

struct collector *agent_new(const struct agent_settings *settings)
{
	struct agent *self = xnew(struct agent);

	/* What a thread with an arena of its own has freed could serve no other. */
	mallopt(M_ARENA_MAX, 1);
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
	self->exchange = exchange_new();
	self->recorder = (struct recorder){ .sources = &self->sources,
					    .historian = settings->historian,
					    .step_ns = settings->step_ns };
	self->desk = desk_new(&self->exchange, &self->recorder, settings->history_ns);
	return &self->collector;
}
