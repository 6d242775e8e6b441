#include "waits/chains.h"

#include "base/util.h"

#define REMEMBERED 16
#define EXITS_PER_SWEEP 1024

/* A run of waits in one place, with no user thread woken in between, as in an fsync. */
struct past_wait {
	uint64_t from, to, blocked_ns;
	uint64_t place;
	uint64_t longest_from, longest_to;
	struct waker waker; /* of the longest */
};

struct chain_thread {
	uint32_t tid;
	bool ended, kept;
	size_t count;
	UT_hash_handle hh;
	struct past_wait waits[REMEMBERED];
};

struct chains chains_new(struct copies *copies, struct reach reach, size_t most)
{
	return (struct chains){ .copies = copies, .reach = reach, .most = most };
}

void chains_free(struct chains *chains)
{
	hash_free(chains->threads, free);
	wait_rows_clear(&chains->found);
}

/* The blocked time that it has in the given stretch. */
static uint64_t overlap(const struct past_wait *wait, uint64_t from, uint64_t to)
{
	from = MAX(from, wait->from);
	to = MIN(to, wait->to);
	return from < to ? portion(wait->blocked_ns, to - from, wait->to - wait->from) : 0;
}

/* The wait that covers most of the stretch; `ns` gets what all of them cover. */
static const struct past_wait *main_wait(const struct chain_thread *thread, uint64_t from,
					 uint64_t to, uint64_t *ns)
{
	const struct past_wait *main = NULL;
	uint64_t most = 0;

	*ns = 0;
	for (size_t i = 0; thread && i < MIN(thread->count, REMEMBERED); i++) {
		uint64_t part = overlap(&thread->waits[i], from, to);

		*ns += part;
		if (part > most) {
			most = part;
			main = &thread->waits[i];
		}
	}
	return main;
}

static void follow(struct chains *chains, const struct wait_total *wait, uint64_t from, uint64_t to)
{
	const struct waker *waker = &wait->waker;
	struct waker links[MAX_CHAIN];
	double share = 1;
	size_t count = 0;

	while (waker->source == WAKE_TASK && from < to) {
		uint64_t ns;
		const struct past_wait *next =
			main_wait(hash_find(chains->threads, &waker->tid), from, to, &ns);

		reach_blame(&chains->reach, waker->pid);
		share *= (double)ns / (double)(to - from);
		/* The last hop may still name an interrupt, but no further thread. */
		if (!next || share < 0.5 ||
		    (next->waker.source == WAKE_TASK &&
		     (count + 1 >= chains->most || next->waker.tid == wait->sleeper.tid)))
			break;
		links[count++] = next->waker;
		waker = &next->waker;
		from = MAX(from, next->longest_from);
		to = MIN(to, next->longest_to);
	}
	if (count)
		wait_rows_add(&chains->found, wait, links, count);
}

static void remember(struct chain_thread *thread, const struct wait_total *total, uint64_t from,
		     uint64_t to, bool delivered)
{
	struct past_wait *latest = &thread->waits[(thread->count - 1) % REMEMBERED];
	struct past_wait wait = {
		from, to, to - from,   total->sleeper.user_stack ?: total->sleeper.kernel_stack,
		from, to, total->waker
	};

	if (!thread->count || delivered || !wait.place || wait.place != latest->place) {
		thread->waits[thread->count++ % REMEMBERED] = wait;
		return;
	}
	wait.from = latest->from;
	wait.blocked_ns += latest->blocked_ns;
	if (to - from < latest->longest_to - latest->longest_from) {
		wait.longest_from = latest->longest_from;
		wait.longest_to = latest->longest_to;
		wait.waker = latest->waker;
	}
	*latest = wait;
}

/* One that has ended outlasts a sweep, as whom it woke may not have run yet. */
static void end_thread(struct chains *chains, struct chain_thread *ended)
{
	struct chain_thread *thread;

	if (ended)
		ended->ended = ended->kept = true;
	if (++chains->exits % EXITS_PER_SWEEP)
		return;
	for (thread = chains->threads; thread; thread = thread->hh.next)
		thread->kept |= !thread->ended;
	hash_sweep(chains->threads, kept, free);
}

void chains_receive(void *context, const struct journal_entry *entry)
{
	struct chains *chains = context;
	struct chain_thread *thread = hash_find(chains->threads, &entry->sleeper.tid);
	uint64_t from = MAX(entry->began, chains->start);
	uint64_t to = MAX(MIN(entry->runnable ?: entry->ran, entry->ran), from);
	struct wait_total total = { .sleeper = entry->sleeper, .waker = entry->waker };

	if (entry->kind == ENTRY_EXIT)
		return end_thread(chains, thread);
	if (entry->kind != ENTRY_WAIT || from == to)
		return;
	if (!thread) {
		thread = xnew(struct chain_thread);
		thread->tid = entry->sleeper.tid;
		hash_add(chains->threads, tid, thread);
	}
	thread->ended = false;
	total.sleeper.user_stack = copies_stack(chains->copies, total.sleeper.user_stack);
	total.waker.user_stack = copies_stack(chains->copies, total.waker.user_stack);
	total.sums = (struct wait_sums){ 1, to - from, MAX(entry->ran, to) - to,
					 MAX(entry->ran, to) - from };
	if (entry->flags & ENTRY_COUNTED)
		follow(chains, &total, from, to);
	remember(thread, &total, from, to, entry->flags & ENTRY_DELIVERED);
}

void chains_keep(const struct chains *chains, struct stack_store *store)
{
	for (const struct chain_thread *thread = chains->threads; thread;
	     thread = thread->hh.next) {
		for (size_t i = 0; i < MIN(thread->count, REMEMBERED); i++) {
			store_keep(store, thread->waits[i].waker.user_stack);
			store_keep(store, thread->waits[i].waker.kernel_stack);
		}
	}
}
