#include "agent/history/rebuild.h"

#include "agent/history/condense.h"
#include "base/cleanup.h"
#include "out/stall_log.h"
#include "saved/parts.h"

/* The value below `count` that `name_of` gives this text for; 0 if there is none. */
#define VALUE_NAMED(text, name_of, count) \
	({ \
		unsigned int value_ = (count)-1; \
		while (value_ && !streq(text, name_of(value_))) \
			value_--; \
		value_; \
	})

struct rebuilt_stack {
	int64_t key; /* its number; negated for a kernel's */
	const struct stack *stack;
	UT_hash_handle hh;
};

void rebuilder_free(struct rebuilder *self)
{
	hash_free(self->stacks, free);
}

const char *rebuild_text(struct rebuilder *self, const char *text)
{
	return text ? saved_name(self->saved, text, strlen(text)) : NULL;
}

static const char *text_of(struct rebuilder *self, const json_t *object, const char *key)
{
	return rebuild_text(self, json_string_value(json_object_get(object, key)));
}

static json_t *json_in(sqlite3_stmt *row, int column)
{
	return db_text(row, column) ? json_loads(db_text(row, column), 0, NULL) : NULL;
}

static const struct stack *stack_of(struct rebuilder *self, const json_t *object, bool kernel)
{
	int64_t number = (int64_t)number_in(object, kernel ? "kernel" : "user");
	int64_t key = kernel ? -number : number;
	struct rebuilt_stack *known = hash_find(self->stacks, &key);
	json_auto_t *parts = NULL;

	if (known)
		return known->stack;
	parts = json_object();
	db_each_row(row, self->dictionary->db, "SELECT frames, runtime FROM stacks WHERE id = ?",
		    DB_NUMBER(number)) {
		json_object_set_new(parts, kernel ? "kernel_stack" : "user_stack", json_in(row, 0));
		json_object_set_new(parts, "runtime", json_in(row, 1));
	}
	known = xnew(struct rebuilt_stack);
	known->key = key;
	known->stack = saved_read_stack(self->saved, parts, kernel);
	hash_add(self->stacks, key, known);
	return known->stack;
}

static json_t *detail_of(struct rebuilder *self, int64_t site)
{
	json_t *detail = NULL;

	db_each_row(row, self->dictionary->db, "SELECT detail FROM sites WHERE id = ?",
		    DB_NUMBER(site))
		detail = json_in(row, 0);
	return detail;
}

static const char *name_of_thread(struct rebuilder *self, const struct stored_thread *thread)
{
	return rebuild_text(self, thread->comm ?: SUMMED_NAME);
}

static void set_parties(struct rebuilder *self, struct wait_identity *who, int64_t site)
{
	json_auto_t *detail = detail_of(self, site);
	const json_t *waker = json_object_get(detail, "waker");

	who->sleeper.user = stack_of(self, detail, false);
	who->sleeper.kernel = stack_of(self, detail, true);
	who->object = saved_read_object(self->saved, detail);
	who->state[0] = *text_in(detail, "state");
	who->sampled = number_in(detail, "sampled");
	who->waker = (struct party){ .name = rebuild_text(self, text_in(waker, "name")),
				     .user = stack_of(self, waker, false),
				     .kernel = stack_of(self, waker, true) };
	who->waker_kind = VALUE_NAMED(text_in(waker, "kind"), waker_kind_name, WAKER_PREEMPTED + 1);
}

void rebuild_wait(struct rebuilder *self, struct profile *profile, const struct fact *fact,
		  bool summed)
{
	const struct stored_thread *thread =
		dictionary_thread_at(self->dictionary, fact->key.thread);
	const struct stored_site *site = dictionary_site_at(self->dictionary, fact->key.site);
	const struct amounts *amounts = &fact->amounts;
	struct wait_identity who = {};

	if (summed || site->summed)
		who = summed_identity(self->saved->pool, site->wait_kind, site->idle);
	else
		set_parties(self, &who, fact->key.site);
	who.sleeper.name = name_of_thread(self, thread);
	who.sleeper.pid = thread->pid;
	who.cgroup = rebuild_text(self, thread->cgroup);
	who.throttled = site->throttled;
	profile_add(profile, &who,
		    &(struct wait_times){ .count = amounts->count,
					  .blocked_ns = amounts->ns,
					  .runq_ns = amounts->runq_ns,
					  .max_ns = amounts->max_ns });
}

