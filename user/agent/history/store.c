#include "agent/history/store.h"

#include "abi/types.h"
#include "agent/history/condense.h"
#include "agent/history/describe.h"
#include "agent/history/stalls.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "out/hang_words.h"

/* The clock is taken to have been set if it has moved by more. */
#define CLOCK_SLACK_NS NS_PER_S
/* So many stalls are kept at once, and then one in each STALL_EVERY_NS. */
#define STALLS_AT_ONCE 600
#define STALL_EVERY_NS (10 * NS_PER_S)
#define MOST_FINDINGS 32

int store_open(struct store *store, const char *directory, struct retention retention)
{
	*store = (struct store){ .dictionary.db = &store->db,
				 .upkeep = { .dictionary = &store->dictionary,
					     .retention = retention } };
	return db_open_for_writing(&store->db, directory);
}

void store_close(struct store *store)
{
	dictionary_forget(&store->dictionary);
	db_close(&store->db);
}

/* Returns the piece's Unix times. Within a run, each begins exactly where the last one ended. */
static struct time_span extend_run(struct store *store, const struct step_piece *piece)
{
	const struct provenance *origin = &piece->provenance;
	struct time_span span = { piece->from_ns + origin->unix_offset_ns,
				  piece->to_ns + origin->unix_offset_ns };
	uint64_t last_end = store->last.span.to;
	autofree char *host = escape(origin->host, ESCAPE_UTF8);
	autofree char *target = escape(origin->target, ESCAPE_UTF8);

	if (store->run && piece->from_ns == store->written_to_ns && last_end < span.to &&
	    MAX(span.from, last_end) - MIN(span.from, last_end) <= CLOCK_SLACK_NS) {
		db_run(&store->db, "UPDATE runs SET to_ns = ? WHERE id = ?", DB_NUMBER(span.to),
		       DB_NUMBER(store->run));
		return (struct time_span){ last_end, span.to };
	}
	store->last.id = 0;
	store->run = db_run(&store->db,
			    "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
			    DB_NUMBER(span.from), DB_NUMBER(span.to),
			    DB_NUMBER(origin->unix_offset_ns), DB_TEXT(host), DB_TEXT(target),
			    DB_NUMBER(piece->min_stall_ns), DB_TEXT(BPFPROF_VERSION));
	return span;
}

static bool may_keep_stall(struct store *store, uint64_t now)
{
	if (store->stalls_paid_to > now + (STALLS_AT_ONCE - 1) * STALL_EVERY_NS)
		return false;
	store->stalls_paid_to = MAX(store->stalls_paid_to, now) + STALL_EVERY_NS;
	return true;
}

/* They come longest first. One that is told again takes no more room. */
static void add_stalls(struct store *store, struct step_piece *piece)
{
	uint64_t not_kept = piece->found.shorter_stalls;

	vec_each(stall, &piece->found.stalls) {
		if (stored_stall_exists(&store->db, piece->trace, stall->id) ||
		    may_keep_stall(store, piece->to_ns))
			stored_stall_write(&store->dictionary, piece->trace, stall->json);
		else
			not_kept++;
	}
	if (not_kept)
		notes_add_count(
			&piece->notes,
			(struct count_note){ .kind = "causes",
					     .name = "stalls_not_kept",
					     .advice = "stalls came faster than the history keeps "
						       "them, so the shorter ones are missing; "
						       "raise --min-stall",
					     .count = not_kept });
}

