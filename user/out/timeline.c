#include "out/timeline.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "model/wait_kind.h"
#include "out/output.h"
#include "out/perfetto.h"

#define MAX_ROWS_TRIED 1024 /* for one slice, before it gets a new one */

/* Compared bytewise. */
struct track_key {
	uint64_t parent;
	const char *name; /* interned; NULL for a thread or a process */
	uint32_t pid, tid;
};

struct track {
	struct track_key key;
	uint64_t id;
	const char *name;
	uint64_t free_from_ns; /* the end of its last slice */
	struct track *overflow; /* takes the slices that would overlap its own */
	UT_hash_handle hh;
};

struct timeline {
	struct perfetto trace;
	struct output *output; /* may be NULL */
	struct track *tracks;
	struct pool names;
	uint64_t ids; /* given to tracks and arrows so far */
};

struct timeline *timeline_new(FILE *out)
{
	struct timeline *timeline = xnew(struct timeline);

	timeline->trace = perfetto_new(out);
	return timeline;
}

void timeline_heed_backlog(struct timeline *timeline, struct output *output)
{
	timeline->output = output;
}

static bool has_room(const struct timeline *timeline)
{
	return !timeline->output || output_admits_event(timeline->output);
}

static void track_free(struct track *track)
{
	for (struct track *next; track; track = next) {
		next = track->overflow;
		free(track);
	}
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	hash_free(timeline->tracks, track_free);
	pool_free(&timeline->names);
	perfetto_free(&timeline->trace);
	free(timeline);
}

static struct track *new_track(struct timeline *timeline, struct track_key key)
{
	struct track *track = xnew(struct track);

	track->key = key;
	track->id = ++timeline->ids;
	if (key.name)
		perfetto_track(&timeline->trace, track->id, key.parent, key.name);
	return track;
}

static struct track *find_track(struct timeline *timeline, struct track_key key)
{
	struct track *track = hash_find(timeline->tracks, &key);

	if (!track) {
		track = new_track(timeline, key);
		hash_add(timeline->tracks, key, track);
	}
	return track;
}

static struct track *named_track(struct timeline *timeline, const char *group, const char *name)
{
	struct track_key key = { .name = intern(&timeline->names, group) };

	if (name) {
		key.parent = find_track(timeline, key)->id;
		key.name = intern(&timeline->names, name);
	}
	return find_track(timeline, key);
}

/* Perfetto shows siblings of one name as one track of several rows. */
static struct track *free_row(struct timeline *timeline, struct track *track, uint64_t from_ns)
{
	for (size_t tried = 1; track->free_from_ns > from_ns; track = track->overflow, tried++) {
		struct track *rest = track->overflow;

		if (rest && tried < MAX_ROWS_TRIED)
			continue;
		track->overflow = new_track(timeline, track->key);
		track->overflow->overflow = rest;
	}
	return track;
}

/* Returns whether that is news. */
static bool rename_track(struct timeline *timeline, struct track *track, const char *name)
{
	if (track->name && streq(track->name, name))
		return false;
	track->name = intern(&timeline->names, name);
	return true;
}

/* Outside our pid namespace, threads have only their names. */
static struct track *thread_track(struct timeline *timeline, const struct party *thread)
{
	struct track *process, *track;

	if (!thread->tid || !thread->pid)
		return named_track(timeline, "Threads without ids", thread->name);
	track = find_track(timeline, (struct track_key){ .pid = thread->pid, .tid = thread->tid });
	if (!rename_track(timeline, track, thread->name))
		return track;
	process = find_track(timeline, (struct track_key){ .pid = thread->pid });
	if (!process->name || thread->tid == thread->pid)
		process->name = track->name;
	perfetto_thread(&timeline->trace, track->id, thread);
	return track;
}

static void add_on(struct timeline *timeline, struct track *track, struct perfetto_event *event)
{
	event->track = track->id;
	perfetto_add(&timeline->trace, event);
	if (!event->instant)
		track->free_from_ns = MAX(event->start_ns, event->end_ns);
}

