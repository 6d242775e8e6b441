/*
 * Stalls on their way out, each as the JSON object that stall_json() makes. So every format can be
 * written from a saved file too. Text and JSON get them as they come, and the others the longest.
 */
#pragma once

#include "base/clock.h"
#include "model/stall_tally.h"
#include "out/output.h"

/* Of each report, so many of the longest are kept whole. */
#define STALLS_KEPT 200
#define STALLS_KEPT_IN_STEP 64 /* of the agent's history */

struct kept_stall {
	uint64_t id, duration_ns;
	char *json; /* as text, which is far smaller */
};

struct stall_log {
	struct output *output;
	size_t top; /* how many the summary lists; 0 for the default */
	uint64_t min_ns; /* of a stall */
	VEC(struct kept_stall) kept; /* longest first */
	uint64_t added;
	bool only_keeps; /* nothing is written, and the caller takes the kept ones */
	bool reported; /* a report has had the kept ones, and the next stall starts afresh */
	VEC(struct incident *) incidents; /* that text has yet to tell */
};

static inline struct stall_log stall_log_new(struct output *output, size_t top, uint64_t min_ns)
{
	return (struct stall_log){ .output = output, .top = top, .min_ns = min_ns };
}

void stall_log_free(struct stall_log *log);

/* What turns a stall's start into clock time. */
static inline int64_t stall_log_clock(const struct stall_log *log)
{
	return log->output->unix_offset_ns;
}

/* Takes over `stall`. One with the id of an earlier one takes its place among those kept. */
void stall_log_add(struct stall_log *log, json_t *stall);
bool stall_log_would_keep(const struct stall_log *log, uint64_t duration_ns);
/* Text holds a stall back for a moment, in case others have its root. This tells those that are
 * due. */
void stall_log_flush(struct stall_log *log, uint64_t now);

/* Makes `report` the summary. It borrows from the log until the next stall is added. */
void stall_log_summarise(struct stall_log *log, const struct stall_tally *tally,
			 uint64_t idle_waits, struct report *report);
/* The same from a summary that was saved. */
void stall_log_restore(struct stall_log *log, json_t *summary, struct report *report);

/* The kept stalls as a list, in the order of time. The caller frees it. */
json_t *stall_log_kept(const struct stall_log *log);

/* A saved file may have anything in place of a member, so these give "" and 0 for what is amiss. */
static inline const char *text_in(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline uint64_t number_in(const json_t *object, const char *key)
{
	json_int_t number = json_integer_value(json_object_get(object, key));

	return number > 0 ? number : 0;
}

/* The local time of day at which a stall began; blanks if that is not known. */
struct clock_text stall_time_of_day(const json_t *stall);
