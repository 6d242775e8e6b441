#include "out/perfetto.h"

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/protobuf.h"
#include "perfetto.pb-c.h"
#include "out/frames.h"

#define PB(name) PERFETTO__PROTOS__##name

enum {
	SEQUENCE = 1,
	SEQUENCE_STARTS = 1, /* SEQ_INCREMENTAL_STATE_CLEARED */
	SEQUENCE_GOES_ON = 2, /* SEQ_NEEDS_INCREMENTAL_STATE */
};

enum {
	BUILTIN_CLOCK_REALTIME = 1,
	BUILTIN_CLOCK_BOOTTIME = 6,
};

typedef Perfetto__Protos__TracePacket packet;
typedef Perfetto__Protos__DebugAnnotation annotation;

/* Traces that follow each other read as one. */
static void write_packet(struct perfetto *trace, packet *one)
{
	Perfetto__Protos__Trace list = PB(TRACE__INIT);

	one->trusted_packet_sequence_id = SEQUENCE;
	one->sequence_flags = trace->started ? SEQUENCE_GOES_ON : SEQUENCE_STARTS;
	trace->started = true;
	list.n_packet = 1;
	list.packet = &one;
	protobuf_write(trace->out, &list.base);
}

/* Packets that name no clock are on the one that Perfetto calls BOOTTIME, whatever they hold. */
void perfetto_clocks(struct perfetto *trace, uint64_t ns, uint64_t unix_ns)
{
	Perfetto__Protos__Clock own = PB(CLOCK__INIT), real = PB(CLOCK__INIT);
	Perfetto__Protos__Clock *clocks[] = { &own, &real };
	Perfetto__Protos__ClockSnapshot snapshot = PB(CLOCK_SNAPSHOT__INIT);
	packet one = PB(TRACE_PACKET__INIT);

	own.clock_id = BUILTIN_CLOCK_BOOTTIME;
	own.timestamp = ns;
	real.clock_id = BUILTIN_CLOCK_REALTIME;
	real.timestamp = unix_ns;
	snapshot.n_clocks = ARRAY_SIZE(clocks);
	snapshot.clocks = clocks;
	one.clock_snapshot = &snapshot;
	write_packet(trace, &one);
}

static void write_track(struct perfetto *trace, uint64_t id,
			Perfetto__Protos__TrackDescriptor *track)
{
	packet one = PB(TRACE_PACKET__INIT);

	track->uuid = id;
	one.track_descriptor = track;
	write_packet(trace, &one);
}

void perfetto_track(struct perfetto *trace, uint64_t id, uint64_t parent, const char *name)
{
	Perfetto__Protos__TrackDescriptor track = PB(TRACK_DESCRIPTOR__INIT);
	autofree char *safe = escape(name, ESCAPE_TERMINAL);

	track.name = safe;
	track.parent_uuid = parent;
	write_track(trace, id, &track);
}

void perfetto_process(struct perfetto *trace, uint64_t id, uint32_t pid, const char *name)
{
	Perfetto__Protos__TrackDescriptor track = PB(TRACK_DESCRIPTOR__INIT);
	Perfetto__Protos__ProcessDescriptor process = PB(PROCESS_DESCRIPTOR__INIT);
	autofree char *safe = escape(name, ESCAPE_TERMINAL);

	process.pid = (int32_t)pid;
	process.process_name = safe;
	track.process = &process;
	write_track(trace, id, &track);
}

void perfetto_thread(struct perfetto *trace, uint64_t id, const struct party *thread)
{
	Perfetto__Protos__TrackDescriptor track = PB(TRACK_DESCRIPTOR__INIT);
	Perfetto__Protos__ThreadDescriptor about = PB(THREAD_DESCRIPTOR__INIT);
	autofree char *safe = escape(thread->name, ESCAPE_TERMINAL);

	about.pid = (int32_t)thread->pid;
	about.tid = (int32_t)thread->tid;
	about.thread_name = safe;
	track.thread = &about;
	write_track(trace, id, &track);
}

/* The id of `text`, which is escaped already, in one of the trace's three lists of names. */
static uint64_t id_of(struct perfetto *trace, struct numbering *list, const char *text)
{
	Perfetto__Protos__InternedData data = PB(INTERNED_DATA__INIT);
	Perfetto__Protos__InternedName name = PB(INTERNED_NAME__INIT);
	packet one = PB(TRACE_PACKET__INIT);
	bool fresh;

	name.iid = number_of(list, text, strlen(text), &fresh);
	if (!fresh)
		return name.iid;
	name.name = (char *)text;
	if (list == &trace->event_names)
		data.event_names = &name;
	else if (list == &trace->note_names)
		data.debug_annotation_names = &name;
	else
		data.debug_annotation_string_values = &name;
	one.interned_data = &data;
	write_packet(trace, &one);
	return name.iid;
}

static uint64_t id_of_untrusted(struct perfetto *trace, struct numbering *list, const char *text,
				enum escape_for target)
{
	autofree char *safe = escape(text, target);

	return id_of(trace, list, safe);
}

