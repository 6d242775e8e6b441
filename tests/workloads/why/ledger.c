#include "ledger.h"

#include <inttypes.h>

#include "../offwake/claim.h"

/* A turn is a handover, a sleep and its excess, the run queue after that, and computing. */
#define ENTRIES_IN_TURN 5
#define USUAL_DELAY_NS MS

struct entry {
	int64_t end_ns;
	int64_t sum_ns[ACTIVITIES]; /* from the first entry up to `end_ns` */
};

static struct entry *entries;
static long entry_count, entry_room, waits;
static int64_t caused_ns[ACTIVITIES];
static __thread int64_t queued_before_ns;

/* Tries again if the thread lost its CPU between the two readings. */
struct moment this_moment(void)
{
	struct moment moment;

	do {
		moment.queued_ns = schedstat_runq_ns(gettid());
		moment.ns = now_ns();
	} while (schedstat_runq_ns(gettid()) != moment.queued_ns);
	return moment;
}

void ledger_open(long turns)
{
	entry_room = 1 + turns * ENTRIES_IN_TURN;
	entries = calloc(entry_room, sizeof(*entries));
	MUST(entries);
	entries[entry_count++].end_ns = now_ns();
}

static void append(int64_t end_ns, enum activity activity, int64_t queued_ns)
{
	struct entry *entry = &entries[entry_count++];

	MUST(entry_count <= entry_room);
	*entry = entry[-1];
	entry->sum_ns[activity] += end_ns - entry->end_ns - queued_ns;
	entry->sum_ns[QUEUED] += queued_ns;
	entry->end_ns = end_ns;
}

void ledger_take_over(void)
{
	struct moment now = this_moment();

	append(now.ns, QUEUED, 0);
	queued_before_ns = now.queued_ns;
}

/* A thread that computes may queue at any time. */
void ledger_computed(void)
{
	struct moment now = this_moment();

	append(now.ns, COMPUTING, now.queued_ns - queued_before_ns);
	queued_before_ns = now.queued_ns;
}

/* A sleeper queues after its sleep. */
void ledger_slept(int64_t asked_ns)
{
	struct moment now = this_moment();
	int64_t woken_ns = now.ns - (now.queued_ns - queued_before_ns);
	int64_t due_ns = entries[entry_count - 1].end_ns + asked_ns + USUAL_DELAY_NS;

	append(woken_ns < due_ns ? woken_ns : due_ns, SLEEPING, 0);
	append(woken_ns, UNSURE, 0);
	append(now.ns, QUEUED, 0);
	queued_before_ns = now.queued_ns;
}

void ledger_end_wait(int64_t since_ns)
{
	const struct entry *last = &entries[entry_count - 1], *first = last;
	double part;

	if (since_ns >= last->end_ns)
		return;
	while (first > entries + 1 && first[-1].end_ns > since_ns)
		first--;
	part = (double)(first->end_ns - since_ns) / (double)(first->end_ns - first[-1].end_ns);
	for (int i = 0; i < ACTIVITIES; i++)
		caused_ns[i] += last->sum_ns[i] - first->sum_ns[i] +
				(int64_t)(part * (double)(first->sum_ns[i] - first[-1].sum_ns[i]));
	waits++;
}

void ledger_tell(void)
{
	printf("{\"waits\":%ld,\"waited_ns\":%" PRId64 ",\"sleeping_ns\":%" PRId64
	       ",\"computing_ns\":%" PRId64 ",\"queued_ns\":%" PRId64 ",\"unsure_ns\":%" PRId64
	       "}\n",
	       waits,
	       caused_ns[SLEEPING] + caused_ns[COMPUTING] + caused_ns[QUEUED] + caused_ns[UNSURE],
	       caused_ns[SLEEPING], caused_ns[COMPUTING], caused_ns[QUEUED], caused_ns[UNSURE]);
}
