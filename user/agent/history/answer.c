#include "agent/history/answer.h"

#include "agent/history/axis.h"
#include "agent/history/condense.h"
#include "agent/history/cover.h"
#include "agent/history/stalls.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "out/stall_log.h"
#include "out/style.h"

/* Further facts of a range are summed. */
#define MOST_ROWS 2500
#define GAPS_IN_WORDS 5
/* What is left of a request that reaches up to the present. */
#define LEAST_GAP_NS NS_PER_S

static const struct loss_kind summed = {
	"history_summed_ns",
	"nanoseconds of the smallest rows have their kind but no stack, to save room; the last ten "
	"minutes have the most detail, and then ranges of five minutes or more",
};

static const struct loss_kind unfiltered = {
	"history_unfiltered_ns",
	"nanoseconds of the smallest rows were kept without the pid, name or cgroup that the "
	"filter "
	"goes by, and are left out; filter by cgroup, or ask for five minutes or more",
};

struct answering {
	struct answer *answer;
	const struct question *question;
	struct dictionary *dictionary;
	struct rebuilder rebuilder;
	struct time_span range;
	step_list steps;
};

static json_t *times_json(struct time_span span)
{
	return json_pack("{s:s, s:s}", "from", clock_rfc3339(span.from).text, "to",
			 clock_rfc3339(span.to).text);
}

/* The report's clock is that of the first boot in it, which all later times can be put on. */
static void set_origin(struct answering *self, struct time_span covered)
{
	struct answer *answer = self->answer;
	struct provenance *origin = &answer->report.provenance;

	*origin = (struct provenance){ .unix_offset_ns = (int64_t)covered.from };
	db_each_row(row, self->dictionary->db,
		    "SELECT boot_ns, host, target, min_stall_ns FROM runs "
		    "ORDER BY to_ns <= ?1, abs(from_ns - ?1) LIMIT 1",
		    DB_NUMBER(covered.from)) {
		origin->unix_offset_ns = (int64_t)MIN(db_number(row, 0), covered.from);
		origin->host = rebuild_text(&self->rebuilder, db_text(row, 1));
		origin->target = rebuild_text(&self->rebuilder, db_text(row, 2));
		answer->min_stall_ns = db_number(row, 3);
	}
	self->rebuilder.unix_offset_ns = origin->unix_offset_ns;
	answer->report.start_ns = covered.from - origin->unix_offset_ns;
	answer->report.end_ns = covered.to - origin->unix_offset_ns;
}

static void tell_gaps(struct answering *self, struct time_span covered)
{
	struct report *report = &self->answer->report;
	span_list gaps = gaps_in(self->dictionary->db,
				 (struct time_span){ MIN(self->range.from, covered.from),
						     MAX(self->range.to, covered.to) });
	json_t *list = json_array();

	vec_each(gap, &gaps) {
		if (gap->to >= self->range.to && self->steps.len &&
		    span_length(*gap) < LEAST_GAP_NS)
			continue;
		json_array_append_new(list, times_json(*gap));
		if (json_array_size(list) <= GAPS_IN_WORDS)
			report_add_remark(report, xasprintf("Nothing was recorded from %s to %s.",
							    clock_local(gap->from).text,
							    clock_local(gap->to).text));
	}
	if (json_array_size(list) > GAPS_IN_WORDS)
		report_add_remark(report,
				  xasprintf("JSON lists all %zu gaps.", json_array_size(list)));
	json_object_set_new(report->fields, "gaps", list);
	vec_free(&gaps);
}

/* Stalls have exact times, so they need no whole steps. */
static void state_range(struct answering *self)
{
	struct time_span covered = { self->range.from, self->range.from };

	if (self->steps.len)
		covered = span_of_steps(&self->steps);
	if (self->steps.len && self->question->view == HISTORY_STALLS)
		covered = (struct time_span){ MAX(covered.from, self->range.from),
					      MIN(covered.to, self->range.to) };
	set_origin(self, covered);
	json_object_set_new(self->answer->report.fields, "asked", times_json(self->range));
	json_object_set_new(self->answer->report.fields, "covered",
			    self->steps.len ? times_json(covered) : json_null());
	tell_gaps(self, covered);
}

static bool bears_on(enum history_view view, const char *collector, const char *loss)
{
	if (streq(collector, "causes"))
		return view == (after_prefix(loss, "stalls_") ? HISTORY_STALLS : HISTORY_WHY);
	return streq(collector, "waits");
}

static void add_losses(struct answering *self)
{
	cleanup_with(facts_free) struct fact *facts = NULL;

	facts_read_all(&facts, self->dictionary->db, &self->steps, SUBJECT_LOSSES);
	for (const struct fact *fact = facts; fact; fact = fact->hh.next) {
		const struct loss_kind *kind = rebuild_loss(&self->rebuilder, fact->key.site);

		if (bears_on(self->question->view,
			     dictionary_site_at(self->dictionary, fact->key.site)->kind,
			     kind->name))
			report_add_loss(&self->answer->report, kind, fact->amounts.count);
	}
}