/* Leaves the notes' room untouched: clearing it would cost more than the rest. */
static void start_event(struct perfetto_event *event, const char *name, uint64_t start_ns,
			uint64_t end_ns)
{
	memset(event, 0, offsetof(struct perfetto_event, notes));
	event->name = name;
	event->start_ns = start_ns;
	event->end_ns = end_ns;
}

static void note_text(struct perfetto_event *event, const char *name, const char *text)
{
	perfetto_note(event, (struct perfetto_note){ name, NOTE_TEXT, .text = text });
}

static void note_number(struct perfetto_event *event, const char *name, uint64_t number)
{
	perfetto_note(event,
		      (struct perfetto_note){ name, NOTE_NUMBER, .number = (int64_t)number });
}

static void note_stacks(struct perfetto_event *event, const struct party *party)
{
	perfetto_note(event,
		      (struct perfetto_note){ "user_stack", NOTE_STACK, .stack = party->user });
	perfetto_note(event,
		      (struct perfetto_note){ "kernel_stack", NOTE_STACK, .stack = party->kernel });
}

static void note_object(struct perfetto_event *event, const struct object *object)
{
	note_text(event, "object", object->name);
	note_text(event, "object_kind", object_kind_name(object->kind));
	if (object->device)
		note_text(event, "device", object->device);
	if (!object->holder.comm)
		return;
	note_text(event, "holder", object->holder.comm);
	note_number(event, "holder_tid", object->holder.tid);
}

/* Clocks of two CPUs may disagree, so a thread's slice starts no earlier than its last ended. */
static struct track *place_slice(struct timeline *timeline, const struct party *thread,
				 uint64_t *began_ns)
{
	struct track *track = thread_track(timeline, thread);

	if (track->key.name)
		return free_row(timeline, track, *began_ns);
	*began_ns = MAX(*began_ns, track->free_from_ns);
	return track;
}

/* Returns the id of the arrow that starts there, or 0 if nobody woke the thread. */
static uint64_t add_wakeup(struct timeline *timeline, const struct wait_identity *who,
			   const char *waker, uint64_t ns)
{
	struct perfetto_event event;

	if (who->waker_kind == WAKER_NONE || who->waker_kind == WAKER_PREEMPTED)
		return 0;
	start_event(&event, "wakeup", ns, ns);
	event.instant = true;
	event.arrow_from = ++timeline->ids;
	note_text(&event, "woke", who->sleeper.name);
	note_number(&event, "woke_tid", who->sleeper.tid);
	note_stacks(&event, &who->waker);
	add_on(timeline,
	       who->waker_kind == WAKER_TASK ? thread_track(timeline, &who->waker) :
					       named_track(timeline, "Interrupts", waker),
	       &event);
	return event.arrow_from;
}

void timeline_add_wait(struct timeline *timeline, const struct wait_identity *who,
		       uint64_t began_ns, uint64_t woken_ns, uint64_t ended_ns)
{
	autofree char *waker = NULL;
	struct perfetto_event event;
	struct track *track;
	uint64_t arrow;

	if (!has_room(timeline))
		return;
	track = place_slice(timeline, &who->sleeper, &began_ns);
	waker = waker_label(who);
	ended_ns = MAX(ended_ns, began_ns);
	woken_ns = MIN(MAX(woken_ns, began_ns), ended_ns);
	if (woken_ns > began_ns) {
		start_event(&event, thread_state_name(THREAD_BLOCKED), began_ns, woken_ns);
		note_text(&event, "wait_kind", wait_kind_name(wait_kind_of(who)));
		note_text(&event, "state", who->state);
		note_text(&event, "waker", waker);
		if (who->object)
			note_object(&event, who->object);
		note_stacks(&event, &who->sleeper);
		add_on(timeline, track, &event);
	}
	arrow = add_wakeup(timeline, who, waker, woken_ns);
	if (ended_ns > woken_ns || arrow) {
		start_event(&event, thread_state_name(THREAD_RUNNABLE), woken_ns, ended_ns);
		event.arrow_to = arrow;
		note_text(&event, "wait_kind", wait_kind_name(queue_kind_of(who)));
		if (woken_ns == began_ns)
			note_stacks(&event, &who->sleeper);
		add_on(timeline, track, &event);
	}
}

