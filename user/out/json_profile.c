/*
 * A profile's rows as JSON. They are most of any report, and all their text repeats, so Jansson
 * encodes each frame, name and cgroup once, and the rows are put together from those pieces.
 */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"
#include "out/diff.h"
#include "out/formats.h"
#include "out/frames.h"
#include "out/path.h"

/* Makes the JSON for something that is interned. */
typedef json_t *piece_maker(const void *thing);

struct piece {
	struct {
		piece_maker *make;
		const void *thing;
	} key;
	char *text;
	size_t length;
	UT_hash_handle hh;
};

struct writer {
	FILE *out;
	struct piece *pieces;
	struct pool states;
	bool with_ids;
};

static void piece_free(struct piece *piece)
{
	free(piece->text);
	free(piece);
}

static json_t *frame_piece(const void *frame)
{
	return json_frame(frame);
}

static json_t *stack_piece(const void *stack)
{
	return json_stack(stack);
}

static json_t *name_piece(const void *name)
{
	return json_text(name);
}

static json_t *cgroup_piece(const void *path)
{
	json_t *members = json_object();

	row_set_cgroup(members, path);
	return members;
}

/* `before` is JSON already. An object is written as its members, without the braces. */
static void write_piece(struct writer *writer, const char *before, piece_maker *make,
			const void *thing)
{
	struct piece wanted = { .key = { make, thing } };
	struct piece *piece = hash_find(writer->pieces, &wanted.key);

	if (!piece) {
		json_auto_t *value = make(thing);

		wanted.text =
			json_dumps(value, JSON_LINE | (json_is_object(value) ? JSON_EMBED : 0));
		if (!wanted.text)
			out_of_memory();
		wanted.length = strlen(wanted.text);
		piece = xmemdup(&wanted, sizeof(wanted));
		hash_add(writer->pieces, key, piece);
	}
	for (; *before; before++)
		putc_unlocked(*before, writer->out);
	fwrite_unlocked(piece->text, 1, piece->length, writer->out);
}

/* For members that few rows have. It takes the object. */
static void write_members(struct writer *writer, json_t *object)
{
	if (json_object_size(object)) {
		fputs(", ", writer->out);
		json_dumpf(object, writer->out, JSON_LINE | JSON_EMBED);
	}
	json_decref(object);
}

static void write_name(struct writer *writer, const char *key, const struct party *party)
{
	if (writer->with_ids)
		fprintf(writer->out, ", \"pid\": %" PRIu32 ", \"tid\": %" PRIu32, party->pid,
			party->tid);
	write_piece(writer, key, name_piece, party->name);
	if (stack_has_scripts(party->user) || stack_waits_for(party->user)) {
		json_t *runtime = json_object();

		json_set_runtime(runtime, party->user);
		write_members(writer, runtime);
	}
}

/* Kernel stacks are few enough to be pieces themselves. */
static void write_stacks(struct writer *writer, const struct party *party)
{
	fputs(", \"user_stack\": [", writer->out);
	for (size_t i = 0; i < party->user->depth; i++)
		write_piece(writer, i ? ", " : "", frame_piece, party->user->frames[i]);
	write_piece(writer, "], \"kernel_stack\": ", stack_piece, party->kernel);
}

static void write_waker(struct writer *writer, const char *before, const struct hop *hop)
{
	fputs(before, writer->out);
	write_piece(writer, "{\"kind\": ", name_piece, waker_kind_name(hop->waker_kind));
	write_name(writer, ", \"name\": ", &hop->waker);
	write_stacks(writer, &hop->waker);
	fputc('}', writer->out);
}

/* The members that end every row. */
static void finish_row(struct writer *writer, const struct slice *slice)
{
	const struct wait_identity *who = &slice->row->who;
	const struct hop first = first_hop(who);

	if (who->sampled)
		fputs(", \"sampled\": true", writer->out);
	write_stacks(writer, &who->sleeper);
	if (slice->state == THREAD_OFF_CPU) {
		write_waker(writer, ", \"waker\": ", &first);
		for (const struct hop *hop = who->chain; hop; hop = hop->next)
			write_waker(writer, hop == who->chain ? ", \"chain\": [" : ", ", hop);
		fputs(who->chain ? "]" : "", writer->out);
	}
	fputc('}', writer->out);
}

