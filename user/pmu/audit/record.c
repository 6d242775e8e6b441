#include "pmu/audit/record.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "pmu/actor.h"

#define MAX_BIG_NUMBERS 8
#define MAX_PLACE 8191 /* the highest number that Linux gives a CPU */

const char *const audit_reason_names[REASON_COUNT + 1] = {
	[REASON_UNKNOWN] = "other",	[REASON_SWITCH] = "context_switch",
	[REASON_ROTATION] = "rotation", [REASON_THROTTLE] = "throttle",
	[REASON_OPEN] = "open",		[REASON_ENABLE] = "enable",
	[REASON_PERIOD] = "period",	[REASON_OWNER] = "owner",
};

const char *const audit_state_names[] = {
	[STATE_OFF] = "off",	 [STATE_WAITING] = "waiting", [STATE_COUNTING] = "counting",
	[STATE_ERROR] = "error", [STATE_CLOSED] = "closed",   NULL,
};

static const char *const op_names[] = {
	[OP_TRACE] = "trace", [OP_EVENT] = "event", [OP_START] = "start", [OP_STOP] = "stop",
	[OP_READ] = "read",   [OP_ERROR] = "error", [OP_TALLY] = "tally", [OP_STATE] = "state",
	[OP_LOSS] = "loss",   [OP_END] = "end",	    [OP_UNKNOWN] = NULL,
};

enum field_kind {
	NUMBER, /* uint64_t */
	PLACE, /* int32_t, from -1 */
	FLAG,
	TEXT,
	ACTOR,
	REASON,
	STATE,
	BY_REASON, /* a number for each */
};

static const char *const expectations[] = {
	[NUMBER] = "a whole number from 0",
	[PLACE] = "a whole number from -1 to 8191",
	[FLAG] = "true or false",
	[TEXT] = "a string",
	[ACTOR] = "an object with a pid and a comm",
	[REASON] = "a string",
	[STATE] = "off, waiting, counting, error or closed",
	[BY_REASON] = "an object of whole numbers",
};

enum {
	TRACE = 1 << OP_TRACE,
	EVENT = 1 << OP_EVENT,
	START = 1 << OP_START,
	STOP = 1 << OP_STOP,
	READ = 1 << OP_READ,
	ERROR = 1 << OP_ERROR,
	TALLY = 1 << OP_TALLY,
	STATUS = 1 << OP_STATE,
	LOSS = 1 << OP_LOSS,
	END = 1 << OP_END,
	STEPS = START | STOP | READ | ERROR,
};

#define AT(member) offsetof(struct audit_record, member)

static const struct field {
	const char *key;
	size_t offset;
	enum field_kind kind;
	unsigned int required, optional; /* the ops that have it */
} fields[] = {
	{ "schema", AT(schema), NUMBER, 0, TRACE | EVENT },
	{ "time_ns", AT(time_ns), NUMBER, TRACE | STEPS | TALLY | STATUS | END, EVENT },
	{ "id", AT(id), NUMBER, EVENT | STEPS | TALLY | STATUS, 0 },
	{ "cpu", AT(cpu), PLACE, EVENT | STEPS | TALLY, STATUS },
	{ "idx", AT(idx), PLACE, START | STOP | READ, TALLY | STATUS },
	{ "count", AT(count), NUMBER, READ | LOSS, START },
	{ "reason", AT(reason), REASON, 0, STOP | ERROR },
	{ "culprit", AT(culprit), ACTOR, 0, STOP | ERROR | READ },
	{ "type", AT(event.type), NUMBER, EVENT, 0 },
	{ "config", AT(event.config), NUMBER, EVENT, 0 },
	{ "pinned", AT(event.pinned), FLAG, 0, EVENT },
	{ "name", AT(event.name), TEXT, 0, EVENT },
	{ "pmu", AT(event.pmu), TEXT, 0, EVENT },
	{ "leader", AT(event.leader), NUMBER, 0, EVENT },
	{ "owner", AT(event.owner), ACTOR, 0, EVENT },
	{ "target", AT(event.watched), ACTOR, 0, EVENT },
	{ "software", AT(event.software), FLAG, 0, EVENT },
	{ "exclude_kernel", AT(event.user_only), FLAG, 0, EVENT },
	{ "must_advance", AT(event.must_advance), FLAG, 0, EVENT },
	{ "partial", AT(event.partial), FLAG, 0, EVENT },
	{ "new", AT(event.fresh), FLAG, 0, EVENT },
	{ "hidden", AT(event.hidden), FLAG, 0, EVENT },
	{ "reads", AT(reads), NUMBER, 0, READ },
	{ "since_ns", AT(since_ns), NUMBER, 0, READ },
	{ "ran_ns", AT(ran_ns), NUMBER, 0, READ },
	{ "starts", AT(tally.starts), NUMBER, 0, TALLY },
	{ "moves", AT(tally.moves), NUMBER, 0, TALLY },
	{ "stops", AT(tally.stops), BY_REASON, 0, TALLY },
	{ "stopped_ns", AT(tally.stopped_ns), BY_REASON, 0, TALLY },
	{ "granted", AT(tally.granted), NUMBER, 0, TALLY },
	{ "denied", AT(tally.denied), NUMBER, 0, TALLY },
	{ "slots", AT(slots), NUMBER, 0, TALLY },
	{ "state", AT(state), STATE, STATUS, 0 },
	{ "enabled_ns", AT(enabled_ns), NUMBER, STATUS, 0 },
	{ "running_ns", AT(running_ns), NUMBER, STATUS, 0 },
	{ "arch", AT(text), TEXT, 0, TRACE },
	{ "polled", AT(polled), FLAG, 0, TRACE },
	{ "nmi_watchdog", AT(watchdog), FLAG, 0, TRACE },
	{ "name", AT(text), TEXT, LOSS, 0 },
	{ "last", AT(last), FLAG, 0, END },
};

