#include "model/causes.h"

#include "base/util.h"
#include "model/site.h"

/* So many threads must wait in one place at a time, on average, to pass for a pool. */
#define POOL_WAITERS 1.5
#define THROUGHOUT 0.9
/* Of each list, so many rows are told apart by their callers. */
#define TOLD_APART 100

/* All that threads of one name waited in one place, or, with only the name set, anywhere. */
struct place_tally {
	struct standpoint place;
	uint64_t ns;
	uint64_t woken_by_others_ns;
	uint64_t held_up_ns; /* traced to something that no idle thread waits for */
	uint64_t traced_ns, timed_out_ns; /* to a thread, and straight to a timer */
	bool has_holder, accepts;
	struct seen_thread *threads;
	uint64_t longest_thread_ns;
	size_t thread_count;
	UT_hash_handle hh;
};

struct seen_thread {
	uint32_t tid;
	uint64_t ns;
	UT_hash_handle hh;
};

static struct place_tally *tally_of(struct causes *causes, const struct standpoint *place)
{
	struct place_tally *tally = hash_find(causes->places, place);

	if (!tally) {
		tally = xnew(struct place_tally);
		tally->place = *place;
		hash_add(causes->places, place, tally);
	}
	return tally;
}

static struct place_tally *tally_of_name(struct causes *causes, const char *comm)
{
	return tally_of(causes, &(struct standpoint){ .comm = comm });
}

static void note_thread(struct place_tally *tally, uint32_t tid, uint64_t ns)
{
	struct seen_thread *thread = hash_find(tally->threads, &tid);

	if (!thread) {
		thread = xnew(struct seen_thread);
		thread->tid = tid;
		hash_add(tally->threads, tid, thread);
	}
	thread->ns += ns;
	tally->longest_thread_ns = MAX(tally->longest_thread_ns, thread->ns);
}

/* A new thread bears its creator's name for a moment, and is not counted for that. */
static size_t count_threads(struct place_tally *tally)
{
	if (tally->thread_count)
		return tally->thread_count;
	for (const struct seen_thread *thread = tally->threads; thread; thread = thread->hh.next)
		tally->thread_count += thread->ns >= tally->longest_thread_ns / 10;
	return tally->thread_count;
}

/* Call sites in one function are one place here. */
static struct standpoint stand_at(struct causes *causes, const struct party *party,
				  const struct stack *user)
{
	const char *place = own_function(user);

	return (struct standpoint){
		.comm = intern(&causes->pool, party->name),
		.user = stack_copy(&causes->pool, user, DETAIL_FUNCTION),
		.place = place ? intern(&causes->pool, place) : NULL,
	};
}

static struct standpoint wait_at(struct causes *causes, const struct party *party,
				 const struct stack *user, enum wait_kind kind)
{
	struct standpoint point = stand_at(causes, party, user);

	point.kind = kind;
	point.waited = true;
	return point;
}

/* A row on its way down its chain. */
struct descent {
	struct causes *causes;
	const struct wait_identity *who;
	struct standpoint sleeper, hops[MAX_CAUSE_HOPS];
	const struct stack *sleeper_user, *hop_users[MAX_CAUSE_HOPS];
	uint32_t hop_pids[MAX_CAUSE_HOPS];
	size_t hop_count;
	const struct stack *last_kernel;
	uint64_t left_ns;
	bool held_up;
};

static void charge(struct descent *down, uint32_t kind, const char *name, uint64_t ns)
{
	struct causes *causes = down->causes;
	struct place_tally *tally;
	struct cause_key key;
	struct cause *cause;

	ns = MIN(ns, down->left_ns);
	if (!ns)
		return;
	down->left_ns -= ns;
	key = (struct cause_key){ down->sleeper,
				  intern_bytes(&causes->pool, down->hops,
					       down->hop_count * sizeof(*down->hops)),
				  intern(&causes->pool, name), down->hop_count, kind };
	cause = hash_find(causes->table, &key);
	if (!cause) {
		cause = xnew(struct cause);
		cause->key = key;
		hash_add(causes->table, key, cause);
	}
	cause->ns += ns;
	if (ns > cause->largest_ns) {
		cause->largest_ns = ns;
		cause->sleeper = down->who->sleeper;
		cause->sleeper_user = down->sleeper_user;
		memcpy(cause->hop_users, down->hop_users, sizeof(cause->hop_users));
		memcpy(cause->hop_pids, down->hop_pids, sizeof(cause->hop_pids));
		cause->cgroup = down->who->cgroup;
		cause->last_kernel = down->last_kernel;
	}
	tally = tally_of(causes, &down->sleeper);
	tally->ns += ns;
	tally->woken_by_others_ns +=
		down->hop_count || (kind != WAKER_NONE && kind != WAKER_TIMER) ? ns : 0;
	tally->held_up_ns += down->held_up || streq(name, CAUSE_CPU_LIMIT) ? ns : 0;
	tally->traced_ns += down->hop_count ? ns : 0;
	tally->timed_out_ns += !down->hop_count && kind == WAKER_TIMER ? ns : 0;
	tally->has_holder |= down->hop_count;
	tally->accepts = is_accepting(down->who->sleeper.kernel);
	note_thread(tally, down->who->sleeper.tid, ns);
	tally_of_name(causes, down->sleeper.comm)->ns += ns;
}

