#include "pmu/throttle/sink.h"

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

int sink_open(struct throttle_sink *sink, const struct throttle_options *options,
	      struct output *output)
{
	sink->options = options;
	sink->output = output;
	return options->script ? script_start(&sink->script, options->script) : 0;
}

static void write_line(struct throttle_sink *sink, const struct throttled_event *event,
		       const struct throttle_edge *edge)
{
	json_auto_t *row = json_object();

	if (!sink->has_header)
		output_stream_header(sink->output, columns);
	sink->has_header = true;
	row_set_text(row, "event", edge->throttles ? "throttle" : "unthrottle");
	row_set_number(row, "time", (int64_t)edge->time_ns);
	row_set_number(row, "id", (int64_t)edge->id);
	row_set_number(row, "stream_id", (int64_t)edge->stream_id);
	row_set_number(row, "cpu", edge->cpu);
	row_set_number(row, "pid", edge->pid);
	row_set_number(row, "tid", edge->tid);
	row_set_text(row, "name", event->name);
	json_object_set_new(row, "owner", actor_json(&event->owner));
	output_stream_row(sink->output, columns, row);
}

int sink_write(struct throttle_sink *sink, const struct throttled_event *event,
	       const struct throttle_edge *edge)
{
	if (sink->options->script)
		return script_call(&sink->script, edge);
	if (!sink->options->summary_only)
		write_line(sink, event, edge);
	return 0;
}

int sink_flush(struct throttle_sink *sink)
{
	return sink->options->script ? script_flush(&sink->script) : 0;
}

int sink_report(struct throttle_sink *sink, const struct throttling *all, struct report *report)
{
	bool as_text = sink->output->format == FORMAT_TEXT;
	int err = sink->options->script && report->last ? script_finish(&sink->script) : 0;

	if (err)
		return err;
	throttling_report(all, report);
	if (!as_text || sink->options->script)
		vec_each(remark, &report->remarks)
			log_warning("%s", *remark);
	if (!report->fault)
		report_add_remark(report, xstrdup("No event was throttled."));
	if (as_text && sink->has_header && !sink->output->reports)
		fputc('\n', sink->output->file.stream);
	sink->has_header = false;
	return 0;
}

void sink_close(struct throttle_sink *sink)
{
	script_close(&sink->script);
}