/* Writing */

/* Many JSON readers, jansson among them, stop at 2^63. */
static json_t *number_json(uint64_t number)
{
	return number > INT64_MAX ? json_sprintf("%" PRIu64, number) :
				    json_integer((json_int_t)number);
}

static json_t *reasons_json(const __u64 *numbers)
{
	json_t *object = json_object();

	for (int reason = 0; reason < REASON_COUNT; reason++)
		if (numbers[reason])
			json_object_set_new(object, audit_reason_names[reason],
					    number_json(numbers[reason]));
	return object;
}

static json_t *field_json(const struct field *field, const void *at)
{
	switch (field->kind) {
	case NUMBER:
		return number_json(*(const uint64_t *)at);
	case PLACE:
		return json_integer(*(const int32_t *)at);
	case FLAG:
		return json_boolean(*(const bool *)at);
	case TEXT:
		return json_text(at);
	case ACTOR:
		return actor_json(at);
	case REASON:
		return json_string(audit_reason_names[*(const uint32_t *)at]);
	case STATE:
		return json_string(audit_state_names[*(const uint32_t *)at]);
	default:
		return reasons_json(at);
	}
}

json_t *audit_record_to_json(const struct audit_record *record)
{
	const struct audit_record blank = audit_record(record->op, 0);
	json_t *object = json_pack("{ss}", "op", op_names[record->op]);
	unsigned int op = 1U << record->op;

	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		if (!((field->required | field->optional) & op))
			continue;

		json_auto_t *value = field_json(field, (const char *)record + field->offset);
		json_auto_t *unset = field_json(field, (const char *)&blank + field->offset);

		if ((field->required & op) || !json_equal(value, unset) ||
		    (field->offset == AT(count) && record->has_count))
			json_object_set(object, field->key, value);
	}
	return object;
}

/* Reading */

static bool read_number(const json_t *value, uint64_t *number)
{
	const char *digits = json_string_value(value);
	char *end;

	if (json_is_integer(value)) {
		*number = json_integer_value(value);
		return json_integer_value(value) >= 0;
	}
	if (!digits || !isdigit((unsigned char)*digits))
		return false;
	errno = 0;
	*number = strtoull(digits, &end, 10);
	return !*end && !errno;
}

static int index_of(const char *name, const char *const *names)
{
	for (int i = 0; name && names[i]; i++)
		if (streq(name, names[i]))
			return i;
	return -1;
}

