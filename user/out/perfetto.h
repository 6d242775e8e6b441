/* Perfetto's packets: tracks, and events on them. Each name is written once and then referred to.
 */
#pragma once

#include <stdio.h>

#include "base/numbering.h"
#include "model/profile.h"
#include "model/table.h"

#define PERFETTO_MAX_NOTES 32

struct perfetto {
	FILE *out;
	bool started;
	struct numbering event_names, note_names, texts;
	struct numbering stacks; /* by address */
	VEC(uint64_t) stack_texts; /* by their numbers */
};

static inline struct perfetto perfetto_new(FILE *out)
{
	return (struct perfetto){ .out = out };
}

/* One of an event's arguments. */
struct perfetto_note {
	const char *name;
	enum {
		NOTE_NUMBER,
		NOTE_TEXT,
		NOTE_STACK,
		NOTE_JSON
	} kind;
	union {
		int64_t number;
		const char *text;
		const struct stack *stack; /* must live as long as the trace */
		const json_t *json;
	};
};

/* Notes with nothing to say, such as empty stacks, are left out. */
struct perfetto_event {
	uint64_t track, start_ns, end_ns;
	const char *name;
	bool instant;
	uint64_t arrow_from, arrow_to; /* an arrow joins the two events that give one id */
	size_t note_count;
	struct perfetto_note notes[PERFETTO_MAX_NOTES];
};

static inline void perfetto_note(struct perfetto_event *event, struct perfetto_note note)
{
	if (event->note_count < PERFETTO_MAX_NOTES)
		event->notes[event->note_count++] = note;
}

/* The caller chooses each track's id, which is not 0. Describing one again renames it. */
void perfetto_track(struct perfetto *trace, uint64_t id, uint64_t parent, const char *name);
void perfetto_process(struct perfetto *trace, uint64_t id, uint32_t pid, const char *name);
void perfetto_thread(struct perfetto *trace, uint64_t id, const struct party *thread);

/* Ties the time of events to clock time. */
void perfetto_clocks(struct perfetto *trace, uint64_t ns, uint64_t unix_ns);

/* Events may come in any order. Slices on one track must not overlap. */
void perfetto_add(struct perfetto *trace, const struct perfetto_event *event);
void perfetto_free(struct perfetto *trace);