/* One that goes on from the last piece stays one row. `hash` tells whether it is the same. */
static void add_finding(struct store *store, struct time_span span, const struct finding_note *note,
			uint64_t hash, const json_t *detail)
{
	autofree char *sentence = escape(note->sentence, ESCAPE_UTF8);
	autofree char *text = detail ? json_dumps(detail, JSON_COMPACT) : NULL;

	if (db_run(&store->db,
		   "UPDATE findings SET to_ns = ?, sentence = ?, detail = ? "
		   "WHERE to_ns >= ? AND hash = ? RETURNING 1",
		   DB_NUMBER(span.to), DB_TEXT(sentence), DB_TEXT(text), DB_NUMBER(span.from),
		   DB_NUMBER(hash)))
		return;
	db_run(&store->db, "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", DB_NUMBER(hash),
	       DB_NUMBER(span.from), DB_NUMBER(span.to), DB_TEXT(note->kind),
	       DB_TEXT(note->severity), DB_TEXT(sentence), DB_TEXT(text));
}

static void add_findings(struct store *store, struct step_piece *piece, struct time_span span)
{
	size_t count = piece->notes.findings.len;

	for (size_t i = 0; i < MIN(count, MOST_FINDINGS); i++) {
		const struct finding_note *note = &piece->notes.findings.at[i];

		add_finding(store, span, note, history_hash(0, note->sentence), NULL);
	}
	if (count > MOST_FINDINGS)
		notes_add_count(
			&piece->notes,
			(struct count_note){ .kind = "pmu",
					     .name = "findings_not_kept",
					     .advice = "a step keeps 32 findings; run bpfprof "
						       "pmu-sched-audit to see them all",
					     .count = count - MOST_FINDINGS });
	vec_each(deadlock, &piece->found.causes.deadlocks) {
		json_auto_t *members = describe_deadlock(&store->dictionary, deadlock);
		autofree char *sentence = deadlock_heading(deadlock);
		uint64_t hash = piece->trace;

		vec_each(member, &deadlock->members)
			hash += mix(0, member->example.tid);
		add_finding(store, span, &(struct finding_note){ "deadlock", "fault", sentence },
			    hash, members);
	}
}

static void add_step(struct store *store, const struct step_piece *piece, struct time_span span)
{
	const struct history_step begun = store->last;
	struct db *db = &store->db;

	span.from = begun.id ? begun.span.from : span.from;
	store->last =
		(struct history_step){ .id = step_create(db, TIER_RECENT, span, 0), .span = span };
	for (enum subject subject = 0; subject < SUBJECTS; subject++) {
		size_t most = most_facts(TIER_RECENT, subject);
		struct fact *facts = NULL;

		if (begun.id)
			facts_read(&facts, db, begun.id, subject, false);
		describe_piece(&facts, &store->dictionary, piece, subject, most);
		facts_condense(&facts, &store->dictionary, most);
		facts_write(&facts, db, store->last.id, subject);
		facts_free(&facts);
	}
	if (begun.id)
		step_delete(db, &begun);
	if (piece->ends_step)
		store->last.id = 0;
}

static int commit(struct store *store)
{
	struct db *db = &store->db;
	int err;

	db_run(db, "COMMIT");
	dictionary_forget_if_large(&store->dictionary);
	if (!db->error)
		return 0;
	err = db_tell_failure(db, "write");
	store->damaged = db_is_damaged(db);
	dictionary_forget(&store->dictionary);
	db_recover(db);
	return err;
}

/* The upkeep runs even after a failure, as it may be what makes room. */
int store_add(struct store *store, struct step_piece *piece, bool *kept)
{
	struct time_span span;
	int err;

	*kept = false;
	if (store->damaged)
		return log_error(-EIO,
				 "%s is damaged, and is left as it is; move its directory away, "
				 "and restart the agent",
				 store->db.path ?: "the history");
	db_run(&store->db, "BEGIN IMMEDIATE");
	span = extend_run(store, piece);
	add_stalls(store, piece);
	add_findings(store, piece, span);
	add_step(store, piece, span);
	err = commit(store);
	*kept = !err;
	store->run = err ? 0 : store->run;
	store->written_to_ns = piece->to_ns;
	if (store->damaged || !piece->ends_step)
		return err;
	db_run(&store->db, "BEGIN IMMEDIATE");
	upkeep_run(&store->upkeep, span.to);
	return commit(store) ?: err;
}
