#include "kwork/printer.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "out/screen.h"
#include "out/timeline.h"

#define TEXT_ROWS 15 /* of the tables that can be long and are read from the top */
#define SCREEN_FRAME_LINES 11 /* the heading, titles, gaps, remarks and the status line */

static void choose_columns(struct column *columns, const struct kwork_options *options)
{
	static const struct column always[] = {
		{ "start_ns", "RUNTIME START", COLUMN_TIMESTAMP, 14 },
		{ "end_ns", "RUNTIME END", COLUMN_TIMESTAMP, 14 },
		{ "cpu", "CPU", COLUMN_COUNT, 3 },
		{ "type", "TYPE", COLUMN_TEXT, 9 },
		{ "name", "KWORK NAME", COLUMN_TEXT, 28 },
		{ "irq", "IRQ", COLUMN_COUNT, 4 },
		{ "runtime_ns", "RUNTIME", COLUMN_DURATION, 8 },
		{ "delay_ns", "DELAY", COLUMN_DURATION, 8 },
		{ "comm", "TASK", COLUMN_TEXT, COMM_SIZE - 1 },
		{ "tid", "TID", COLUMN_COUNT, 7 },
		{ "start_time", "CLOCK AT START", COLUMN_TEXT, 15 },
	};

	columns = mempcpy(columns, always, sizeof(always));
	if (options->by_origin)
		*columns++ = (struct column){ "origin.name", "QUEUED BY", COLUMN_TEXT, 18 };
	if (options->max_stack)
		*columns = (struct column){ "kernel_stack", "STACK", COLUMN_TEXT, 0 };
}

static json_t *stack_of(const struct kwork_run *run)
{
	json_t *frames = json_array();

	for (size_t i = 0; i < run->depth; i++)
		json_array_append_new(frames, json_text(run->frames[i]));
	return frames;
}

static json_t *row_of(const struct kwork_printer *self, const struct kwork_run *run)
{
	const struct kwork_event *event = run->event;
	const struct kwork_name *name = &run->name;
	json_t *row = json_object();

	row_set_text(row, "event", "run");
	row_set_kwork_name(row, name);
	row_set_number(row, "cpu", event->cpu);
	row_set_number(row, "start_ns", (int64_t)event->start_ns);
	row_set_number(row, "end_ns", (int64_t)event->end_ns);
	row_set_number(row, "runtime_ns", (int64_t)event->runtime_ns);
	if (event->delay_ns != KWORK_NO_DELAY)
		row_set_number(row, "delay_ns", (int64_t)event->delay_ns);
	if (event->delay_ns != KWORK_NO_DELAY && name->type == KWORK_WORKQUEUE)
		row_set_number(row, "max_active_wait_ns", (int64_t)event->inactive_ns);
	if (name->irq >= 0)
		json_object_set_new(row, "handled", json_boolean(!event->unhandled));
	row_set_number(row, "pid", event->pid);
	row_set_number(row, "tid", event->tid);
	row_set_text(row, "comm", event->comm);
	if (self->options->max_stack)
		json_object_set_new(row, "kernel_stack", stack_of(run));
	return row;
}

/* Text has one cell for a stack. */
static void join_stack(json_t *row)
{
	autofree char *text = NULL;
	const json_t *frame;
	size_t size, index;
	FILE *joined = open_memstream(&text, &size);

	if (!joined)
		out_of_memory();
	json_array_foreach(json_object_get(row, "kernel_stack"), index, frame)
		fprintf(joined, "%s%s", index ? " <- " : "", json_string_value(frame));
	fclose(joined);
	row_set_text(row, "kernel_stack", text);
}

static void write_line(struct kwork_printer *self, const struct kwork_event *event, json_t *row)
{
	uint64_t start = event->start_ns + self->output->unix_offset_ns;

	row_set_text(row, "start_time",
		     self->output->format == FORMAT_TEXT ? clock_time_of_day(start, 6).text :
							   clock_rfc3339(start).text);
	if (!self->titled)
		output_stream_header(self->output, self->columns);
	self->titled = true;
	if (self->options->max_stack && self->output->format == FORMAT_TEXT)
		join_stack(row);
	output_stream_row(self->output, self->columns, row);
}