void timeline_add_run(struct timeline *timeline, const struct party *thread, uint64_t began_ns,
		      uint64_t ended_ns)
{
	struct perfetto_event event;
	struct track *track;

	if (!has_room(timeline))
		return;
	track = place_slice(timeline, thread, &began_ns);
	start_event(&event, thread_state_name(THREAD_RUNNING), began_ns, ended_ns);
	if (ended_ns > began_ns)
		add_on(timeline, track, &event);
}

static void add_with_details(struct timeline *timeline, struct track *track,
			     const struct named_slice *slice)
{
	struct perfetto_event event;
	const json_t *value;
	const char *key;

	start_event(&event, slice->name, slice->start_ns, slice->end_ns);
	json_object_foreach((json_t *)slice->details, key, value)
		perfetto_note(&event, (struct perfetto_note){ key, NOTE_JSON, .json = value });
	add_on(timeline, track, &event);
}

void timeline_add_slice(struct timeline *timeline, const struct cpu_slice *slice)
{
	char cpu[16];

	if (!has_room(timeline))
		return;
	snprintf(cpu, sizeof(cpu), "CPU %u", slice->cpu);
	add_with_details(
		timeline,
		free_row(timeline, named_track(timeline, cpu, slice->track), slice->start_ns),
		&(struct named_slice){ slice->name, slice->start_ns, slice->end_ns,
				       slice->details });
}

void timeline_add_named(struct timeline *timeline, const char *track,
			const struct named_slice *slice)
{
	add_with_details(timeline,
			 free_row(timeline, named_track(timeline, track, NULL), slice->start_ns),
			 slice);
}

void timeline_add_to_thread(struct timeline *timeline, const struct party *thread,
			    const struct named_slice *slice)
{
	struct named_slice rest = *slice;
	struct track *track = place_slice(timeline, thread, &rest.start_ns);

	if (rest.start_ns < rest.end_ns)
		add_with_details(timeline, track, &rest);
}

/* The trace processor keeps a process's first name, which before an exec is still its parent's. */
void timeline_name_processes(struct timeline *timeline)
{
	for (const struct track *track = timeline->tracks; track; track = track->hh.next)
		if (track->key.pid && !track->key.tid)
			perfetto_process(&timeline->trace, track->id, track->key.pid, track->name);
}

/* A loss is counted for each report, so its slice spans the time in which it may lie. */
void timeline_add_report(struct timeline *timeline, const struct report *report)
{
	struct track *track = named_track(timeline, "bpfprof", NULL);
	struct perfetto_event event;
	uint64_t start = report_start_time(report);
	struct clock_text start_time = clock_rfc3339(start);

	if (start)
		perfetto_clocks(&timeline->trace, report->start_ns, start);
	start_event(&event, report->command, report->start_ns, report->end_ns);
	note_text(&event, "start_time", start ? start_time.text : NULL);
	note_text(&event, "host", report->provenance.host);
	note_text(&event, "target", report->provenance.target);
	add_on(timeline, free_row(timeline, track, report->start_ns), &event);
	vec_each(loss, &report->losses) {
		autofree char *name = xasprintf("lost: %s", loss->kind->name);

		start_event(&event, name, report->start_ns, report->end_ns);
		note_number(&event, "count", loss->count);
		note_text(&event, "advice", loss->kind->advice);
		add_on(timeline, free_row(timeline, track, report->start_ns), &event);
	}
	if (report->last)
		timeline_name_processes(timeline);
}
