#include "kwork/events.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "kwork.skel.h"
#include "loader/spool.h"

#define BUFFER_KIB 4096
#define MAX_MUTED 8192
/* A CPU can be held up between reading the clock and writing to the ring buffer. */
#define HOLD_BACK_NS (250 * NS_PER_MS)
#define MAX_HELD 32768
#define MAX_TRACING_FRAMES 6

static const struct loss_kind out_of_order = {
	"out_of_order",
	"events reached the loader after later ones had been written, and are out of place; "
	"sort by end time, or see fewer with --threshold",
};

struct kwork_events {
	struct kwork_bpf *skel;
	struct spool spool;
	struct kwork_names *names;
	struct kwork_sink *sink;
	VEC(struct kwork_event *) held;
	uint64_t start_ns, written_ns, late;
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

/* Names the frames of `event`, and lends `run` those that are wanted. */
static void name_stack(const struct kwork_events *events, const struct kwork_event *event,
		       const char **names, struct kwork_run *run)
{
	size_t first = 0, max = events->names->options->max_stack;
	size_t depth = max ? MIN(event->depth, MAX_TRACING_FRAMES + max) : 0;

	for (size_t i = 0; i < depth; i++) {
		names[i] = ksyms_name_frame(events->names->ksyms, event->stack[i],
					    i ? names[i - 1] : NULL);
		if (i < MAX_TRACING_FRAMES && ksyms_is_tracing(names[i]))
			first = i + 1;
	}
	run->frames = names + first;
	run->depth = MIN(depth - first, max);
}

static void pass_on(struct kwork_events *events, const struct kwork_event *event)
{
	autofree const char **names = xcalloc(event->depth + 1, sizeof(*names));
	struct kwork_run run = { .event = event,
				 .name = kwork_name_of(events->names, &event->id, event->label) };

	name_stack(events, event, names, &run);
	events->sink->take_run(events->sink, &run);
	events->late += event->end_ns < events->written_ns;
	events->written_ns = MAX(events->written_ns, event->end_ns);
}

static int by_end(const void *a, const void *b)
{
	return compare((*(struct kwork_event *const *)a)->end_ns,
		       (*(struct kwork_event *const *)b)->end_ns);
}

/* Passes on those that ended by `until_ns`, and then the oldest until at most `keep` are left. */
static void release(struct kwork_events *events, uint64_t until_ns, size_t keep)
{
	struct kwork_event **held = events->held.at;
	size_t count = events->held.len, done = 0;

	vec_sort(&events->held, by_end);
	for (; done < count && (held[done]->end_ns <= until_ns || count - done > keep); done++) {
		pass_on(events, held[done]);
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
}

int kwork_events_open(struct kwork_events **events, struct kwork_bpf *skel,
		      struct kwork_names *names, struct kwork_sink *sink)
{
	struct kwork_events *fresh = *events = xnew(struct kwork_events);

	*fresh = (struct kwork_events){ .skel = skel, .names = names, .sink = sink };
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
