/* The kept stalls for Perfetto: each on a track of its own, above the threads on its path. */
#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/stall_log.h"
#include "out/timeline.h"

/* A segment of some stall's lane. */
struct piece {
	const json_t *lane, *segment, *stacks;
};

/* Stalls at one time share threads, so all their segments are put in one order first. */
static int earliest_first(const void *a, const void *b)
{
	return compare(number_in(((const struct piece *)a)->segment, "start_ns"),
		       number_in(((const struct piece *)b)->segment, "start_ns"));
}

static void draw_stall(struct timeline *timeline, json_t *stall)
{
	static const char *const shown[] = { "id", "kind", "time", "pid", "tid", "ongoing" };
	const json_t *line;
	json_auto_t *details = json_object();
	uint64_t start_ns = number_in(stall, "start_ns");
	size_t index;

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		json_object_set(details, shown[i], json_object_get(stall, shown[i]));
	json_array_foreach(json_object_get(stall, "breakdown"), index, line) {
		autofree char *key = xasprintf("cause_%zu", index + 1);
		autofree char *key_ns = xasprintf("%s_ns", key);

		json_object_set(details, key, json_object_get(line, "text"));
		json_object_set(details, key_ns, json_object_get(line, "ns"));
	}
	timeline_add_named(timeline, "Stalls",
			   &(struct named_slice){ text_in(stall, "sentence"), start_ns,
						  start_ns + number_in(stall, "duration_ns"),
						  details });
}

static json_t *joined_frames(const json_t *frames)
{
	json_t *joined = json_string("");
	const json_t *frame;
	size_t index;

	json_array_foreach(frames, index, frame) {
		autofree char *text = xasprintf("%s%s%s", json_string_value(joined),
						index ? "\n" : "", json_string_value(frame) ?: "");

		json_string_set(joined, text);
	}
	return joined;
}

static void draw_piece(struct timeline *timeline, const struct piece *piece)
{
	const struct party thread = { .name = text_in(piece->lane, "comm"),
				      .pid = number_in(piece->lane, "pid"),
				      .tid = number_in(piece->lane, "tid") };
	const json_t *segment = piece->segment;
	const json_t *stack = json_object_get(segment, "stack");
	json_auto_t *details = json_copy((json_t *)segment);
	uint64_t start_ns = number_in(segment, "start_ns");

	json_object_del(details, "start_ns");
	json_object_del(details, "duration_ns");
	json_object_del(details, "state");
	json_object_del(details, "stack");
	if (stack)
		json_object_set_new(
			details, "user_stack",
			joined_frames(json_array_get(piece->stacks, number_in(segment, "stack"))));
	timeline_add_to_thread(
		timeline, &thread,
		&(struct named_slice){
			*text_in(segment, "state") ? text_in(segment, "state") : "not recorded",
			start_ns, start_ns + number_in(segment, "duration_ns"), details });
}

void timeline_write_stalls(struct timeline *timeline, const struct stall_log *log)
{
	json_auto_t *stalls = stall_log_kept(log);
	VEC(struct piece) pieces = {};
	json_t *stall, *lane, *segment;
	size_t i, j, k;

	json_array_foreach(stalls, i, stall) {
		draw_stall(timeline, stall);
		json_array_foreach(json_object_get(stall, "lanes"), j, lane)
			json_array_foreach(json_object_get(lane, "segments"), k, segment)
				vec_push(&pieces,
					 (struct piece){ lane, segment,
							 json_object_get(stall, "stacks") });
	}
	vec_sort(&pieces, earliest_first);
	vec_each(piece, &pieces)
		draw_piece(timeline, piece);
	vec_free(&pieces);
}