/* Returns the time of those that may have matched. Idle threads keep only their waits for a CPU. */
static uint64_t filter_facts(struct answering *self, struct fact **facts)
{
	struct fact *fact, *next;
	uint64_t unknown_ns = 0;

	HASH_ITER(hh, *facts, fact, next) {
		enum match match = question_matches(
			self->question, dictionary_thread_at(self->dictionary, fact->key.thread));
		struct amounts *amounts = &fact->amounts;

		if (self->question->without_idle &&
		    dictionary_site_at(self->dictionary, fact->key.site)->idle)
			*amounts = (struct amounts){ .runq_ns = amounts->runq_ns };
		unknown_ns += match == MATCH_UNKNOWN ? amounts->ns + amounts->runq_ns : 0;
		if (match != MATCH_YES || !(amounts->ns + amounts->runq_ns)) {
			HASH_DEL(*facts, fact);
			free(fact);
		}
	}
	return unknown_ns;
}

/* No later report will count the waits that go on, so they count here, as far as they are in it. */
static void count_ongoing(struct fact *facts, uint64_t length_ns)
{
	for (struct fact *fact = facts; fact; fact = fact->hh.next) {
		struct amounts *amounts = &fact->amounts;
		uint64_t ns = MIN(amounts->ongoing_ns, length_ns * MAX(amounts->count, 1));

		amounts->ns += ns;
		amounts->max_ns = MAX(amounts->max_ns, MIN(ns, length_ns));
		amounts->ongoing_ns = 0;
	}
}

/* Without a `profile` they are causes. */
static void add_rows(struct answering *self, const step_list *steps, struct profile *profile)
{
	cleanup_with(facts_free) struct fact *facts = NULL;
	struct report *report = &self->answer->report;
	uint64_t unknown_ns, summed_ns = 0, all_ns = 0;
	weighed_list ranked;

	facts_read_all(&facts, self->dictionary->db, steps,
		       profile ? SUBJECT_WAITS : SUBJECT_CAUSES);
	if (steps->len)
		count_ongoing(facts, span_length(span_of_steps(steps)));
	unknown_ns = filter_facts(self, &facts);
	ranked = facts_weighed(facts, self->dictionary);
	for (size_t i = 0; i < ranked.len; i++) {
		const struct fact *fact = ranked.at[i].fact;
		uint64_t ns = fact->amounts.ns + fact->amounts.runq_ns;

		if (profile)
			rebuild_wait(&self->rebuilder, profile, fact, i >= MOST_ROWS);
		else
			rebuild_cause(&self->rebuilder, &self->answer->causes, fact,
				      i >= MOST_ROWS);
		if (i >= MOST_ROWS || dictionary_site_at(self->dictionary, fact->key.site)->summed)
			summed_ns += ns;
		all_ns += ns;
	}
	vec_free(&ranked);
	report_add_loss(report, &summed, summed_ns);
	report_weigh_loss(report, &summed, summed_ns, all_ns);
	report_add_loss(report, &unfiltered, unknown_ns);
}

static void add_base(struct answering *self)
{
	step_list steps = cover_range(self->dictionary->db, self->question->base, UINT64_MAX);
	struct time_span span = steps.len ? span_of_steps(&steps) : (struct time_span){};
	struct answer *answer = self->answer;

	add_rows(self, &steps, &answer->saved.earlier);
	answer->saved.profile.base = &answer->saved.earlier;
	answer->report.command = "diff";
	row_set_number(answer->report.fields, "base_duration_ns", (int64_t)span_length(span));
	json_object_set_new(answer->report.fields, "base_covered",
			    steps.len ? times_json(span) : json_null());
	report_add_remark(&answer->report,
			  steps.len ? xasprintf("The base is the %s from %s; times are not scaled.",
						format_duration(span_length(span)).text,
						clock_local(span.from).text) :
				      xstrdup("Nothing was recorded in the range of the base."));
	vec_free(&steps);
}

static void answer_profile(struct answering *self)
{
	struct profile *profile = &self->answer->saved.profile;

	add_rows(self, &self->steps, profile);
	profile->objects = true;
	profile->top = self->question->top;
	self->answer->report.profile = profile;
	if (self->question->base.to)
		add_base(self);
}

/* A deadlock has no cgroup of its own, so it goes by those that its process was seen in. */
static bool is_wanted(struct answering *self, const json_t *member)
{
	struct stored_thread thread = { number_in(member, "pid"), text_in(member, "comm"), NULL };
	bool wanted = question_matches(self->question, &thread) == MATCH_YES;

	db_each_row(row, self->dictionary->db, "SELECT DISTINCT cgroup FROM threads WHERE pid = ?",
		    DB_NUMBER(thread.pid)) {
		thread.cgroup = db_text(row, 0);
		wanted |= question_matches(self->question, &thread) == MATCH_YES;
	}
	return wanted;
}

