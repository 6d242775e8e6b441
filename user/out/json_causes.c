/* The members that `why` adds to a JSON report. */
#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/frames.h"
#include "out/sentence.h"

static json_t *thread_json(const struct standpoint *point, const struct example *example)
{
	json_t *object = json_object();

	row_set_text(object, "comm", point->comm);
	row_set_number(object, "pid", example->pid);
	row_set_text(object, "title", example->title);
	json_set_user_stack(object, example->user);
	row_set_text(object, "function", point->place);
	row_set_text(object, "wait_kind",
		     point->doing == DOING_WAITING ? wait_kind_name(point->kind) : NULL);
	json_object_set_new(object, "object", waited_object_json(example->object));
	if (example->tid)
		row_set_number(object, "tid", example->tid);
	if (example->waiting_ns)
		row_set_number(object, "waiting_ns", (int64_t)example->waiting_ns);
	return object;
}

static json_t *hops_json(const struct cause *cause)
{
	const struct cause_key *key = &cause->key;
	json_t *hops = json_array();

	for (size_t i = 0; i < key->hop_count; i++) {
		json_t *hop = thread_json(&key->hops[i], &cause->hops[i]);

		if (!i)
			row_set_number(hop, "behind", lround(cause->behind));
		if (key->hops[i].doing == DOING_UNBORN)
			json_object_set_new(hop, "unborn", json_true());
		if (key->has_gap && i + 1 == key->hop_count)
			json_object_set_new(hop, "after_gap", json_true());
		json_array_append_new(hops, hop);
	}
	return hops;
}

static json_t *root_json(const struct cause *cause)
{
	json_t *root = json_object(), *rivals;

	row_set_text(root, "kind", cause_kind_name(cause->key.kind));
	row_set_text(root, "name", cause->key.name);
	if (cause->key.kind != WAKER_PREEMPTED)
		return root;
	if (streq(cause->key.name, CAUSE_CPU_LIMIT))
		row_set_text(root, "file", cause->key.file);
	json_object_set_new(root, "by", rivals = json_array());
	vec_each(rival, &cause->rivals) {
		json_t *object = json_object();

		row_set_text(object, "comm", rival->comm);
		json_object_set_new(object, "pid",
				    rival->pid ? json_integer(rival->pid) : json_null());
		row_set_text(object, "cgroup", rival->cgroup);
		row_set_number(object, "ns", (int64_t)rival->ns);
		json_array_append_new(rivals, object);
	}
	return root;
}

json_t *cause_json(const struct cause *cause, int64_t unix_offset_ns)
{
	json_t *row = thread_json(&cause->key.sleeper, &cause->sleeper);
	const struct cause_times *times = &cause->times;
	autofree char *sentence = cause_sentence(cause);

	row_set_number(row, "blocked_ns", (int64_t)times->ns);
	row_set_number(row, "count", (int64_t)times->count);
	row_set_number(row, "max_ns", (int64_t)times->max_ns);
	row_set_spread(row, cause->spread);
	if (times->ongoing_ns)
		row_set_number(row, "ongoing_ns", (int64_t)times->ongoing_ns);
	row_set_text(row, "since",
		     times->since_ns ? clock_rfc3339(times->since_ns + unix_offset_ns).text : NULL);
	json_object_set_new(row, "share", json_real(cause->share));
	json_object_set_new(row, "share_of_name", json_real(cause->share_of_name));
	row_set_number(row, "threads", (int64_t)cause->threads);
	row_set_cgroup(row, cause->cgroup);
	json_object_set_new(row, "hops", hops_json(cause));
	json_object_set_new(row, "cause", root_json(cause));
	if (cause_is_sampled(&cause->key))
		json_object_set_new(row, "sampled", json_true());
	row_set_text(row, "sentence", sentence);
	return row;
}

static json_t *step_json(const struct path_step *step)
{
	json_t *object = json_object();

	row_set_number(object, "start_ns", (int64_t)step->start_ns);
	row_set_number(object, "duration_ns", (int64_t)step->duration_ns);
	row_set_number(object, "pid", step->pid);
	row_set_text(object, "comm", step->comm);
	row_set_text(object, "title", step->title);
	row_set_text(object, "state", step_state_name(step->state));
	row_set_text(object, "function", step->function);
	return object;
}

static void write_item(FILE *out, size_t index, json_t *item)
{
	fputs(index ? ", " : "", out);
	json_dumpf(item, out, JSON_LINE);
	json_decref(item);
}

static void write_list(FILE *out, const struct report *report, const char *key,
		       const cause_list *list)
{
	fprintf(out, ", \"%s\": [", key);
	for (size_t i = 0; i < MIN(list->len, report->causes->top ?: SIZE_MAX); i++)
		write_item(out, i, cause_json(list->at[i], report->provenance.unix_offset_ns));
	fputc(']', out);
}

json_t *deadlock_json(const struct deadlock *deadlock)
{
	json_t *cycle = json_array();

	vec_each(member, &deadlock->members)
		json_array_append_new(cycle, thread_json(&member->point, &member->example));
	return cycle;
}

static void write_deadlocks(FILE *out, const struct causes *causes)
{
	fputs(", \"deadlocks\": [", out);
	for (size_t i = 0; i < causes->deadlocks.len; i++)
		write_item(out, i, deadlock_json(&causes->deadlocks.at[i]));
	fputc(']', out);
}

void json_write_causes(FILE *out, const struct report *report)
{
	const struct causes *causes = report->causes;
	json_auto_t *sums = json_object();

	row_set_number(sums, "waited_ns", (int64_t)causes->ranked_ns);
	row_set_number(sums, "idle_ns", (int64_t)causes->idle_ns);
	row_set_number(sums, "unexplained_ns", (int64_t)causes->unexplained_ns);
	fputs(", ", out);
	json_dumpf(sums, out, JSON_LINE | JSON_EMBED);
	write_deadlocks(out, causes);
	write_list(out, report, "rows", &causes->ranked);
	write_list(out, report, "idle", &causes->idle);
	if (!causes->has_path)
		return;
	fputs(", \"path\": [", out);
	for (size_t i = 0; i < causes->path.len; i++)
		write_item(out, i, step_json(&causes->path.at[i]));
	fputc(']', out);
}
