#include "collect/wait_rows.h"

#include "base/cleanup.h"
#include "base/util.h"

static const struct loss_kind cut_short[WALK_ENDS] = {
	[WALK_TOO_DEEP] = { "stack_too_deep",
			    "stacks of more than 1024 frames lost their root; they end in "
			    "[truncated]" },
	[WALK_UNREADABLE] = { "stack_unreadable",
			      "part of a stack was swapped out, unmapped or beyond its copy; those "
			      "stacks end in [truncated]" },
	[WALK_ASTRAY] = { "stack_no_unwind_info",
			  "stacks led into code with neither .eh_frame nor frame pointers, and end "
			  "in [truncated]; build that code with one of them" },
	[WALK_32_BIT] = { "stack_32_bit", "32-bit programs are not unwound; use a 64-bit build" },
	[WALK_NO_TABLE] = { "stack_copy_dropped",
			    "stacks came faster than the loader could finish them, and end in "
			    "[truncated]; give it a free CPU, and leave --unwind at auto" },
};

struct raw_row {
	struct {
		struct sleeper sleeper;
		struct waker waker;
	} who;
	struct wait_sums sums;
	UT_hash_handle hh;
};

struct known_cgroup {
	uint64_t id;
	const char *path;
	UT_hash_handle hh;
};

void wait_sums_add(struct wait_sums *to, const struct wait_sums *sums)
{
	to->count += sums->count;
	to->blocked_ns += sums->blocked_ns;
	to->runq_ns += sums->runq_ns;
	to->max_ns = MAX(to->max_ns, sums->max_ns);
}

void wait_rows_add(struct wait_rows *rows, const struct wait_total *total)
{
	struct raw_row wanted = { .who = { total->sleeper, total->waker } };
	struct raw_row *row = hash_find(rows->table, &wanted.who);

	if (!row) {
		row = xmemdup(&wanted, sizeof(wanted));
		hash_add(rows->table, who, row);
	}
	wait_sums_add(&row->sums, &total->sums);
}

void wait_rows_add_cgroup(struct wait_rows *rows, const struct cgroup_record *record)
{
	autofree char *path = path_unreverse(&record->path, record->path.size);
	uint64_t id = record->id;
	struct known_cgroup *cgroup = hash_find(rows->cgroups, &id);

	if (!cgroup) {
		cgroup = xnew(struct known_cgroup);
		cgroup->id = id;
		hash_add(rows->cgroups, id, cgroup);
	}
	cgroup->path = intern(&rows->store->pool, path);
}

static char state_letter(uint32_t state)
{
	/* The kernel's TASK_* bits. TASK_IDLE has the D bit too. */
	static const struct {
		uint32_t bit;
		char letter;
	} states[] = { { 0x400, 'I' }, { 0x1, 'S' },  { 0x2, 'D' },   { 0x4, 'T' },
		       { 0x8, 't' },   { 0x40, 'P' }, { 0x8000, 'D' } };

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (state & states[i].bit)
			return states[i].letter;
	return 'R';
}

static struct party nobody(struct stack_store *store, const char *name)
{
	const struct stack *none = store_named(store, STACK_NONE);

	return (struct party){ intern(&store->pool, name), none, none, 0, 0 };
}

/* Sets its kind, and returns its name, for a waker that is not a thread. */
static const char *name_source(const struct waker *waker, const char *hardirq, uint32_t *kind)
{
	static const char *const softirqs[] = { "HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU" };

	switch (waker->source) {
	case WAKE_TIMER:
		*kind = WAKER_TIMER;
		return "timer";
	case WAKE_PREEMPTED:
		*kind = WAKER_PREEMPTED;
		return "preempted";
	case WAKE_NOT_YET:
	case WAKE_UNKNOWN:
		*kind = WAKER_NONE;
		return waker->source == WAKE_NOT_YET ? "still blocked" : "unknown";
	default:
		break;
	}
	if (waker->source == WAKE_SOFTIRQ && !hardirq) {
		*kind = WAKER_SOFTIRQ;
		return waker->softirq < ARRAY_SIZE(softirqs) ? softirqs[waker->softirq] : "unknown";
	}
	/* Without an entry in the stack, an idle CPU was polling for the work of an IPI. */
	*kind = WAKER_IRQ;
	return waker->source == WAKE_IRQ && waker->name[0] ? waker->name : hardirq ?: "IPI";
}

