/* One object on one line. Rows are written one by one, as a profile can be large. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "out/diff.h"
#include "out/path.h"
#include "out/formats.h"
#include "out/frames.h"

#define ROW_BYTES 32768

static void set_party(struct json_frames *known, json_t *object, const char *name_key,
		      const struct party *party)
{
	row_set_number(object, "pid", party->pid);
	row_set_number(object, "tid", party->tid);
	row_set_text(object, name_key, party->name);
	json_set_user_stack_in(known, object, party->user);
	json_object_set_new(object, "kernel_stack", json_stack_in(known, party->kernel));
}

static json_t *hop_json(struct json_frames *known, const struct hop *hop)
{
	json_t *waker = json_object();

	row_set_text(waker, "kind", waker_kind_name(hop->waker_kind));
	set_party(known, waker, "name", &hop->waker);
	return waker;
}

static void set_sleeper(struct json_frames *known, json_t *row, const struct wait_identity *who,
			const char *state)
{
	set_party(known, row, "comm", &who->sleeper);
	json_object_set_new(row, "complete", json_boolean(stack_is_complete(who->sleeper.user)));
	row_set_text(row, "state", state);
	row_set_cgroup(row, who->cgroup);
	if (who->sampled)
		json_object_set_new(row, "sampled", json_true());
}

static void set_wakers(struct json_frames *known, json_t *row, const struct wait_identity *who)
{
	struct hop first = first_hop(who);

	json_object_set_new(row, "waker", hop_json(known, &first));
	if (who->chain)
		json_object_set_new(row, "chain", json_array());
	for (const struct hop *hop = who->chain; hop; hop = hop->next)
		json_array_append_new(json_object_get(row, "chain"), hop_json(known, hop));
}

static json_t *slice_json(struct json_frames *known, const struct slice *slice)
{
	const char *kind = slice_wait_kind(slice);
	const struct wait_row *wait = slice->row;
	json_t *row = json_object();

	if (kind)
		row_set_text(row, "wait_kind", kind);
	if (slice_is_throttled(slice))
		json_object_set_new(row, "throttled", json_true());
	if (slice->state != THREAD_OFF_CPU) {
		row_set_number(row, "ns", (int64_t)slice->ns);
		set_sleeper(known, row, &wait->who, thread_state_name(slice->state));
		return row;
	}
	row_set_number(row, "count", (int64_t)wait->times.count);
	row_set_number(row, "blocked_ns", (int64_t)wait->times.blocked_ns);
	row_set_number(row, "runq_ns", (int64_t)wait->times.runq_ns);
	row_set_number(row, "max_ns", (int64_t)wait->times.max_ns);
	row_set_spread(row, wait->spread);
	set_sleeper(known, row, &wait->who, wait->who.state);
	set_wakers(known, row, &wait->who);
	return row;
}

/* Jansson writes each token by itself, which is slow on a stream. */
static void dump_row(const json_t *row, FILE *out)
{
	char text[ROW_BYTES];
	size_t size = json_dumpb(row, text, sizeof(text), JSON_LINE);

	if (size <= sizeof(text))
		fwrite(text, 1, size, out);
	else
		json_dumpf(row, out, JSON_LINE);
}

static void write_profile(FILE *out, const struct profile *profile)
{
	cleanup_with(json_frames_free) struct json_frames known = {};
	slice_list slices = profile_slices(profile, profile->top);

	fputs(", \"rows\": [", out);
	vec_each(slice, &slices) {
		json_auto_t *row = slice_json(&known, slice);

		if (profile->objects)
			json_object_set_new(row, "object",
					    waited_object_json(slice->row->who.object));
		fputs(slice == slices.at ? "" : ", ", out);
		dump_row(row, out);
	}
	fputc(']', out);
	vec_free(&slices);
}

struct row_list {
	FILE *out;
	const char *separator;
};

static void write_row(json_t *row, void *to)
{
	struct row_list *list = to;

	fputs(list->separator, list->out);
	dump_row(row, list->out);
	list->separator = ", ";
}

static void forget_ids(json_t *waker)
{
	json_object_del(waker, "pid");
	json_object_del(waker, "tid");
}

