#include "agent/history/describe.h"

#include <math.h>

#include "agent/history/condense.h"
#include "base/cleanup.h"
#include "base/numbering.h"
#include "model/idle.h"
#include "model/site.h"
#include "out/formats.h"

/* A wait for a CPU has a fact for each of so many who had it, and one for all others. */
#define MOST_RIVALS 3

/* A fact before it has its numbers. */
struct draft {
	const struct wait_row *wait;
	const struct cause *cause;
	const struct rival *rival;
	bool pooled; /* it stands for several processes */
	struct stored_site site;
	struct amounts amounts;
	uint64_t weight;
};

typedef VEC(struct draft) draft_list;

/* Members that say nothing are left out. */
static void set_text(json_t *object, const char *key, const char *text)
{
	if (text)
		row_set_text(object, key, text);
}

static void set_number(json_t *object, const char *key, int64_t number)
{
	if (number)
		row_set_number(object, key, number);
}

static void set_place(json_t *object, struct dictionary *dictionary, const struct stack *user,
		      const struct stack *kernel, const struct object *awaited)
{
	set_number(object, "user", dictionary_stack(dictionary, user));
	set_number(object, "kernel", dictionary_stack(dictionary, kernel));
	if (awaited)
		json_object_set_new(object, "object", waited_object_json(awaited));
}

static int64_t site_of_wait(struct dictionary *dictionary, const struct draft *draft)
{
	const struct wait_identity *who = &draft->wait->who;
	json_auto_t *detail = json_object();
	json_t *waker = json_object();

	set_text(detail, "state", who->state);
	set_number(detail, "sampled", who->sampled);
	set_place(detail, dictionary, who->sleeper.user, who->sleeper.kernel, who->object);
	set_text(waker, "kind", waker_kind_name(who->waker_kind));
	set_text(waker, "name", who->waker.name);
	set_place(waker, dictionary, who->waker.user, who->waker.kernel, NULL);
	json_object_set_new(detail, "waker", waker);
	return dictionary_site(dictionary, &draft->site, own_function(who->sleeper.user),
			       who->object ? who->object->name : NULL, detail);
}

static json_t *party_json(struct dictionary *dictionary, const struct standpoint *point,
			  const struct example *example)
{
	json_t *party = json_object();

	set_text(party, "comm", point->comm);
	set_number(party, "pid", example->pid);
	set_number(party, "tid", example->tid);
	set_number(party, "among_others", example->among_others);
	set_text(party, "title", example->title);
	set_text(party, "function", point->place);
	set_text(party, "doing", doing_name(point->doing));
	set_text(party, "wait_kind", wait_kind_name(point->kind));
	set_place(party, dictionary, example->user, example->kernel, example->object);
	return party;
}

/* Without these, the same cause is the same site in every step. */
static json_t *without_process(json_t *party, bool pooled)
{
	static const char *const keys[] = { "pid", "tid", "among_others", "title" };

	for (size_t i = 0; pooled && i < ARRAY_SIZE(keys); i++)
		json_object_del(party, keys[i]);
	return party;
}

static json_t *root_json(const struct cause_key *key, const struct rival *rival)
{
	json_t *root = json_object(), *by;

	set_text(root, "kind", cause_kind_name(key->kind));
	set_text(root, "name", key->name);
	set_text(root, "file", key->file);
	if (!rival)
		return root;
	json_object_set_new(root, "by", by = json_object());
	set_text(by, "comm", rival->comm);
	set_number(by, "pid", rival->pid);
	set_text(by, "cgroup", rival->cgroup);
	return root;
}

static int64_t site_of_cause(struct dictionary *dictionary, const struct draft *draft)
{
	const struct cause *cause = draft->cause;
	const struct cause_key *key = &cause->key;
	json_auto_t *detail = without_process(
		party_json(dictionary, &key->sleeper, &cause->sleeper), draft->pooled);
	json_t *hops = json_array();

	/* The fact's thread has these. */
	json_object_del(detail, "comm");
	json_object_del(detail, "pid");
	for (size_t i = 0; i < key->hop_count; i++)
		json_array_append_new(hops, without_process(party_json(dictionary, &key->hops[i],
								       &cause->hops[i]),
							    draft->pooled));
	json_object_set_new(detail, "hops", hops);
	json_object_set_new(detail, "cause", root_json(key, draft->rival));
	set_number(detail, "has_gap", key->has_gap);
	set_number(detail, "hung", key->hung);
	return dictionary_site(dictionary, &draft->site, key->sleeper.place,
			       key->sleeper.object ? key->sleeper.object->name : NULL, detail);
}

json_t *describe_deadlock(struct dictionary *dictionary, const struct deadlock *deadlock)
{
	json_t *members = json_array();

	vec_each(member, &deadlock->members) {
		json_t *party = party_json(dictionary, &member->point, &member->example);

		set_number(party, "waiting_ns", (int64_t)member->example.waiting_ns);
		json_array_append_new(members, party);
	}
	return members;
}

/* A wait counts once, in the step in which it ends. */
static void draft_waits(draft_list *drafts, const struct profile *profile)
{
	for (const struct wait_row *row = profile->rows; row; row = row->hh.next) {
		const struct wait_identity *who = &row->who;
		enum wait_kind kind = wait_kind_of(who);

		vec_push(drafts,
			 (struct draft){
				 .wait = row,
				 .site = { wait_kind_name(kind), wait_looks_idle(who),
					   who->throttled, who->summed_kind, kind },
				 .amounts = { .count = wait_goes_on(who) ? 0 : row->times.count,
					      .ns = row->times.blocked_ns,
					      .runq_ns = row->times.runq_ns,
					      .max_ns = row->times.max_ns } });
	}
}