/* The stack has the last word on interrupts: the tracepoints do not cover them all. */
static void name_waker(struct wait_rows *rows, const struct waker *waker, struct wait_identity *who)
{
	struct stack_store *store = rows->store;
	struct interrupt_view interrupt = store_interrupt(store, waker->kernel_stack);

	if (waker->source == WAKE_TASK && !interrupt.hardirq) {
		who->waker_kind = WAKER_TASK;
		who->waker = (struct party){ intern_field(&store->pool, waker->name, COMM_SIZE),
					     store_named(store, waker->user_stack),
					     store_named(store, waker->kernel_stack), waker->pid,
					     waker->tid };
	} else {
		who->waker = nobody(store, name_source(waker, interrupt.hardirq, &who->waker_kind));
		who->waker.kernel = interrupt.stack;
	}
	if (!rows->kernel_stacks)
		who->waker.kernel = store_named(store, STACK_NONE);
}

static void name_sleeper(struct wait_rows *rows, const struct sleeper *sleeper,
			 struct wait_identity *who)
{
	struct stack_store *store = rows->store;
	uint64_t cgroup_id = sleeper->cgroup;
	const struct known_cgroup *cgroup = hash_find(rows->cgroups, &cgroup_id);

	who->sleeper = (struct party){
		intern_field(&store->pool, sleeper->comm, COMM_SIZE),
		store_named(store, sleeper->user_stack),
		store_named(store, rows->kernel_stacks ? sleeper->kernel_stack : STACK_NONE),
		sleeper->pid,
		sleeper->tid,
	};
	who->cgroup = cgroup ? cgroup->path : NULL;
	who->state[0] = state_letter(sleeper->state);
}

static void add_to_profile(struct profile *profile, const struct wait_identity *who,
			   const struct wait_sums *sums)
{
	profile_add(profile, who,
		    &(struct wait_times){ .count = sums->count,
					  .blocked_ns = sums->blocked_ns,
					  .runq_ns = sums->runq_ns,
					  .max_ns = sums->max_ns });
}

static void count_if_cut_short(struct wait_rows *rows, uint64_t stack, uint64_t count,
			       struct report *report)
{
	enum walk_end end = store_end(rows->store, stack);

	if (end < WALK_ENDS && cut_short[end].name)
		report_add_loss(report, &cut_short[end], count);
}

static void move_overflow(struct wait_rows *rows, struct profile *profile)
{
	struct wait_identity who = {
		.sleeper = nobody(rows->store, "[overflow]"),
		.waker = nobody(rows->store, "unknown"),
	};

	who.sleeper.user = store_named(rows->store, STACK_LOST);
	if (rows->overflow.count)
		add_to_profile(profile, &who, &rows->overflow);
	rows->overflow = (struct wait_sums){};
}

void wait_rows_move(struct wait_rows *rows, struct profile *profile, struct report *report)
{
	for (const struct raw_row *row = rows->table; row; row = row->hh.next) {
		struct wait_identity who = {};

		name_sleeper(rows, &row->who.sleeper, &who);
		name_waker(rows, &row->who.waker, &who);
		add_to_profile(profile, &who, &row->sums);
		count_if_cut_short(rows, row->who.sleeper.user_stack, row->sums.count, report);
		if (who.waker_kind == WAKER_TASK)
			count_if_cut_short(rows, row->who.waker.user_stack, row->sums.count,
					   report);
	}
	hash_free(rows->table, free);
	move_overflow(rows, profile);
}

void wait_rows_free(struct wait_rows *rows)
{
	hash_free(rows->table, free);
	hash_free(rows->cgroups, free);
}
