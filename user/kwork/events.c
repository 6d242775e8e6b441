#include "kwork/events.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "kwork.skel.h"
#include "loader/spool.h"
#include "out/timeline.h"

#define BUFFER_KIB 4096
#define MAX_MUTED 8192
/* A CPU can be held up between reading the clock and writing to the ring buffer. */
#define HOLD_BACK_NS (250 * NS_PER_MS)
#define MAX_HELD 32768
#define MAX_TRACING_FRAMES 6
#define MAX_COLUMNS 16

static const struct loss_kind out_of_order = {
	"out_of_order",
	"events reached the loader after later ones had been written, and are out of place; "
	"sort by end time, or see fewer with --threshold",
};

struct kwork_events {
	struct kwork_bpf *skel;
	struct spool spool;
	struct kwork_names *names;
	struct output *output;
	struct column columns[MAX_COLUMNS];
	VEC(struct kwork_event *) held;
	uint64_t start_ns, written_ns, late;
	bool titled;
};

void kwork_events_size(struct kwork_bpf *skel, const struct kwork_options *options)
{
	size_t size = getpagesize();

	while (options->view == KWORK_TIMEHIST && size < (options->buffer_kib ?: BUFFER_KIB) * 1024)
		size *= 2;
	bpf_map__set_max_entries(skel->maps.events, size);
	if (options->view == KWORK_TIMEHIST && options->name)
		bpf_map__set_max_entries(skel->maps.muted, MAX_MUTED);
	if (options->max_stack)
		skel->rodata->config.max_stack += MAX_TRACING_FRAMES;
}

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
	};

	columns = mempcpy(columns, always, sizeof(always));
	if (options->by_origin)
		*columns++ = (struct column){ "origin.name", "QUEUED BY", COLUMN_TEXT, 18 };
	if (options->max_stack)
		*columns = (struct column){ "kernel_stack", "STACK", COLUMN_TEXT, 0 };
}

/* Leaf first, from the function that has the tracepoint. */
static json_t *stack_of(const struct kwork_events *events, const struct kwork_event *event)
{
	size_t first = 0, max = events->names->options->max_stack;
	size_t depth = MIN(event->depth, MAX_TRACING_FRAMES + max);
	autofree const char **names = xcalloc(depth + 1, sizeof(*names));
	json_t *frames = json_array();

	for (size_t i = 0; i < depth; i++) {
		names[i] = ksyms_name_frame(events->names->ksyms, event->stack[i],
					    i ? names[i - 1] : NULL);
		if (i < MAX_TRACING_FRAMES && ksyms_is_tracing(names[i]))
			first = i + 1;
	}
	for (size_t i = first; i < MIN(depth, first + max); i++)
		json_array_append_new(frames, json_text(names[i]));
	return frames;
}

static json_t *row_of(const struct kwork_events *events, const struct kwork_event *event,
		      const struct kwork_name *name)
{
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
	if (events->names->options->max_stack)
		json_object_set_new(row, "kernel_stack", stack_of(events, event));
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

static void write_line(struct kwork_events *events, json_t *row)
{
	if (!events->titled)
		output_stream_header(events->output, events->columns);
	events->titled = true;
	if (events->names->options->max_stack && events->output->format == FORMAT_TEXT)
		join_stack(row);
	output_stream_row(events->output, events->columns, row);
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

static void write_event(struct kwork_events *events, const struct kwork_event *event)
{
	struct kwork_name name = kwork_name_of(events->names, &event->id, event->label);
	json_auto_t *row = row_of(events, event, &name);

	if (events->output->timeline)
		write_slice(events->output->timeline, event, &name, row);
	else
		write_line(events, row);
	events->late += event->end_ns < events->written_ns;
	events->written_ns = MAX(events->written_ns, event->end_ns);
}

static int by_end(const void *a, const void *b)
{
	return compare((*(struct kwork_event *const *)a)->end_ns,
		       (*(struct kwork_event *const *)b)->end_ns);
}

/* Writes those that ended by `until_ns`, and then the oldest until at most `keep` are left. */
static void release(struct kwork_events *events, uint64_t until_ns, size_t keep)
{
	struct kwork_event **held = events->held.at;
	size_t count = events->held.len, done = 0;

	vec_sort(&events->held, by_end);
	for (; done < count && (held[done]->end_ns <= until_ns || count - done > keep); done++) {
		write_event(events, held[done]);
		free(held[done]);
	}
	events->held.len -= done;
	if (done)
		memmove(held, held + done, events->held.len * sizeof(struct kwork_event *));
}

/* The kernel knows no function's name, so it is told of each id that -n does not match. */
static bool mute_if_unwanted(struct kwork_events *events, const struct kwork_event *event)
{
	const char *pattern = events->names->options->name;
	const __u8 present = 1;
	struct kwork_name name;

	if (!pattern)
		return false;
	name = kwork_name_of(events->names, &event->id, event->label);
	if (kwork_name_matches(name.name, pattern))
		return false;
	/* If the map is full, they keep coming here, which only costs time. */
	bpf_map_update_elem(bpf_map__fd(events->skel->maps.muted), &event->id, &present, BPF_ANY);
	return true;
}

static void on_event(void *context, const void *data, size_t size)
{
	struct kwork_events *events = context;
	const struct kwork_event *event = data;

	if (event->end_ns >= events->start_ns && !mute_if_unwanted(events, event))
		vec_push(&events->held, xmemdup(event, size));
	if (events->held.len >= MAX_HELD)
		release(events, 0, MAX_HELD / 2);
}

void kwork_events_poll(struct kwork_events *events)
{
	uint64_t now = now_ns();

	spool_catch_up(&events->spool);
	release(events, now - HOLD_BACK_NS, MAX_HELD);
}

void kwork_events_flush(struct kwork_events *events, struct report *report)
{
	spool_catch_up(&events->spool);
	release(events, report->end_ns, MAX_HELD);
	report_add_loss(report, &out_of_order, events->late);
	events->late = 0;
	events->titled &= !events->names->options->summary; /* whose tables come between */
}

int kwork_events_open(struct kwork_events **events, struct kwork_bpf *skel,
		      struct kwork_names *names, struct output *output)
{
	struct kwork_events *fresh = *events = xnew(struct kwork_events);

	*fresh = (struct kwork_events){ .skel = skel, .names = names, .output = output };
	choose_columns(fresh->columns, names->options);
	return spool_open(&fresh->spool, skel->maps.events, on_event, fresh);
}

void kwork_events_begin(struct kwork_events *events, uint64_t start_ns)
{
	events->start_ns = start_ns;
}

void kwork_events_close(struct kwork_events *events)
{
	if (!events)
		return;
	vec_each(event, &events->held)
		free(*event);
	vec_free(&events->held);
	spool_close(&events->spool);
	free(events);
}
