/* The rows of offwake, wall and why. What a row leaves out is zero or empty. */
#include "base/cleanup.h"
#include "base/util.h"
#include "model/wait_kind.h"
#include "saved/readers.h"

/* After a fault, reading goes on with harmless values, and only the first is told. */
struct reader {
	struct saved *saved;
	const char *fault;
	struct hop hops[MAX_SAVED_HOPS];
	size_t hop_count;
};

static void complain(struct reader *reader, const char *key, const char *complaint)
{
	autofree char *fault = xasprintf("\"%s\" %s", key, complaint);

	reader->fault = reader->fault ?: intern(reader->saved->pool, fault);
}

static const json_t *member(struct reader *reader, const json_t *object, const char *key,
			    json_type type, const char *complaint)
{
	const json_t *value = json_object_get(object, key);

	if (!value || json_is_null(value))
		return NULL;
	if (json_typeof(value) == type)
		return value;
	complain(reader, key, complaint);
	return NULL;
}

static void require(struct reader *reader, const json_t *object, const char *key)
{
	if (json_is_null(json_object_get(object, key) ?: json_null()))
		complain(reader, key, "is missing");
}

static uint64_t number(struct reader *reader, const json_t *object, const char *key, int64_t max)
{
	int64_t value =
		json_integer_value(member(reader, object, key, JSON_INTEGER, "is no whole number"));

	if (value >= 0 && value <= max)
		return value;
	complain(reader, key, "is out of range");
	return 0;
}

static const char *name_of(struct reader *reader, const json_t *value)
{
	return saved_name(reader->saved, json_string_value(value) ?: "", json_string_length(value));
}

static const char *text(struct reader *reader, const json_t *object, const char *key)
{
	return name_of(reader, member(reader, object, key, JSON_STRING, "is no string"));
}

static const struct stack *stack(struct reader *reader, const json_t *object, const char *key,
				 bool kernel)
{
	const json_t *frames = member(reader, object, key, JSON_ARRAY, "is no list");
	size_t depth = MIN(json_array_size(frames), MAX_SAVED_FRAMES);
	autofree struct saved_word **names = xcalloc(depth + 1, sizeof(*names));

	if (depth < json_array_size(frames))
		complain(reader, key, "has too many frames");
	for (size_t i = 0; i < depth; i++) {
		const json_t *frame = json_array_get(frames, i);

		if (!json_is_string(frame))
			complain(reader, key, "has a frame that is no string");
		names[i] = saved_word(reader->saved, json_string_value(frame) ?: "",
				      json_string_length(frame));
	}
	return saved_stack(reader->saved, names, depth, kernel);
}

static const struct stack *with_runtime(struct reader *reader, const json_t *object,
					const struct stack *plain)
{
	const json_t *runtime = member(reader, object, "runtime", JSON_OBJECT, "is no object");
	autofree const struct stack_frame **frames = NULL;
	const char *letters, *wait;

	if (!runtime)
		return plain;
	letters = text(reader, runtime, "frames");
	wait = text(reader, runtime, "waits_for");
	if (strlen(letters) != plain->depth) {
		complain(reader, "frames", "does not have a letter for each frame");
		return plain;
	}
	frames = xcalloc(plain->depth + 1, sizeof(*frames));
	for (size_t i = 0; i < plain->depth; i++) {
		struct stack_frame frame = *plain->frames[i];

		for (enum frame_origin origin = 0; origin < ORIGINS; origin++) {
			if (letters[i] == ORIGIN_LETTERS[origin] && frame.kind != FRAME_UNNAMED) {
				frame.kind = FRAME_SCRIPT;
				frame.origin = origin;
			}
		}
		for (enum frame_wait each = WAITS_FOR_LOCK; each < FRAME_WAITS && !i; each++)
			frame.waits_for =
				streq(wait, frame_wait_name(each)) ? each : frame.waits_for;
		frames[i] = frame_intern(reader->saved->pool, frame);
	}
	return stack_intern(reader->saved->pool, frames, plain->depth);
}

static struct party party(struct reader *reader, const json_t *object, const char *name_key)
{
	struct party result = { .name = text(reader, object, name_key) };

	result.user = with_runtime(reader, object, stack(reader, object, "user_stack", false));
	result.kernel = stack(reader, object, "kernel_stack", true);
	result.pid = number(reader, object, "pid", UINT32_MAX);
	result.tid = number(reader, object, "tid", UINT32_MAX);
	return result;
}

static const char *text_if_any(struct reader *reader, const json_t *object, const char *key)
{
	const char *value = text(reader, object, key);

	return *value ? value : NULL;
}

static const struct object *waited_object(struct reader *reader, const json_t *row)
{
	const json_t *json = member(reader, row, "object", JSON_OBJECT, "is no object");
	const json_t *holder = member(reader, json, "holder", JSON_OBJECT, "is no object");
	struct object object = { .kind = OBJECT_FILE };
	const char *kind, *side;

	reader->saved->profile.objects |= json_object_get(row, "object") != NULL;
	if (!json)
		return NULL;
	kind = text(reader, json, "kind");
	side = text(reader, json, "side");
	while (object.kind < OBJECT_KINDS - 1 && !streq(kind, object_kind_name(object.kind)))
		object.kind++;
	if (!streq(kind, object_kind_name(object.kind)))
		complain(reader, "kind", "is not a kind of object");
	for (enum socket_side each = SIDE_CLIENT; each <= SIDE_LISTENER; each++)
		object.side = streq(side, socket_side_name(each)) ? each : object.side;
	require(reader, json, "name");
	object.name = text(reader, json, "name");
	object.device = text_if_any(reader, json, "device");
	if (holder)
		object.holder = (struct holder){ text(reader, holder, "comm"),
						 number(reader, holder, "pid", UINT32_MAX),
						 number(reader, holder, "tid", UINT32_MAX) };
	return object_intern(reader->saved->pool, &object);
}

