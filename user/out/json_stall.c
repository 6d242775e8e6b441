/* One stall as JSON, with all the words that the other formats show of it. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "model/stall.h"
#include "out/formats.h"
#include "out/frames.h"
#include "out/hang_words.h"
#include "out/object_words.h"
#include "out/sentence.h"

#define MOST_STORIES 5
#define NEGLIGIBLE 100

/* Past the limit, one row stands for the rest, so that the rows still add up. */
static json_t *causes_json(const struct stall *stall, int64_t unix_offset_ns, size_t most)
{
	const cause_list *causes = &stall->causes.ranked;
	static const struct stack no_stack = {};
	struct cause rest = { .key = { .sleeper = { .comm = stall->comm, .doing = DOING_UNKNOWN },
				       .name = CAUSE_SMALLER },
			      .sleeper = { .pid = stall->pid, .user = &no_stack },
			      .threads = 1 };
	json_t *rows = json_array();

	for (size_t i = 0; i < causes->len; i++) {
		if (i < most) {
			json_array_append_new(rows, cause_json(causes->at[i], unix_offset_ns));
			continue;
		}
		cause_times_add(&rest.times, &causes->at[i]->times);
		rest.share_of_name = rest.share += causes->at[i]->share;
	}
	if (rest.times.ns)
		json_array_append_new(rows, cause_json(&rest, unix_offset_ns));
	return rows;
}

/* Takes over `text`. */
static void add_line(json_t *lines, uint64_t ns, char *text)
{
	json_t *line = json_object();

	row_set_number(line, "ns", (int64_t)ns);
	row_set_text(line, "text", text);
	json_array_append_new(lines, line);
	free(text);
}

static json_t *breakdown_json(const struct stall *stall, const story_list *stories)
{
	uint64_t left_ns = stall->causes.ranked_ns, least_ns = left_ns / NEGLIGIBLE;
	json_t *lines = json_array();
	size_t shown;

	for (shown = 0; shown < MIN(stories->len, MOST_STORIES); shown++) {
		const struct story *story = &stories->at[shown];

		if (shown && story->ns < least_ns)
			break;
		add_line(lines, story->ns, story_clause(story));
		left_ns -= story->ns;
	}
	if (left_ns && left_ns >= least_ns)
		add_line(lines, left_ns, xasprintf("in %zu smaller causes", stories->len - shown));
	return lines;
}

static json_t *root_json(const struct story *story)
{
	const struct cause_key *key = &story->causes.at[0]->key;
	autofree char *words = story_root_words(story);
	json_t *root = json_object();

	row_set_text(root, "comm", key->hop_count ? last_standpoint(key)->comm : NULL);
	row_set_text(root, "text", words);
	return root;
}

static char *heading_of(const struct stall *stall, const struct cause *place)
{
	const struct standpoint *point = place ? &place->key.sleeper : NULL;
	struct short_text length = format_long_wait(stall->duration_ns);
	const char *function = point ? point->place : NULL;
	autofree char *awaited = NULL;

	if (stall->kind == STALL_BUSY || !point)
		return xasprintf("%s (%" PRIu32 ") %s away from %s for %s", stall->comm, stall->tid,
				 stall->ongoing ? "has been" : "was",
				 stall->home.words ?: "its work", length.text);
	awaited = awaited_words(point->kind, place->sleeper.object);
	return xasprintf("%s (%" PRIu32 ") %s %s%s%s for %s%s", stall->comm, stall->tid,
			 stall->ongoing	  ? "has been waiting" :
			 stall->cut_short ? "waited at least" :
					    "waited",
			 length.text, function ? " in " : "", function ?: "", awaited,
			 stall->idle ? ", and was idle" : "");
}

static json_t *home_json(const struct stall *stall)
{
	json_t *home;

	if (stall->kind != STALL_BUSY)
		return json_null();
	home = json_object();
	row_set_text(home, "place", stall->home.words);
	row_set_text(home, "function", stall->home.function);
	json_set_user_stack(home, stall->home.user);
	row_set_number(home, "unwatched_ns", (int64_t)stall->unwatched_ns);
	return home;
}

static json_t *cycle_json(const struct causes *causes)
{
	json_t *cycle;

	if (!causes->deadlocks.len)
		return json_null();
	cycle = deadlock_json(causes->deadlocks.at);
	for (size_t i = 0; i < json_array_size(cycle); i++) {
		autofree char *sentence = deadlock_sentence(causes->deadlocks.at, i);

		row_set_text(json_array_get(cycle, i), "sentence", sentence);
	}
	return cycle;
}