/* Where a thread happened to be preempted says nothing of why, so its stack is left out. */
static void charge_run_queue(struct causes *causes, const struct wait_identity *who, uint64_t ns)
{
	static const struct stack nowhere = {};
	struct descent down = { .causes = causes, .who = who, .left_ns = ns };

	down.sleeper_user = &nowhere;
	down.sleeper = wait_at(causes, &who->sleeper, &nowhere, queue_kind_of(who));
	charge(&down, WAKER_PREEMPTED, who->throttled ? CAUSE_CPU_LIMIT : CAUSE_CPU_QUEUE, ns);
}

static void charge_waker(struct descent *down, const struct chain_step *step)
{
	static const struct stack nowhere = {};
	struct standpoint *hop = &down->hops[down->hop_count];
	const struct stack **shown = &down->hop_users[down->hop_count];

	down->hop_pids[down->hop_count++] = step->waker.pid;
	down->last_kernel = NULL;
	*shown = &nowhere;
	*hop = wait_at(down->causes, &step->waker, *shown, WAIT_CPU_QUEUE);
	charge(down, WAKER_PREEMPTED, CAUSE_CPU_QUEUE, step->queued_ns);
	hop->kind = WAIT_CPU_LIMIT;
	charge(down, WAKER_PREEMPTED, CAUSE_CPU_LIMIT, step->throttled_ns);
	*shown = step->waker.user;
	*hop = stand_at(down->causes, &step->waker, *shown);
	down->last_kernel = step->waker.kernel;
	charge(down, WAKER_NONE, CAUSE_ELSEWHERE, step->elsewhere_ns);
	charge(down, CAUSE_CPU, hop->place ?: hop->comm,
	       step->wait_user ? step->running_ns : down->left_ns);
	if (!step->wait_user)
		return;
	*shown = step->wait_user;
	*hop = wait_at(down->causes, &step->waker, *shown,
		       wait_kind_at(step->wait_user, step->wait_kernel));
	down->last_kernel = step->wait_kernel;
	down->held_up |= holds_up(hop->kind);
}

void causes_add(struct causes *causes, const struct wait_identity *who,
		const struct wait_times *times, const struct chain_step *steps, size_t count)
{
	struct descent down = { .causes = causes, .who = who, .left_ns = times->blocked_ns };

	charge_run_queue(causes, who, times->runq_ns);
	down.sleeper_user = who->sleeper.user;
	down.sleeper = wait_at(causes, &who->sleeper, who->sleeper.user, wait_kind_of(who));
	for (size_t i = 0; i < MIN(count, MAX_CAUSE_HOPS); i++) {
		if (steps[i].kind == WAKER_TASK)
			charge_waker(&down, &steps[i]);
		else
			charge(&down, steps[i].kind, steps[i].waker.name, down.left_ns);
	}
	charge(&down, WAKER_NONE, CAUSE_ELSEWHERE, down.left_ns);
}

static bool could_be_for_work(const struct place_tally *tally)
{
	switch (tally->place.kind) {
	case WAIT_CONDITION:
	case WAIT_POLL:
	case WAIT_PIPE:
	case WAIT_SIGNAL:
	case WAIT_TERMINAL:
		return true;
	default:
		return tally->accepts;
	}
}

/*
 * No stack says whether a thread waits for work or for an answer. Taken for the first: joining a
 * thread, whose own waits are ranked; many threads in one place, unless what they wait for is held
 * up; and a place to which next to nothing came.
 */