static struct finding_party party_of(struct rebuilder *self, const json_t *party)
{
	return (struct finding_party){
		.comm = rebuild_text(self, text_in(party, "comm")),
		.title = text_of(self, party, "title"),
		.function = text_of(self, party, "function"),
		.user = stack_of(self, party, false),
		.kernel = stack_of(self, party, true),
		.object = saved_read_object(self->saved, party),
		.pid = number_in(party, "pid"),
		.tid = number_in(party, "tid"),
		.waiting_ns = number_in(party, "waiting_ns"),
		.kind = wait_kind_named(text_in(party, "wait_kind")),
		.doing = VALUE_NAMED(text_in(party, "doing"), doing_name, DOING_UNKNOWN + 1),
		.among_others = number_in(party, "among_others"),
	};
}

static void set_chain(struct rebuilder *self, struct finding *finding, int64_t site)
{
	json_auto_t *detail = detail_of(self, site);
	const json_t *hops = json_object_get(detail, "hops"),
		     *root = json_object_get(detail, "cause");
	const json_t *by = json_object_get(root, "by");

	finding->sleeper = party_of(self, detail);
	finding->hop_count = MIN(json_array_size(hops), MAX_CAUSE_HOPS);
	for (size_t i = 0; i < finding->hop_count; i++)
		finding->hops[i] = party_of(self, json_array_get(hops, i));
	finding->has_gap = number_in(detail, "has_gap") && finding->hop_count;
	finding->hung = number_in(detail, "hung");
	finding->kind = VALUE_NAMED(text_in(root, "kind"), cause_kind_name, CAUSE_KINDS);
	finding->name = text_of(self, root, "name") ?: CAUSE_UNKNOWN;
	finding->file = text_of(self, root, "file");
	if (by)
		vec_push(&finding->rivals,
			 (struct rival){ rebuild_text(self, text_in(by, "comm")),
					 text_of(self, by, "cgroup"), number_in(by, "pid"),
					 finding->times.ns });
}

void rebuild_cause(struct rebuilder *self, struct causes *causes, const struct fact *fact,
		   bool summed)
{
	const struct stored_thread *thread =
		dictionary_thread_at(self->dictionary, fact->key.thread);
	const struct stored_site *site = dictionary_site_at(self->dictionary, fact->key.site);
	const struct amounts amounts = summed ? summed_amounts(&fact->amounts) : fact->amounts;
	/* A wait from before a reboot has no time on the report's clock. */
	int64_t since_ns = amounts.since_ns ? (int64_t)amounts.since_ns - self->unix_offset_ns : 0;
	struct finding finding = {
		.sleeper.kind = site->wait_kind,
		.name = CAUSE_SMALLER,
		.idle = site->idle,
		.times = { amounts.ns, amounts.count, amounts.max_ns, amounts.ongoing_ns,
			   MAX(since_ns, 0) },
		.behind = (double)amounts.behind / ONE_BEHIND,
		.cgroup = rebuild_text(self, thread->cgroup),
		.threads = MAX(amounts.waiters, 1),
	};

	if (!summed && !site->summed)
		set_chain(self, &finding, fact->key.site);
	finding.sleeper.comm = name_of_thread(self, thread);
	finding.sleeper.pid = thread->pid;
	causes_add(causes, &finding);
	vec_free(&finding.rivals);
}

void rebuild_deadlock(struct rebuilder *self, struct causes *causes, const json_t *members)
{
	size_t count = json_array_size(members);
	autofree struct finding_party *parties = xcalloc(count + 1, sizeof(*parties));

	for (size_t i = 0; i < count; i++) {
		parties[i] = party_of(self, json_array_get(members, i));
		if (!parties[i].object)
			return;
	}
	if (count)
		causes_add_deadlock(causes, parties, count);
}

const struct loss_kind *rebuild_loss(struct rebuilder *self, int64_t site)
{
	json_auto_t *detail = detail_of(self, site);
	struct loss_kind kind = { "", rebuild_text(self, text_in(detail, "advice")) };

	db_each_row(row, self->dictionary->db, "SELECT name FROM sites WHERE id = ?",
		    DB_NUMBER(site))
		kind.name = rebuild_text(self, db_text(row, 0) ?: "");
	return intern_bytes(self->saved->pool, &kind, sizeof(kind));
}