/* Each stack is given once, and a segment has its index. */
struct stack_table {
	struct numbering numbers;
	json_t *list;
};

static json_t *segment_json(const struct segment *segment, struct stack_table *stacks)
{
	json_t *row = json_object();
	bool fresh;

	row_set_number(row, "start_ns", (int64_t)segment->start_ns);
	row_set_number(row, "duration_ns", (int64_t)segment->duration_ns);
	row_set_text(row, "state", step_state_name(segment->state));
	if (segment->state == STEP_BLOCKED)
		row_set_text(row, "wait_kind", wait_kind_name(segment->kind));
	if (segment->function)
		row_set_text(row, "function", segment->function);
	if (segment->object)
		row_set_text(row, "object", segment->object->name);
	if (segment->mixed)
		json_object_set_new(row, "mixed", json_true());
	if (!segment->user || !segment->user->depth)
		return row;
	row_set_number(
		row, "stack",
		(int64_t)number_of(&stacks->numbers, &segment->user, sizeof(void *), &fresh) - 1);
	if (fresh)
		json_array_append_new(stacks->list, json_stack(segment->user));
	return row;
}

static void set_lanes(json_t *object, const struct stall *stall)
{
	struct stack_table stacks = { .list = json_array() };
	json_t *lanes = json_array();

	vec_each(lane, &stall->lanes) {
		json_t *row = json_object(), *segments = json_array();

		row_set_text(row, "comm", lane->comm);
		row_set_number(row, "pid", lane->pid);
		row_set_number(row, "tid", lane->tid);
		vec_each(segment, &lane->segments)
			json_array_append_new(segments, segment_json(segment, &stacks));
		json_object_set_new(row, "segments", segments);
		json_array_append_new(lanes, row);
	}
	json_object_set_new(object, "lanes", lanes);
	json_object_set_new(object, "stacks", stacks.list);
	numbering_free(&stacks.numbers);
}

static void set_place(json_t *object, const struct cause *place)
{
	const struct standpoint *point = place ? &place->key.sleeper : NULL;

	json_object_set_new(object, "user_stack",
			    place ? json_stack(place->sleeper.user) : json_array());
	row_set_text(object, "function", point ? point->place : NULL);
	row_set_text(object, "wait_kind",
		     point && point->doing == DOING_WAITING ? wait_kind_name(point->kind) : NULL);
	json_object_set_new(object, "object",
			    waited_object_json(place ? place->sleeper.object : NULL));
}

json_t *stall_json(const struct stall *stall, int64_t unix_offset_ns, size_t most_causes)
{
	cleanup_with(stories_free) story_list stories = stories_of(&stall->causes.ranked);
	const struct cause *place = stall_main_place(stall);
	autofree char *heading = heading_of(stall, place);
	json_t *object = json_object();

	row_set_text(object, "event", "stall");
	row_set_number(object, "id", (int64_t)stall->id);
	row_set_text(object, "kind", stall_kind_name(stall->kind));
	row_set_text(object, "time", clock_rfc3339(stall->start_ns + unix_offset_ns).text);
	row_set_number(object, "start_ns", (int64_t)stall->start_ns);
	row_set_number(object, "duration_ns", (int64_t)stall->duration_ns);
	json_object_set_new(object, "ongoing", json_boolean(stall->ongoing));
	json_object_set_new(object, "cut_short", json_boolean(stall->cut_short));
	json_object_set_new(object, "idle", json_boolean(stall->idle));
	row_set_number(object, "pid", stall->pid);
	row_set_number(object, "tid", stall->tid);
	row_set_text(object, "comm", stall->comm);
	row_set_text(object, "title", stall->title);
	row_set_cgroup(object, stall->cgroup);
	row_set_text(object, "sentence", heading);
	set_place(object, place);
	json_object_set_new(object, "away_from", home_json(stall));
	json_object_set_new(object, "breakdown", breakdown_json(stall, &stories));
	json_object_set_new(object, "root", stories.len ? root_json(stories.at) : json_null());
	json_object_set_new(object, "deadlock", cycle_json(&stall->causes));
	json_object_set_new(object, "causes", causes_json(stall, unix_offset_ns, most_causes));
	set_lanes(object, stall);
	return object;
}