static void write_kind(struct writer *writer, const struct slice *slice)
{
	const char *kind = slice_wait_kind(slice);

	if (kind)
		write_piece(writer, ", \"wait_kind\": ", name_piece, kind);
}

static void write_slice(struct writer *writer, const struct slice *slice, bool objects)
{
	const struct wait_times *times = &slice->row->times;
	const struct wait_identity *who = &slice->row->who;
	bool is_wait = slice->state == THREAD_OFF_CPU;

	if (is_wait)
		fprintf(writer->out,
			"{\"count\": %" PRId64 ", \"blocked_ns\": %" PRId64
			", \"runq_ns\": %" PRId64 ", \"max_ns\": %" PRId64,
			(int64_t)times->count, (int64_t)times->blocked_ns, (int64_t)times->runq_ns,
			(int64_t)times->max_ns);
	else
		fprintf(writer->out, "{\"ns\": %" PRId64, (int64_t)slice->ns);
	write_kind(writer, slice);
	if (slice_is_throttled(slice))
		fputs(", \"throttled\": true", writer->out);
	write_name(writer, ", \"comm\": ", &who->sleeper);
	fputs(stack_is_complete(who->sleeper.user) ? ", \"complete\": true" :
						     ", \"complete\": false",
	      writer->out);
	write_piece(writer, ", \"state\": ", name_piece,
		    is_wait ? intern(&writer->states, who->state) :
			      thread_state_name(slice->state));
	write_piece(writer, ", ", cgroup_piece, who->cgroup);
	if (objects || slice->row->spread) {
		json_t *extras = json_object();

		row_set_spread(extras, is_wait ? slice->row->spread : NULL);
		if (objects)
			json_object_set_new(extras, "object", waited_object_json(who->object));
		write_members(writer, extras);
	}
	finish_row(writer, slice);
}

/* Without the ids, counts and holder, which are those of only one of the path's rows. */
static void write_change(struct writer *writer, const struct change *change)
{
	const struct wait_identity *who = &change->slice.row->who;

	fprintf(writer->out,
		"{\"change_ns\": %" PRId64 ", \"base_ns\": %" PRId64 ", \"ns\": %" PRId64,
		change_ns(change), (int64_t)change->base_ns, (int64_t)change->ns);
	if (change->slice.state != THREAD_OFF_CPU)
		write_piece(writer, ", \"state\": ", name_piece,
			    thread_state_name(change->slice.state));
	write_kind(writer, &change->slice);
	write_name(writer, ", \"comm\": ", &who->sleeper);
	if (who->object) {
		json_t *object = waited_object_json(who->object);

		json_object_set_new(object, "holder", json_null());
		write_members(writer, json_pack("{s:o}", "object", object));
	}
	finish_row(writer, &change->slice);
}

static void write_slices(struct writer *writer, const struct profile *profile)
{
	slice_list slices = profile_slices(profile, profile->top);

	vec_each(slice, &slices) {
		fputs(slice == slices.at ? "" : ", ", writer->out);
		write_slice(writer, slice, profile->objects);
	}
	vec_free(&slices);
}

static void write_changes(struct writer *writer, const struct profile *profile)
{
	size_t left_out;
	change_list changes = profile_changes(profile, profile->top, &left_out);

	vec_each(change, &changes) {
		fputs(change == changes.at ? "" : ", ", writer->out);
		write_change(writer, change);
	}
	vec_free(&changes);
}

void json_write_profile(FILE *out, const struct profile *profile)
{
	struct writer writer = { .out = out, .with_ids = !profile->base };

	fputs(", \"rows\": [", out);
	if (profile->base)
		write_changes(&writer, profile);
	else
		write_slices(&writer, profile);
	fputc(']', out);
	hash_free(writer.pieces, piece_free);
	pool_free(&writer.states);
}
