#include "pmu/throttle/printer.h"

static const struct column columns[] = {
	{ "time", "TIME", COLUMN_TIMESTAMP, 14 },
	{ "event", "WHAT", COLUMN_TEXT, 10 },
	{ "id", "ID", COLUMN_COUNT, 6 },
	{ "stream_id", "STREAM", COLUMN_COUNT, 6 },
	{ "cpu", "CPU", COLUMN_COUNT, 3 },
	{ "pid", "PID", COLUMN_COUNT, 7 },
	{ "tid", "TID", COLUMN_COUNT, 7 },
	{ "name", "EVENT", COLUMN_TEXT, 12 },
	{ "owner.pid", "OWNER", COLUMN_COUNT, 7 },
	{ "owner.comm", "", COLUMN_TEXT, 0 },
	{},
};

static const struct loss_kind script_behind = {
	"script_behind",
	"the script was too slow, and missed these calls, though the summary has them; make it "
	"faster, or record with perf and use -i",
};

static int open_printer(struct throttle_printer *self, struct output *output, bool live)
{
	self->output = output;
	return self->options->script ? script_start(&self->script, self->options->script, live) : 0;
}

int throttle_printer_open(struct throttle_printer *self, struct output *output)
{
	return open_printer(self, output, false);
}

static int open_output(struct throttle_sink *sink, struct run *run)
{
	return open_printer((struct throttle_printer *)sink, &run->output, true);
}

static void write_line(struct throttle_printer *self, const struct throttled_event *event,
		       const struct throttle_edge *edge)
{
	json_auto_t *row = json_object();

	if (!self->has_header)
		output_stream_header(self->output, columns);
	self->has_header = true;
	row_set_text(row, "event", edge->throttles ? "throttle" : "unthrottle");
	row_set_number(row, "time", (int64_t)edge->time_ns);
	row_set_number(row, "id", (int64_t)edge->id);
	row_set_number(row, "stream_id", (int64_t)edge->stream_id);
	row_set_number(row, "cpu", edge->cpu);
	row_set_number(row, "pid", edge->pid);
	row_set_number(row, "tid", edge->tid);
	row_set_text(row, "name", event->name);
	json_object_set_new(row, "owner", actor_json(&event->owner));
	output_stream_row(self->output, columns, row);
}

static int take_edge(struct throttle_sink *sink, const struct throttled_event *event,
		     const struct throttle_edge *edge)
{
	struct throttle_printer *self = (struct throttle_printer *)sink;

	if (self->options->script)
		return script_call(&self->script, edge);
	if (!self->options->summary_only)
		write_line(self, event, edge);
	return 0;
}

static int flush(struct throttle_sink *sink)
{
	struct throttle_printer *self = (struct throttle_printer *)sink;

	return self->options->script ? script_flush(&self->script) : 0;
}

static int take_summary(struct throttle_sink *sink, const struct throttling *all,
			struct report *report)
{
	struct throttle_printer *self = (struct throttle_printer *)sink;
	bool as_text = self->output->format == FORMAT_TEXT;
	int err = self->options->script && report->last ? script_finish(&self->script) : 0;

	if (err)
		return err;
	throttling_report(all, report);
	report_add_loss(report, &script_behind, self->script.dropped);
	self->script.dropped = 0;
	if (!as_text || self->options->script)
		vec_each(remark, &report->remarks)
			log_warning("%s", *remark);
	if (!report->fault)
		report_add_remark(report, xstrdup("No event was throttled."));
	if (as_text && self->has_header && !self->output->reports)
		fputc('\n', self->output->file.stream);
	self->has_header = false;
	return 0;
}

struct throttle_printer throttle_printer(const struct throttle_options *options)
{
	return (struct throttle_printer){ .sink = { open_output, take_edge, flush, take_summary },
					  .options = options };
}

void throttle_printer_close(struct throttle_printer *self)
{
	script_close(&self->script);
}