/* Undoes json_text(), so that writing the text out again gives the same. */
static bool read_text(const json_t *value, char *to, size_t size)
{
	const char *text = json_string_value(value);
	size_t length = 0;

	for (; text && *text && length + 1 < size; text++) {
		bool escaped = after_prefix(text, "\\x") && isxdigit((unsigned char)text[2]) &&
			       isxdigit((unsigned char)text[3]);

		to[length++] =
			(char)(escaped ? strtol((char[]){ text[2], text[3], 0 }, NULL, 16) : *text);
		text += escaped ? 3 : 0;
	}
	to[length] = '\0';
	return text;
}

static bool read_actor(const json_t *value, struct perf_actor *actor)
{
	uint64_t pid = 0;
	bool valid = read_number(json_object_get(value, "pid"), &pid) && pid <= UINT32_MAX;

	actor->pid = pid;
	return valid && read_text(json_object_get(value, "comm"), actor->comm, COMM_SIZE);
}

/* A reason that is new to us is just another. */
static enum audit_reason reason_named(const char *name)
{
	return MAX(index_of(name, audit_reason_names), REASON_UNKNOWN);
}

static bool read_reasons(json_t *value, __u64 *numbers)
{
	const char *name;
	json_t *member;

	json_object_foreach(value, name, member) {
		uint64_t number;

		if (!read_number(member, &number))
			return false;
		numbers[reason_named(name)] += number;
	}
	return json_is_object(value);
}

static bool read_field(const struct field *field, json_t *value, void *at)
{
	json_int_t integer = json_integer_value(value);
	int state = index_of(json_string_value(value), audit_state_names);

	switch (field->kind) {
	case NUMBER:
		return read_number(value, at);
	case PLACE:
		*(int32_t *)at = (int32_t)integer;
		return json_is_integer(value) && integer >= -1 && integer <= MAX_PLACE;
	case FLAG:
		*(bool *)at = json_is_true(value) || integer;
		return json_is_boolean(value) || (json_is_integer(value) && !(integer & ~1));
	case TEXT:
		return read_text(value, at, AUDIT_TEXT_SIZE);
	case ACTOR:
		return read_actor(value, at);
	case REASON:
		*(uint32_t *)at = reason_named(json_string_value(value));
		return json_is_string(value);
	case STATE:
		*(uint32_t *)at = MAX(state, 0);
		return state >= 0;
	default:
		return read_reasons(value, at);
	}
}

static char *read_fields(const json_t *object, struct audit_record *record)
{
	unsigned int op = 1U << record->op;

	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		json_t *value = json_object_get(object, field->key);
		bool absent = !value || json_is_null(value);

		if (absent && (field->required & op))
			return xasprintf("this %s record has no \"%s\"", op_names[record->op],
					 field->key);
		if (absent || !((field->required | field->optional) & op))
			continue;
		if (!read_field(field, value, (char *)record + field->offset))
			return xasprintf("\"%s\" is not %s", field->key, expectations[field->kind]);
		record->has_count |= field->offset == AT(count);
	}
	if (record->schema > AUDIT_SCHEMA)
		return xasprintf("schema %" PRIu64 " is newer than this bpfprof's", record->schema);
	return NULL;
}

/* jansson refuses integers from 2^63 on. Each that it stops at is put in quotes, and read so. */
static json_t *load_line(const char *line, size_t length, json_error_t *error)
{
	autofree char *quoted = NULL;

	for (int tries = 0;; tries++) {
		json_t *value = json_loadb(line, length, JSON_REJECT_DUPLICATES, error);
		int end = error->position, start = end;
		char *next;

		if (value || json_error_code(error) != json_error_numeric_overflow ||
		    tries == MAX_BIG_NUMBERS)
			return value;
		while (start > 0 && strchr("0123456789+-.eE", line[start - 1]))
			start--;
		next = xasprintf("%.*s\"%.*s\"%.*s", start, line, end - start, line + start,
				 (int)length - end, line + end);
		free(quoted);
		line = quoted = next;
		length = strlen(line);
	}
}

char *audit_record_parse(const char *line, size_t length, struct audit_record *record)
{
	json_error_t error;
	json_auto_t *object = load_line(line, length, &error);
	const char *name = json_string_value(json_object_get(object, "op"));
	int op = index_of(name, op_names);

	*record = audit_record(op < 0 ? OP_UNKNOWN : op, 0);
	if (!object)
		return xasprintf("this is not a whole JSON object (%s)", error.text);
	if (!name)
		return xstrdup("this is not an object with an \"op\"");
	return read_fields(object, record);
}