static void draft_cause(draft_list *drafts, const struct cause *cause, int64_t unix_offset_ns)
{
	const struct cause_times *times = &cause->times;
	struct draft draft = {
		.cause = cause,
		.site = { .kind = wait_kind_name(cause->key.sleeper.kind),
			  .idle = cause->idle,
			  .wait_kind = cause->key.sleeper.kind },
		.pooled = !cause->sleeper.pid,
		.amounts = { .count = times->count,
			     .max_ns = times->max_ns,
			     .ongoing_ns = times->ongoing_ns,
			     .since_ns = times->since_ns ? times->since_ns + unix_offset_ns : 0,
			     .waiters = cause->threads,
			     .behind = lround(cause->behind * ONE_BEHIND) },
	};
	uint64_t left_ns = times->ns;

	for (size_t i = 0; i < MIN(cause->rivals.len, MOST_RIVALS) && left_ns; i++) {
		draft.rival = &cause->rivals.at[i];
		draft.amounts.ns = MIN(draft.rival->ns, left_ns);
		left_ns -= draft.amounts.ns;
		vec_push(drafts, draft);
		draft.amounts = (struct amounts){ .waiters = cause->threads };
	}
	draft.rival = NULL;
	draft.amounts.ns = left_ns;
	if (left_ns || draft.amounts.ongoing_ns)
		vec_push(drafts, draft);
}

static int heaviest_first(const void *a, const void *b)
{
	return compare(((const struct draft *)b)->weight, ((const struct draft *)a)->weight);
}

static int64_t thread_of(struct dictionary *dictionary, const struct draft *draft)
{
	const struct cause *cause = draft->cause;
	const struct wait_identity *who = cause ? NULL : &draft->wait->who;

	if (cause)
		return dictionary_traced_thread(dictionary, draft->pooled ? 0 : cause->sleeper.pid,
						cause->key.sleeper.comm, cause->cgroup);
	return dictionary_traced_thread(dictionary, who->sleeper.pid,
					who->summed_kind ? NULL : who->sleeper.name, who->cgroup);
}

static void rank_drafts(draft_list *drafts)
{
	vec_each(draft, drafts)
		draft->weight = fact_weight(&draft->site, &draft->amounts);
	vec_sort(drafts, heaviest_first);
}

/* A build's thousand compilers are too slight one by one, so all but the first `apart` are pooled.
 */
static void pool_processes(draft_list *drafts, size_t apart)
{
	cleanup_with(numbering_free) struct numbering pools = {};
	size_t kept = MIN(apart, drafts->len), first = kept;

	for (size_t i = first; i < drafts->len; i++) {
		const struct draft draft = drafts->at[i];
		struct {
			struct cause_key cause;
			const char *cgroup, *rival;
			uint64_t idle;
		} key = { draft.cause->key, draft.cause->cgroup,
			  draft.rival ? draft.rival->comm : NULL, draft.site.idle };
		struct draft *pool;
		bool fresh;

		key.cause.pid = 0;
		pool = &drafts->at[first + number_of(&pools, &key, sizeof(key), &fresh) - 1];
		if (fresh) {
			drafts->at[kept++] = draft;
		} else {
			amounts_add(&pool->amounts, &draft.amounts);
			pool->pooled |= pool->cause != draft.cause;
		}
	}
	drafts->len = kept;
}

static void add_drafts(struct fact **facts, struct dictionary *dictionary, draft_list *drafts,
		       size_t most)
{
	rank_drafts(drafts);
	if (drafts->len > most && drafts->at[0].cause) {
		pool_processes(drafts, most / 2);
		rank_drafts(drafts);
	}
	vec_each(draft, drafts) {
		struct fact_key key = { .thread = thread_of(dictionary, draft) };

		if (draft >= drafts->at + MIN(most, drafts->len) || draft->site.summed) {
			key.site = summed_site(dictionary, draft->site);
			draft->amounts = summed_amounts(&draft->amounts);
		} else {
			key.site = (draft->cause ? site_of_cause : site_of_wait)(dictionary, draft);
		}
		facts_add(facts, key, &draft->amounts);
	}
}

static void add_notes(struct fact **facts, struct dictionary *dictionary, const struct notes *notes,
		      bool losses)
{
	vec_each(note, &notes->counts) {
		json_auto_t *detail = NULL;
		struct fact_key key;

		if (losses != (note->advice != NULL))
			continue;
		if (losses)
			set_text(detail = json_object(), "advice", note->advice);
		key.thread = dictionary_thread(dictionary, &(struct stored_thread){});
		key.site = dictionary_site(dictionary, &(struct stored_site){ .kind = note->kind },
					   note->name, NULL, detail);
		facts_add(facts, key,
			  &(struct amounts){
				  .count = note->count, .ns = note->ns, .max_ns = note->max_ns });
	}
}

void describe_piece(struct fact **facts, struct dictionary *dictionary,
		    const struct step_piece *piece, enum subject subject, size_t most)
{
	draft_list drafts = {};

	if (subject == SUBJECT_KWORK || subject == SUBJECT_LOSSES)
		return add_notes(facts, dictionary, &piece->notes, subject == SUBJECT_LOSSES);
	if (subject == SUBJECT_WAITS && piece->waits)
		draft_waits(&drafts, &piece->waits->profile);
	for (const struct cause *cause = piece->found.causes.table;
	     cause && subject == SUBJECT_CAUSES; cause = cause->hh.next)
		draft_cause(&drafts, cause, piece->provenance.unix_offset_ns);
	add_drafts(facts, dictionary, &drafts, most);
	vec_free(&drafts);
}