static bool involves_wanted(struct answering *self, const json_t *members)
{
	const json_t *member;
	size_t index;

	json_array_foreach(members, index, member)
		if (is_wanted(self, member))
			return true;
	return false;
}

static void tell_overhang(struct report *report, const struct causes *causes)
{
	vec_each(cause, &causes->ranked)
		if ((*cause)->times.max_ns > report->end_ns - report->start_ns)
			return report_add_remark(
				report,
				xstrdup("Some waits began before this range. A cause is known "
					"when its wait ends, and then counts whole."));
}

static void answer_causes(struct answering *self)
{
	struct report *report = &self->answer->report;
	struct causes *causes = &self->answer->causes;

	causes->judged = true;
	add_rows(self, &self->steps, NULL);
	db_each_row(row, self->dictionary->db,
		    "SELECT detail, max(to_ns) FROM findings WHERE kind = 'deadlock' AND to_ns > ? "
		    "AND from_ns < ? GROUP BY hash ORDER BY from_ns",
		    DB_NUMBER(self->range.from), DB_NUMBER(self->range.to)) {
		json_auto_t *members = json_loads(db_text(row, 0) ?: "", 0, NULL);

		if (involves_wanted(self, members))
			rebuild_deadlock(&self->rebuilder, causes, members);
	}
	causes_end_at(causes, report->end_ns);
	causes_rank(causes, report->end_ns - report->start_ns, self->question->top);
	tell_overhang(report, causes);
	report->causes = causes;
	report->fault = causes->deadlocks.len;
}

static void answer_stalls(struct answering *self)
{
	mark_list marks = stored_stalls_find(self->dictionary, self->question, self->range);
	struct answer *answer = self->answer;
	size_t detailed = 0;

	answer->stalls = stored_stalls_read(&self->rebuilder, &marks, &answer->tally, &detailed);
	if (detailed < json_array_size(answer->stalls))
		report_add_remark(&answer->report,
				  xasprintf("Only the %zu longest have their causes and timelines; "
					    "a shorter range has those of the others.",
					    detailed));
	answer->report.fault = marks.len;
	vec_free(&marks);
}

static void fill(struct answering *self, bool navigable)
{
	static void (*const views[])(struct answering *
				     self) = { [HISTORY_OFFWAKE] = answer_profile,
					       [HISTORY_WHY] = answer_causes,
					       [HISTORY_STALLS] = answer_stalls };
	struct db *db = self->dictionary->db;

	self->range = question_range(self->question, history_span(db));
	self->steps = cover_range(db, self->range, UINT64_MAX);
	state_range(self);
	add_losses(self);
	views[self->question->view](self);
	if (navigable)
		self->answer->report.navigator =
			history_navigator(self->dictionary, self->question, self->range);
}

int history_answer(struct dictionary *dictionary, const struct question *question, bool navigable,
		   struct answer **result)
{
	struct answer *answer = xnew(struct answer);
	struct answering self = { .answer = answer,
				  .question = question,
				  .dictionary = dictionary,
				  .rebuilder = { .dictionary = dictionary,
						 .saved = &answer->saved } };
	struct db *db = dictionary->db;
	int err;

	answer->saved.pool = &answer->pool;
	answer->top = question->top;
	report_init(&answer->report, history_view_name(question->view), 0, 0);
	answer->report.last = true;
	db_run(db, "BEGIN");
	fill(&self, navigable);
	db_run(db, "COMMIT");
	err = db->error ? db_tell_failure(db, "read") : 0;
	db_recover(db);
	dictionary_forget(dictionary);
	rebuilder_free(&self.rebuilder);
	vec_free(&self.steps);
	if (err)
		answer_free(take_ptr(answer));
	*result = answer;
	return err;
}

void answer_free(struct answer *answer)
{
	if (!answer)
		return;
	report_free(&answer->report);
	saved_free(&answer->saved);
	causes_clear(&answer->causes);
	json_decref(answer->stalls);
	stall_tally_clear(&answer->tally);
	pool_free(&answer->pool);
	free(answer);
}

int answer_write(struct answer *answer, struct output *output,
		 int (*write)(struct output *output, const struct report *report))
{
	cleanup_with(stall_log_free) struct stall_log log =
		stall_log_new(output, answer->top, answer->min_stall_ns);
	size_t listed = json_array_size(answer->stalls), index;
	json_t *stall;

	if (!answer->stalls)
		return write(output, &answer->report);
	json_array_foreach(answer->stalls, index, stall) {
		stall_log_flush(&log,
				number_in(stall, "start_ns") + number_in(stall, "duration_ns"));
		stall_log_add(&log, json_incref(stall));
	}
	stall_log_summarise(&log, &answer->tally, 0, &answer->report);
	if (listed < answer->tally.count)
		report_add_remark(
			&answer->report,
			xasprintf("Only the %zu longest are listed; a shorter range has the "
				  "others.",
				  listed));
	return write(output, &answer->report);
}