/* One frame on each line. Takes either a stack, or a JSON list of names. */
static uint64_t id_of_frames(struct perfetto *trace, const struct stack *stack, const json_t *list)
{
	autofree char *text = NULL;
	size_t size;
	FILE *lines = open_memstream(&text, &size);

	if (!lines)
		out_of_memory();
	for (size_t i = 0; i < (stack ? stack->depth : json_array_size(list)); i++) {
		autofree char *frame = stack ? frame_text(stack->frames[i]) : NULL;

		fputs(i ? "\n" : "", lines);
		if (frame)
			escape_write(lines, frame, ESCAPE_TERMINAL);
		else
			escape_write(lines, json_string_value(json_array_get(list, i)) ?: "?",
				     ESCAPE_TERMINAL_AGAIN);
	}
	if (fclose(lines))
		out_of_memory();
	return id_of(trace, &trace->texts, text);
}

static uint64_t id_of_stack(struct perfetto *trace, const struct stack *stack)
{
	bool fresh;
	size_t number = number_of(&trace->stacks, &stack, sizeof(stack), &fresh);

	if (fresh)
		vec_push(&trace->stack_texts, id_of_frames(trace, stack, NULL));
	return trace->stack_texts.at[number - 1];
}

static void set_text(annotation *to, uint64_t id)
{
	to->value_case = PB(DEBUG_ANNOTATION__VALUE_STRING_VALUE_IID);
	to->string_value_iid = id;
}

static void set_number(annotation *to, int64_t number)
{
	to->value_case = PB(DEBUG_ANNOTATION__VALUE_INT_VALUE);
	to->int_value = number;
}

static void set_flag(annotation *to, bool flag)
{
	to->value_case = PB(DEBUG_ANNOTATION__VALUE_BOOL_VALUE);
	to->bool_value = flag;
}

static void set_json(struct perfetto *trace, annotation *to, const json_t *value)
{
	if (json_is_object(value))
		value = json_object_get(value, "name") ?: json_object_get(value, "comm");
	if (json_is_integer(value)) {
		set_number(to, json_integer_value(value));
	} else if (json_is_real(value)) {
		to->value_case = PB(DEBUG_ANNOTATION__VALUE_DOUBLE_VALUE);
		to->double_value = json_real_value(value);
	} else if (json_is_boolean(value)) {
		set_flag(to, json_is_true(value));
	} else if (json_string_length(value)) {
		set_text(to, id_of_untrusted(trace, &trace->texts, json_string_value(value),
					     ESCAPE_TERMINAL_AGAIN));
	} else if (json_array_size(value)) {
		set_text(to, id_of_frames(trace, NULL, value));
	}
}

static bool annotate(struct perfetto *trace, annotation *to, const struct perfetto_note *note)
{
	*to = (annotation)PB(DEBUG_ANNOTATION__INIT);
	if (note->kind == NOTE_NUMBER)
		set_number(to, note->number);
	else if (note->kind == NOTE_TEXT && note->text && *note->text)
		set_text(to, id_of_untrusted(trace, &trace->texts, note->text, ESCAPE_TERMINAL));
	else if (note->kind == NOTE_STACK && note->stack->depth)
		set_text(to, id_of_stack(trace, note->stack));
	else if (note->kind == NOTE_JSON)
		set_json(trace, to, note->json);
	if (!to->value_case)
		return false;
	to->name_iid = id_of(trace, &trace->note_names, note->name);
	return true;
}

static void write_event(struct perfetto *trace, uint64_t ns, Perfetto__Protos__TrackEvent *event)
{
	packet one = PB(TRACE_PACKET__INIT);

	one.timestamp = ns;
	one.track_event = event;
	write_packet(trace, &one);
}

void perfetto_add(struct perfetto *trace, const struct perfetto_event *event)
{
	Perfetto__Protos__TrackEvent begin = PB(TRACK_EVENT__INIT), end = PB(TRACK_EVENT__INIT);
	annotation notes[PERFETTO_MAX_NOTES], *list[PERFETTO_MAX_NOTES];

	for (size_t i = 0; i < event->note_count; i++)
		if (annotate(trace, &notes[i], &event->notes[i]))
			list[begin.n_debug_annotations++] = &notes[i];
	begin.debug_annotations = list;
	begin.type = event->instant ? PB(TRACK_EVENT__TYPE__TYPE_INSTANT) :
				      PB(TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN);
	begin.name_iid = id_of_untrusted(trace, &trace->event_names, event->name, ESCAPE_TERMINAL);
	begin.track_uuid = end.track_uuid = event->track;
	begin.flow_ids = event->arrow_from;
	begin.terminating_flow_ids = event->arrow_to;
	write_event(trace, event->start_ns, &begin);
	if (event->instant)
		return;
	end.type = PB(TRACK_EVENT__TYPE__TYPE_SLICE_END);
	write_event(trace, MAX(event->start_ns, event->end_ns), &end);
}

void perfetto_free(struct perfetto *trace)
{
	numbering_free(&trace->event_names);
	numbering_free(&trace->note_names);
	numbering_free(&trace->texts);
	numbering_free(&trace->stacks);
	vec_free(&trace->stack_texts);
}
