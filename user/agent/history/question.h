/* What is asked of a history. The same words serve a URL and the options of `report`. */
#pragma once

#include "agent/history/dictionary.h"
#include "agent/history/schema.h"
#include "base/parse.h"
#include "out/output.h"

enum history_view {
	HISTORY_OFFWAKE,
	HISTORY_WHY,
	HISTORY_STALLS,
};

/* An empty one asks for the profile of all that there is. */
struct question {
	enum history_view view;
	struct time_span range; /* an end that is not given is 0 */
	uint64_t length_ns; /* in place of one end, or of both; else 0 */
	struct time_span base; /* to compare with; empty without one */
	id_list pids;
	char *comm, *cgroup; /* as ESCAPE_UTF8 leaves them; may be NULL */
	bool without_idle;
	size_t top;
};

#define QUESTION_UNKNOWN 1
#define QUESTION_NAMES "from, to, seconds, pid, comm, cgroup, idle, base_from, base_to"

/*
 * Takes one of QUESTION_NAMES. Returns 0, QUESTION_UNKNOWN, or an error that it has told, in which
 * the name follows `prefix`.
 */
int question_set(struct question *question, const char *prefix, const char *name,
		 const char *value);
/* Once all is set: refuses what contradicts itself. */
int question_check(const struct question *question, const char *prefix);
/* The range, with the ends that were not given. `whole` is that of the history. */
struct time_span question_range(const struct question *question, struct time_span whole);
/* The caller frees it with question_free(). */
struct question question_copy(const struct question *question);
void question_free(struct question *question);

enum match {
	MATCH_NO,
	MATCH_UNKNOWN, /* what the filter goes by was not kept */
	MATCH_YES,
};

enum match question_matches(const struct question *question, const struct stored_thread *thread);

const char *history_view_name(enum history_view view);
int history_view_parse(const char *option, const char *text, enum history_view *view);
unsigned int history_view_formats(enum history_view view);
