#include "out/incidents.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/hang_words.h"
#include "out/stall_log.h"

#define GATHERED_FOR_NS (80 * NS_PER_MS)
#define INDENT "              "
#define MOST_FRAMES 6
#define MOST_NAMES 4

struct incident {
	json_t *first, *longest;
	json_t *names; /* how many threads of each name */
	json_t *tids; /* each is a key */
	json_t *behind; /* the name of the thread at the root, if some wait for another */
	uint64_t from, to, due;
};

static uint64_t end_of(const json_t *stall)
{
	return number_in(stall, "start_ns") + number_in(stall, "duration_ns");
}

static bool is_ongoing(const json_t *stall)
{
	return json_is_true(json_object_get(stall, "ongoing"));
}

static void replace(json_t **slot, json_t *value)
{
	json_incref(value);
	json_decref(*slot);
	*slot = value;
}

static void add_member(struct incident *incident, json_t *stall)
{
	json_t *behind = json_object_get(json_object_get(stall, "root"), "comm");
	bool longer = number_in(stall, "duration_ns") > number_in(incident->longest, "duration_ns");
	const char *comm = text_in(stall, "comm");
	autofree char *tid = xasprintf("%" PRIu64, number_in(stall, "tid"));

	if (!incident->first || number_in(stall, "start_ns") < incident->from) {
		replace(&incident->first, stall);
		incident->from = number_in(stall, "start_ns");
	}
	/* The thread at the root is not one of those that it held up. */
	if (json_is_string(behind) == !!incident->behind ? longer : json_is_string(behind))
		replace(&incident->longest, stall);
	if (json_is_string(behind))
		replace(&incident->behind, behind);
	incident->to = MAX(incident->to, end_of(stall));
	if (!json_object_get(incident->tids, tid))
		row_set_number(incident->names, comm,
			       (int64_t)number_in(incident->names, comm) + 1);
	json_object_set_new(incident->tids, tid, json_true());
}

struct incident *incident_new(json_t *stall)
{
	struct incident *incident = xnew(struct incident);

	incident->longest = json_incref(stall);
	incident->names = json_object();
	incident->tids = json_object();
	incident->due = end_of(stall) + GATHERED_FOR_NS;
	add_member(incident, stall);
	return incident;
}

bool incident_join(struct incident *incident, json_t *stall)
{
	const json_t *first = incident->first;

	if (is_ongoing(stall) != is_ongoing(first) ||
	    !json_equal(json_object_get(stall, "idle"), json_object_get(first, "idle")) ||
	    number_in(stall, "start_ns") >= incident->to || end_of(stall) <= incident->from ||
	    !streq(text_in(json_object_get(stall, "root"), "text"),
		   text_in(json_object_get(first, "root"), "text")))
		return false;
	add_member(incident, stall);
	return true;
}

bool incident_is_due(const struct incident *incident, uint64_t now)
{
	return now >= incident->due;
}

void incident_free(struct incident *incident)
{
	json_decref(incident->first);
	json_decref(incident->longest);
	json_decref(incident->names);
	json_decref(incident->tids);
	json_decref(incident->behind);
	free(incident);
}

static void write_line(const struct output *output, const char *lead, const char *colour,
		       const char *text)
{
	FILE *out = output->file.stream;

	fprintf(out, "%s%s", lead, style(output, colour));
	escape_write(out, text, ESCAPE_TERMINAL_AGAIN);
	fprintf(out, "%s\n", style(output, STYLE_PLAIN));
}

/* Its innermost frames, which is where the thread itself spent most of the time. */
static void write_stack(const struct output *output, const json_t *frames)
{
	size_t depth = json_array_size(frames), shown = MIN(depth, MOST_FRAMES);
	FILE *out = output->file.stream;

	if (!depth)
		return;
	fprintf(out, INDENT "%s%s", style(output, STYLE_DIM), shown < depth ? "at ... > " : "at ");
	while (shown--) {
		escape_write(out, json_string_value(json_array_get(frames, shown)) ?: "",
			     ESCAPE_TERMINAL_AGAIN);
		fputs(shown ? " > " : "", out);
	}
	fprintf(out, "%s\n", style(output, STYLE_PLAIN));
}

static void write_details(const struct output *output, const json_t *stall)
{
	const json_t *item;
	size_t index;

	json_array_foreach(json_object_get(stall, "breakdown"), index, item) {
		autofree char *lead =
			xasprintf(INDENT "%7s ", format_duration(number_in(item, "ns")).text);

		write_line(output, lead, STYLE_PLAIN, text_in(item, "text"));
	}
	json_array_foreach(json_object_get(stall, "deadlock"), index, item)
		write_line(output, index ? INDENT "          " : INDENT "Deadlock: ", STYLE_BOLD,
			   text_in(item, "sentence"));
	write_stack(output, json_object_get(stall, "user_stack"));
}

static void write_names(const struct output *output, const struct incident *incident)
{
	size_t shown = 0, left = json_object_size(incident->tids);
	FILE *out = output->file.stream;
	const json_t *count;
	const char *name;

	fputs(INDENT, out);
	json_object_foreach(incident->names, name, count) {
		if (shown == MOST_NAMES)
			break;
		fprintf(out, "%s%lld ", shown++ ? ", " : "", json_integer_value(count));
		escape_write(out, name, ESCAPE_TERMINAL_AGAIN);
		left -= json_integer_value(count);
	}
	if (left)
		fprintf(out, " and %zu more", left);
	fputs(". Of these, ", out);
	write_line(output, "", STYLE_PLAIN, text_in(incident->longest, "sentence"));
}

void incident_write(const struct output *output, const struct incident *incident)
{
	size_t threads = json_object_size(incident->tids);
	const json_t *stall = incident->longest;
	const char *behind = json_string_value(incident->behind);
	autofree char *lead = xasprintf("%s  ", stall_time_of_day(incident->first).text);
	autofree char *heading = xasprintf(
		"%zu threads, for %s%s, %s%s%s which %s", threads,
		format_long_wait(incident->to - incident->from).text,
		is_ongoing(stall) ? " so far" : "", behind ? "behind " : "each of", behind ?: "",
		behind ? "," : "", text_in(json_object_get(stall, "root"), "text"));

	log_status(NULL);
	write_line(output, lead, STYLE_BOLD, threads > 1 ? heading : text_in(stall, "sentence"));
	if (threads > 1)
		write_names(output, incident);
	write_details(output, stall);
}