/* Without the ids and counts, which are those of only one of the path's rows. */
static json_t *change_json(const struct change *change)
{
	static const char *const keys[] = { "comm",	 "user_stack", "runtime", "kernel_stack",
					    "wait_kind", "sampled",    "waker",	  "chain" };
	json_auto_t *whole = slice_json(NULL, &change->slice);
	const struct object *object = change->slice.row->who.object;
	json_t *row = json_object(), *hop;
	size_t index;

	forget_ids(json_object_get(whole, "waker"));
	json_array_foreach(json_object_get(whole, "chain"), index, hop)
		forget_ids(hop);
	if (object) {
		json_object_set_new(row, "object", waited_object_json(object));
		json_object_set_new(json_object_get(row, "object"), "holder", json_null());
	}
	row_set_number(row, "change_ns", change_ns(change));
	row_set_number(row, "base_ns", (int64_t)change->base_ns);
	row_set_number(row, "ns", (int64_t)change->ns);
	if (change->slice.state != THREAD_OFF_CPU)
		row_set_text(row, "state", thread_state_name(change->slice.state));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (json_object_get(whole, keys[i]))
			json_object_set(row, keys[i], json_object_get(whole, keys[i]));
	return row;
}

static void write_changes(FILE *out, const struct profile *profile)
{
	struct row_list list = { out, "" };
	size_t left_out;
	change_list changes = profile_changes(profile, profile->top, &left_out);

	fputs(", \"rows\": [", out);
	vec_each(change, &changes) {
		json_auto_t *row = change_json(change);

		write_row(row, &list);
	}
	fputc(']', out);
	vec_free(&changes);
}

/* So that a view made from the file can say all that one made at once would. */
static void set_notes(json_t *object, const struct report *report)
{
	if (report->losses.len)
		json_object_set_new(object, "advice", json_object());
	vec_each(loss, &report->losses)
		row_set_text(json_object_get(object, "advice"), loss->kind->name,
			     loss->kind->advice);
	if (report->remarks.len)
		json_object_set_new(object, "remarks", json_array());
	vec_each(remark, &report->remarks)
		json_array_append_new(json_object_get(object, "remarks"), json_text(*remark));
}

static void write_rows(FILE *out, const struct row_source *source)
{
	fputs(", \"rows\": [", out);
	source->each(source, write_row, &(struct row_list){ out, "" });
	fputc(']', out);
}

static void set_known_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, text ? json_text(text) : json_null());
}

static void set_provenance(json_t *object, const struct report *report)
{
	uint64_t start = report_start_time(report);

	set_known_text(object, "start_time", start ? clock_rfc3339(start).text : NULL);
	set_known_text(object, "host", report->provenance.host);
	set_known_text(object, "target", report->provenance.target);
}

static json_t *report_json(const struct report *report)
{
	json_t *object = json_object(), *losses = json_object();

	row_set_number(object, "schema", JSON_SCHEMA);
	row_set_text(object, "command", report->command);
	row_set_number(object, "start_ns", (int64_t)report->start_ns);
	row_set_number(object, "duration_ns", (int64_t)(report->end_ns - report->start_ns));
	set_provenance(object, report);
	vec_each(loss, &report->losses)
		row_set_number(losses, loss->kind->name, (int64_t)loss->count);
	json_object_set_new(object, "losses", losses);
	if (report->profile || report->causes || report->stalls)
		set_notes(object, report);
	json_object_update(object, report->fields);
	if (!report->profile && !report->row_source && !report->causes)
		json_object_set_new(object, "rows", json_array());
	vec_each(table, &report->tables) {
		const char *key = (*table)->key;

		if (key && !json_object_get(object, key))
			json_object_set_new(object, key, json_array());
		if (key)
			json_array_extend(json_object_get(object, key), (*table)->rows);
	}
	return object;
}

void json_write(const struct output *output, const struct report *report)
{
	json_auto_t *object = report_json(report);
	FILE *out = output->file.stream;

	fputc('{', out);
	json_dumpf(object, out, JSON_LINE | JSON_EMBED);
	if (report->profile && report->profile->base)
		write_changes(out, report->profile);
	else if (report->profile)
		write_profile(out, report->profile);
	else if (report->causes)
		json_write_causes(out, report);
	else if (report->row_source)
		write_rows(out, report->row_source);
	fputs("}\n", out);
}