static bool is_idle(const struct place_tally *tally, uint64_t duration_ns)
{
	double waiters = (double)tally->ns / (double)MAX(duration_ns, 1);

	if (tally->place.kind == WAIT_IDLE || is_joining(tally->place.user))
		return true;
	if (tally->held_up_ns > tally->ns / 2)
		return false;
	if (tally->place.kind == WAIT_SLEEP)
		return waiters >= POOL_WAITERS;
	return could_be_for_work(tally) &&
	       (waiters >= POOL_WAITERS ||
		(double)tally->woken_by_others_ns < (double)tally->ns * (1 - THROUGHOUT));
}

/*
 * Who waits for a lock may wake on a timeout and wait again, as PostgreSQL does to look for
 * deadlocks. That time goes to the holders that were seen there, in proportion.
 */
static void blame_holders_for_timeouts(struct causes *causes)
{
	for (struct cause *cause = causes->table; cause; cause = cause->hh.next) {
		struct place_tally *tally = tally_of(causes, &cause->key.sleeper);
		uint64_t share;

		if (tally->place.kind != WAIT_LOCK)
			continue;
		if (!cause->key.hop_count) {
			if (cause->key.kind == WAKER_TIMER && tally->has_holder)
				cause->ns = 0;
			continue;
		}
		share = (unsigned __int128)tally->timed_out_ns * cause->ns / tally->traced_ns;
		tally->timed_out_ns -= share;
		tally->traced_ns -= cause->ns;
		cause->ns += share;
	}
}

static int largest_first(const void *left, const void *right)
{
	const struct cause *a = *(const struct cause *const *)left;
	const struct cause *b = *(const struct cause *const *)right;

	return compare(b->ns, a->ns) ?: compare(a->sleeper.tid, b->sleeper.tid);
}

static size_t frames_in_common(const struct standpoint *a, const struct standpoint *b)
{
	size_t count = 0;

	if (a->comm != b->comm || a->place != b->place || a->user == b->user)
		return 0;
	while (count < MIN(a->user->depth, b->user->depth) &&
	       a->user->frames[count] == b->user->frames[count])
		count++;
	return count;
}

/* Some programs do all their waiting in one function. */
static const char *telling_caller(const struct causes *causes, const struct cause *cause)
{
	const cause_list *lists[] = { &causes->ranked, &causes->idle };
	const struct standpoint *own = &cause->key.sleeper;
	bool outside = false;
	size_t common = 0;

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++)
		for (size_t i = 0; i < MIN(lists[list]->len, TOLD_APART); i++)
			if (lists[list]->at[i]->ns >= cause->ns / 10)
				common = MAX(
					common,
					frames_in_common(own, &lists[list]->at[i]->key.sleeper));
	for (size_t i = 0; i < own->user->depth; i++) {
		const struct stack_frame *frame = own->user->frames[i];

		if (outside && i >= common && frame_is_function(frame))
			return frame->name;
		outside |= frame->name == own->place && i < common;
	}
	return NULL;
}

static void tell_apart(const struct causes *causes, cause_list *list)
{
	for (size_t i = 0; i < MIN(list->len, TOLD_APART); i++)
		list->at[i]->caller = telling_caller(causes, list->at[i]);
}

void causes_rank(struct causes *causes, uint64_t duration_ns, size_t top)
{
	causes->top = top;
	blame_holders_for_timeouts(causes);
	for (struct cause *cause = causes->table; cause; cause = cause->hh.next) {
		struct place_tally *tally = tally_of(causes, &cause->key.sleeper);
		cause_list *list = is_idle(tally, duration_ns) ? &causes->idle : &causes->ranked;

		cause->share =
			(double)cause->ns / (double)tally_of_name(causes, tally->place.comm)->ns;
		cause->threads = count_threads(tally);
		if (cause->ns)
			vec_push(list, cause);
	}
	vec_sort(&causes->ranked, largest_first);
	vec_sort(&causes->idle, largest_first);
	tell_apart(causes, &causes->ranked);
	tell_apart(causes, &causes->idle);
}

static void tally_free(struct place_tally *tally)
{
	hash_free(tally->threads, free);
	free(tally);
}

void causes_clear(struct causes *causes)
{
	hash_free(causes->table, free);
	hash_free(causes->places, tally_free);
	pool_free(&causes->pool);
	vec_free(&causes->ranked);
	vec_free(&causes->idle);
}

const char *cause_kind_name(uint32_t kind)
{
	return kind == CAUSE_CPU ? "cpu" : waker_kind_name(kind);
}