const struct stack *saved_read_stack(struct saved *saved, const json_t *row, bool kernel)
{
	struct reader reader = { .saved = saved };

	return kernel ? stack(&reader, row, "kernel_stack", true) :
			with_runtime(&reader, row, stack(&reader, row, "user_stack", false));
}

const struct object *saved_read_object(struct saved *saved, const json_t *row)
{
	struct reader reader = { .saved = saved };

	return waited_object(&reader, row);
}

static void add_hop(struct reader *reader, const char *key, const json_t *object,
		    const char *name_key, enum waker_kind kind)
{
	if (!json_is_object(object))
		complain(reader, key, "has an item that is no object");
	else if (reader->hop_count == MAX_SAVED_HOPS)
		complain(reader, key, "has too many wakers");
	else
		reader->hops[reader->hop_count++] =
			(struct hop){ party(reader, object, name_key), NULL, kind };
}

static void add_waker(struct reader *reader, const char *key, const json_t *object)
{
	const char *name = text(reader, object, "kind");
	enum waker_kind kind = WAKER_NONE;

	while (kind < WAKER_PREEMPTED && !streq(name, waker_kind_name(kind)))
		kind++;
	add_hop(reader, key, object, "name", kind);
	if (!streq(name, waker_kind_name(kind)))
		complain(reader, "kind", "is not a kind of waker");
}

/* Where the cause is a thread, that is the last hop already. */
static void read_causes(struct reader *reader, const json_t *row)
{
	const json_t *hops = member(reader, row, "hops", JSON_ARRAY, "is no list");
	const json_t *cause = member(reader, row, "cause", JSON_OBJECT, "is no object"), *hop;
	const char *kind = text(reader, cause, "kind");
	size_t index;

	json_array_foreach(hops, index, hop)
		add_hop(reader, "hops", hop, "comm", WAKER_TASK);
	if (cause && !streq(kind, "cpu") && !streq(kind, "task"))
		add_waker(reader, "cause", cause);
	if (streq(kind, "preempted") && !reader->fault)
		reader->hops[reader->hop_count - 1].waker.name = kind;
}

static void read_wakers(struct reader *reader, const json_t *row)
{
	const json_t *waker = member(reader, row, "waker", JSON_OBJECT, "is no object");
	const json_t *chain = member(reader, row, "chain", JSON_ARRAY, "is no list"), *hop;
	size_t index;

	if (!waker)
		return read_causes(reader, row);
	add_waker(reader, "waker", waker);
	json_array_foreach(chain, index, hop)
		add_waker(reader, "chain", hop);
}

static struct wait_times read_wait(struct reader *reader, const json_t *row,
				   struct wait_identity *who)
{
	struct wait_times times = {};

	require(reader, row, "blocked_ns");
	times.count = number(reader, row, "count", INT64_C(1) << 48);
	times.blocked_ns = number(reader, row, "blocked_ns", INT64_MAX);
	times.runq_ns = number(reader, row, "runq_ns", INT64_MAX);
	times.max_ns = number(reader, row, "max_ns", INT64_MAX);
	who->state[0] = text(reader, row, "state")[0];
	if (who->state[0] && !strchr("RSDITtP", who->state[0]))
		complain(reader, "state", "is not one that ps shows");
	read_wakers(reader, row);
	return times;
}

static struct wait_times read_state(struct reader *reader, const json_t *row)
{
	const char *state = text(reader, row, "state");
	uint64_t ns = number(reader, row, "ns", INT64_MAX);

	require(reader, row, "ns");
	if (streq(state, thread_state_name(THREAD_RUNNING)))
		return (struct wait_times){ .running_ns = ns };
	if (streq(state, thread_state_name(THREAD_RUNNABLE)))
		return (struct wait_times){ .runq_ns = ns };
	if (!streq(state, thread_state_name(THREAD_BLOCKED)))
		complain(reader, "state", "is not running, runnable or blocked");
	return (struct wait_times){ .blocked_ns = ns };
}

const char *read_json_row(struct saved *saved, const json_t *row)
{
	struct reader reader = { .saved = saved };
	struct wait_identity who = {};
	struct wait_times times;
	struct wait_row *added;
	const json_t *entry;
	size_t index;

	if (!json_is_object(row))
		return "there is no object";
	require(&reader, row, "comm");
	who.sleeper = party(&reader, row, "comm");
	who.cgroup = text_if_any(&reader, row, "cgroup");
	who.object = waited_object(&reader, row);
	who.sampled = json_is_true(json_object_get(row, "sampled"));
	if (who.sleeper.user->depth == 1 && streq(who.sleeper.user->frames[0]->name, SUMMED_NAME))
		who.summed_kind = wait_kind_named(text(&reader, row, "wait_kind")) + 1;
	who.throttled = json_is_true(json_object_get(row, "throttled"));
	times = saved->profile.wall ? read_state(&reader, row) : read_wait(&reader, row, &who);
	if (reader.fault)
		return reader.fault;
	added = saved_add(saved, &who, reader.hops, reader.hop_count, &times);
	if (!added)
		return "the times come to more than 292 years";
	json_array_foreach(json_object_get(row, "histogram"), index, entry)
		spread_count(&added->spread, number(&reader, entry, "from_ns", INT64_MAX),
			     number(&reader, entry, "count", INT64_MAX));
	return reader.fault;
}