static void write_slice(struct timeline *timeline, const struct kwork_event *event,
			const struct kwork_name *name, json_t *row)
{
	static const char *const shown_otherwise[] = { "event",	   "type",   "name",  "cpu",
						       "start_ns", "end_ns", "origin" };

	for (size_t i = 0; i < ARRAY_SIZE(shown_otherwise); i++)
		json_object_del(row, shown_otherwise[i]);
	if (name->origin)
		row_set_text(row, "queued_by", name->origin);
	if (name->origin_pid >= 0)
		row_set_number(row, "queued_by_pid", name->origin_pid);
	timeline_add_slice(timeline,
			   &(struct cpu_slice){ event->cpu, kwork_type_names[name->type],
						name->name, event->start_ns, event->end_ns, row });
}

static void take_run(struct kwork_sink *sink, const struct kwork_run *run)
{
	struct kwork_printer *self = (struct kwork_printer *)sink;
	json_auto_t *row = row_of(self, run);

	if (self->output->timeline)
		write_slice(self->output->timeline, run->event, &run->name, row);
	else
		write_line(self, run->event, row);
}

static void fit_tables(struct kwork_printer *self, const struct kwork_totals *totals)
{
	struct output *output = self->output;
	bool is_top = self->options->view == KWORK_TOP;
	size_t lines = is_top ? screen_clear(output) : 0, top = self->options->top;
	size_t usual = output->format == FORMAT_TEXT ? TEXT_ROWS : 0;
	struct kwork_tables *tables = &self->tables;

	if (lines) {
		lines = MAX(lines, SCREEN_FRAME_LINES + 3) - SCREEN_FRAME_LINES;
		tables->max_cpus = MIN(totals->cpus.len, lines / 2);
		usual = (lines - tables->max_cpus) / 2;
	}
	tables->max_rows = top ?: is_top ? usual : 0;
	tables->max_threads = top ?: usual;
}

static void describe(const struct kwork_options *options, const struct kwork_config *config,
		     struct report *report)
{
	json_t *types = json_array();

	if (options->view == KWORK_TIMEHIST)
		row_set_text(report->fields, "event", "summary");
	row_set_text(report->fields, "view", kwork_view_names[options->view]);
	for (int type = 0; type < KWORK_TYPES; type++)
		if (config->shown & KWORK_BIT(type))
			json_array_append_new(types, json_string(kwork_type_names[type]));
	json_object_set_new(report->fields, "types", types);
}

static void take_summary(struct kwork_sink *sink, const struct kwork_summary *summary,
			 struct report *report)
{
	struct kwork_printer *self = (struct kwork_printer *)sink;
	const struct kwork_options *options = self->options;
	const struct kwork_totals *totals = summary->totals;

	self->tables.config = summary->config;
	describe(options, summary->config, report);
	fit_tables(self, totals);
	if (options->view == KWORK_TOP)
		kwork_add_cpus(&self->tables, totals, report);
	kwork_add_rows(&self->tables, totals, report);
	if (summary->config->per_task)
		kwork_add_threads(&self->tables, totals, report);
	if (options->view == KWORK_LATENCY)
		row_set_number(report->fields, "unknown_delays", (int64_t)summary->unknown_delays);
	if (summary->unknown_delays)
		report_add_remark(report,
				  xasprintf("%" PRIu64 " runs have no known delay: barriers "
					    "of flushes, and what was due before the trace.",
					    summary->unknown_delays));
	self->titled &= !options->summary; /* whose tables come between the runs */
}

static void open_output(struct kwork_sink *sink, struct run *run)
{
	struct kwork_printer *self = (struct kwork_printer *)sink;

	self->output = &run->output;
	choose_columns(self->columns, self->options);
}

struct kwork_printer kwork_printer(const struct kwork_options *options)
{
	return (struct kwork_printer){ .sink = { open_output, take_run, take_summary },
				       .options = options,
				       .tables.options = options };
}
