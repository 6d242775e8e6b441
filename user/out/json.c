/* One object on one line. Rows are written one by one, as a profile can be large. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "out/diff.h"
#include "out/path.h"
#include "out/formats.h"
#include "out/frames.h"

/* All but its stacks. */
static void set_party(json_t *object, const char *name_key, const struct party *party)
{
	row_set_number(object, "pid", party->pid);
	row_set_number(object, "tid", party->tid);
	row_set_text(object, name_key, party->name);
	json_set_runtime(object, party->user);
}

static json_t *with_stacks(json_t *object, const struct party *party)
{
	json_object_set_new(object, "user_stack", json_stack(party->user));
	json_object_set_new(object, "kernel_stack", json_stack(party->kernel));
	return object;
}

static json_t *hop_json(const struct hop *hop)
{
	json_t *waker = json_object();

	row_set_text(waker, "kind", waker_kind_name(hop->waker_kind));
	set_party(waker, "name", &hop->waker);
	return waker;
}

static void set_sleeper(json_t *row, const struct wait_identity *who, const char *state)
{
	set_party(row, "comm", &who->sleeper);
	json_object_set_new(row, "complete", json_boolean(stack_is_complete(who->sleeper.user)));
	row_set_text(row, "state", state);
	row_set_cgroup(row, who->cgroup);
	if (who->sampled)
		json_object_set_new(row, "sampled", json_true());
}

/* Without stacks or wakers. */
static json_t *slice_json(const struct slice *slice)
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
		set_sleeper(row, &wait->who, thread_state_name(slice->state));
		return row;
	}
	row_set_number(row, "count", (int64_t)wait->times.count);
	row_set_number(row, "blocked_ns", (int64_t)wait->times.blocked_ns);
	row_set_number(row, "runq_ns", (int64_t)wait->times.runq_ns);
	row_set_number(row, "max_ns", (int64_t)wait->times.max_ns);
	row_set_spread(row, wait->spread);
	set_sleeper(row, &wait->who, wait->who.state);
	return row;
}

/* Takes `object`, and leaves it open. Stacks are most of a report, and their frames repeat. */
static void write_party(FILE *out, struct frame_texts *frames, json_t *object,
			const struct party *party)
{
	autofree char *members = json_dumps(object, JSON_LINE | JSON_EMBED);

	if (!members)
		out_of_memory();
	json_decref(object);
	fprintf(out, "{%s, \"user_stack\": ", members);
	json_write_stack(out, frames, party->user);
	fputs(", \"kernel_stack\": ", out);
	json_write_stack(out, frames, party->kernel);
}

static void write_wakers(FILE *out, struct frame_texts *frames, const struct wait_identity *who)
{
	const struct hop first = first_hop(who);

	fputs(", \"waker\": ", out);
	write_party(out, frames, hop_json(&first), &first.waker);
	fputc('}', out);
	for (const struct hop *hop = who->chain; hop; hop = hop->next) {
		fputs(hop == who->chain ? ", \"chain\": [" : ", ", out);
		write_party(out, frames, hop_json(hop), &hop->waker);
		fputs(hop->next ? "}" : "}]", out);
	}
}

static void write_profile(FILE *out, const struct profile *profile)
{
	cleanup_with(frame_texts_free) struct frame_texts frames = {};
	slice_list slices = profile_slices(profile, profile->top);

	fputs(", \"rows\": [", out);
	vec_each(slice, &slices) {
		const struct wait_identity *who = &slice->row->who;
		json_t *row = slice_json(slice);

		if (profile->objects)
			json_object_set_new(row, "object", waited_object_json(who->object));
		fputs(slice == slices.at ? "" : ", ", out);
		write_party(out, &frames, row, &who->sleeper);
		if (slice->state == THREAD_OFF_CPU)
			write_wakers(out, &frames, who);
		fputc('}', out);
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
	json_dumpf(row, list->out, JSON_LINE);
	list->separator = ", ";
}

static json_t *hop_without_ids(const struct hop *hop)
{
	json_t *waker = with_stacks(hop_json(hop), &hop->waker);

	json_object_del(waker, "pid");
	json_object_del(waker, "tid");
	return waker;
}

static void set_wakers(json_t *row, const struct wait_identity *who)
{
	struct hop first = first_hop(who);

	json_object_set_new(row, "waker", hop_without_ids(&first));
	if (who->chain)
		json_object_set_new(row, "chain", json_array());
	for (const struct hop *hop = who->chain; hop; hop = hop->next)
		json_array_append_new(json_object_get(row, "chain"), hop_without_ids(hop));
}

/* Without the ids and counts, which are those of only one of the path's rows. */
static json_t *change_json(const struct change *change)
{
	static const char *const keys[] = { "comm",	 "user_stack", "runtime", "kernel_stack",
					    "wait_kind", "sampled",    "waker",	  "chain" };
	const struct wait_identity *who = &change->slice.row->who;
	json_auto_t *whole = with_stacks(slice_json(&change->slice), &who->sleeper);
	const struct object *object = who->object;
	json_t *row = json_object();

	if (change->slice.state == THREAD_OFF_CPU)
		set_wakers(whole, who);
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
