#include "agent/history/axis.h"

#include "agent/history/cover.h"
#include "agent/history/stalls.h"
#include "base/cleanup.h"
#include "model/wait_kind.h"

/* The axis has at least so many columns, where the steps that are left allow it. */
#define LEAST_COLUMNS 24
#define MOST_MARKS 200
#define MOST_CHOICES 300
/* After the kinds comes all the time that looks idle. */
#define IDLE_SERIES WAIT_KINDS

/* Pages count in milliseconds, which a double holds exactly. */
static json_t *ms_json(uint64_t ns)
{
	return json_integer((json_int_t)(ns / NS_PER_MS));
}

static json_t *span_json(struct time_span span)
{
	return json_pack("[o, o]", ms_json(span.from), ms_json(span.to));
}

/* A filter that the page offers, and the time that it would show. */
struct choice {
	struct choice_key {
		const char *text;
		uint64_t pid;
	} key;
	uint64_t ns;
	UT_hash_handle hh;
};

/* What one thread has waited in all the range. */
struct waiter {
	int64_t thread;
	bool matches;
	uint64_t ns;
	UT_hash_handle hh;
};

static struct waiter *waiter_of(struct waiter **waiters, struct dictionary *dictionary,
				const struct question *question, int64_t thread)
{
	struct waiter *waiter = hash_find(*waiters, &thread);

	if (!waiter) {
		waiter = xnew(struct waiter);
		waiter->thread = thread;
		waiter->matches =
			question_matches(question, dictionary_thread_at(dictionary, thread)) ==
			MATCH_YES;
		hash_add(*waiters, thread, waiter);
	}
	return waiter;
}

static json_t *column_json(struct dictionary *dictionary, const struct question *question,
			   const struct history_step *step, struct waiter **waiters)
{
	uint64_t series[IDLE_SERIES + 1] = {};
	json_t *column = span_json(step->span);

	db_each_row(row, dictionary->db,
		    "SELECT thread, site, ns, runq_ns FROM facts WHERE step = ? AND subject = ?",
		    DB_NUMBER(step->id), DB_NUMBER(SUBJECT_WAITS)) {
		struct waiter *waiter =
			waiter_of(waiters, dictionary, question, sqlite3_column_int64(row, 0));
		const struct stored_site *site =
			dictionary_site_at(dictionary, sqlite3_column_int64(row, 1));
		uint64_t ns = db_number(row, 2), runq_ns = db_number(row, 3);

		waiter->ns += (site->idle ? 0 : ns) + runq_ns;
		if (!waiter->matches)
			continue;
		series[site->idle ? IDLE_SERIES : site->wait_kind] += ns;
		series[site->throttled ? WAIT_CPU_LIMIT : WAIT_CPU_QUEUE] += runq_ns;
	}
	for (size_t i = 0; i < ARRAY_SIZE(series); i++)
		json_array_append_new(column, json_integer((json_int_t)(series[i] / NS_PER_US)));
	return column;
}

static int most_time_first(const struct choice *a, const struct choice *b)
{
	return compare(b->ns, a->ns);
}

enum filter {
	BY_PID,
	BY_COMM,
	BY_CGROUP,
};

/* Each is a value and a label. A process is labelled with the name of one of its threads. */
static json_t *choices_json(struct dictionary *dictionary, const struct waiter *waiters,
			    enum filter filter)
{
	struct choice *choices = NULL, *choice;
	json_t *list = json_array();

	for (const struct waiter *waiter = waiters; waiter; waiter = waiter->hh.next) {
		const struct stored_thread *thread =
			dictionary_thread_at(dictionary, waiter->thread);
		const struct choice_key key = { filter == BY_CGROUP ? thread->cgroup : thread->comm,
						filter == BY_PID ? thread->pid : 0 };

		if (!key.text || (filter == BY_PID && !key.pid))
			continue;
		choice = hash_find(choices, &key);
		if (!choice) {
			choice = xnew(struct choice);
			choice->key = key;
			hash_add(choices, key, choice);
		}
		choice->ns += waiter->ns;
	}
	HASH_SORT(choices, most_time_first);
	for (choice = choices; choice && json_array_size(list) < MOST_CHOICES;
	     choice = choice->hh.next)
		json_array_append_new(
			list, json_pack("[s, I]", choice->key.text, (json_int_t)choice->key.pid));
	hash_free(choices, free);
	return list;
}

static json_t *marks_json(struct dictionary *dictionary, const struct question *question,
			  struct time_span range)
{
	mark_list marks = stored_stalls_find(dictionary, question, range);
	json_t *list = json_array();

	for (size_t i = 0; i < MIN(marks.len, MOST_MARKS); i++) {
		autofree char *sentence = stored_stall_sentence(dictionary->db, &marks.at[i]);
		json_t *mark = span_json(marks.at[i].span);

		json_array_append_new(mark, json_string(sentence) ?: json_string(""));
		json_array_append_new(list, mark);
	}
	vec_free(&marks);
	return list;
}

static json_t *gaps_json(struct db *db, struct time_span range)
{
	span_list gaps = gaps_in(db, range);
	json_t *list = json_array();

	vec_each(gap, &gaps)
		json_array_append_new(list, span_json(*gap));
	vec_free(&gaps);
	return list;
}

static json_t *kinds_json(void)
{
	json_t *kinds = json_array();

	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
		json_array_append_new(kinds, json_string(wait_kind_name(kind)));
	return kinds;
}

static json_t *formats_json(enum history_view view)
{
	json_t *formats = json_array();

	for (enum format format = 0; format < FORMAT_COUNT; format++)
		if (history_view_formats(view) & FORMAT_BIT(format))
			json_array_append_new(formats, json_string(format_name(format)));
	return formats;
}

json_t *history_navigator(struct dictionary *dictionary, const struct question *question,
			  struct time_span range)
{
	step_list steps = cover_range(dictionary->db, range, span_length(range) / LEAST_COLUMNS);
	json_t *columns = json_array(), *navigator;
	struct waiter *waiters = NULL;

	vec_each(step, &steps)
		json_array_append_new(columns, column_json(dictionary, question, step, &waiters));
	navigator = json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "view",
			      history_view_name(question->view), "range", span_json(range), "whole",
			      span_json(history_span(dictionary->db)), "kinds", kinds_json(),
			      "columns", columns, "gaps", gaps_json(dictionary->db, range),
			      "stalls", marks_json(dictionary, question, range), "pid",
			      choices_json(dictionary, waiters, BY_PID), "comm",
			      choices_json(dictionary, waiters, BY_COMM), "cgroup",
			      choices_json(dictionary, waiters, BY_CGROUP));
	json_object_set_new(navigator, "formats", formats_json(question->view));
	hash_free(waiters, free);
	vec_free(&steps);
	return navigator;
}
