#include "waits/names.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/path.h"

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
	[WALK_GAPS] = { "stack_frames_skipped",
			"stacks led through code that has no unwind rules and may keep no frame "
			"pointer, and say [frames may be missing] there; have it keep one, as "
			"java -XX:+PreserveFramePointer does" },
};

struct known_cgroup {
	uint64_t id;
	char *path;
	bool used;
	UT_hash_handle hh;
};

static void cgroup_free(struct known_cgroup *cgroup)
{
	free(cgroup->path);
	free(cgroup);
}

static struct known_cgroup *find_cgroup(struct wait_namer *namer, uint64_t id)
{
	return hash_find(namer->cgroups, &id);
}

void wait_namer_add_cgroup(struct wait_namer *namer, const struct cgroup_record *record)
{
	struct known_cgroup *cgroup = find_cgroup(namer, record->id);

	if (!cgroup) {
		cgroup = xnew(struct known_cgroup);
		cgroup->id = record->id;
		hash_add(namer->cgroups, id, cgroup);
	}
	free(cgroup->path);
	cgroup->path = path_text(&record->path, record->path.size);
	cgroup->used = true;
}

void wait_namer_keep(struct wait_namer *namer, const struct wait_rows *rows)
{
	struct known_cgroup *cgroup;

	for (const struct raw_row *row = rows->table; row; row = row->hh.next) {
		store_keep(namer->store, row->who.sleeper.user_stack);
		store_keep(namer->store, row->who.sleeper.kernel_stack);
		store_keep(namer->store, row->who.waker.user_stack);
		store_keep(namer->store, row->who.waker.kernel_stack);
		cgroup = find_cgroup(namer, row->who.sleeper.cgroup);
		if (cgroup)
			cgroup->used = true;
	}
	hash_sweep(namer->cgroups, used, cgroup_free);
}

void wait_namer_free(struct wait_namer *namer)
{
	hash_free(namer->cgroups, cgroup_free);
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
	case WAKE_SKIPPED:
		*kind = WAKER_NONE;
		return "not sampled";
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
static struct hop name_waker(struct wait_namer *namer, const struct waker *waker)
{
	struct stack_store *store = namer->store;
	struct interrupt_view interrupt = store_interrupt(store, waker->kernel_stack);
	uint32_t kind = WAKER_TASK;
	struct party party;

	if (waker->source == WAKE_TASK && !interrupt.hardirq) {
		party = (struct party){ intern_field(&store->pool, waker->name, COMM_SIZE),
					store_named(store, waker->user_stack),
					store_named(store, waker->kernel_stack), waker->pid,
					waker->tid };
	} else {
		party = nobody(store, name_source(waker, interrupt.hardirq, &kind));
		party.kernel = interrupt.stack;
	}
	if (!namer->kernel_stacks)
		party.kernel = store_named(store, STACK_NONE);
	return (struct hop){ .waker = party, .waker_kind = kind };
}

struct wait_identity name_wait(struct wait_namer *namer, const struct sleeper *sleeper,
			       const struct waker *waker)
{
	const struct known_cgroup *cgroup = find_cgroup(namer, sleeper->cgroup);
	struct hop first = name_waker(namer, waker);
	struct stack_store *store = namer->store;

	return (struct wait_identity){
		.sleeper = {
			intern_field(&store->pool, sleeper->comm, COMM_SIZE),
			store_named(store, sleeper->kind == ROW_ON_CPU ? STACK_SKIPPED : sleeper->user_stack),
			store_named(store, namer->kernel_stacks ? sleeper->kernel_stack : STACK_NONE),
			sleeper->pid,
			sleeper->tid,
		},
		.waker = first.waker,
		.waker_kind = first.waker_kind,
		.cgroup = cgroup ? intern(&store->pool, cgroup->path) : NULL,
		.state = { state_letter(sleeper->state) },
		.throttled = sleeper->throttled,
	};
}

/*
 * Returns how many steps there are. A "thread" that its stack unmasks as an interrupt ends the
 * chain. A wait that a report has cut has parts for more than its time, and they are scaled down.
 */
static size_t name_chain(struct wait_namer *namer, const struct raw_row *row,
			 struct chain_step *steps)
{
	uint64_t parts_ns = 0;
	double scale;

	for (size_t hop = 0; hop <= row->who.link_count; hop++)
		for (int part = 0; part < HOP_PARTS; part++)
			parts_ns += row->parts_ns[hop][part];
	scale = parts_ns > row->sums.blocked_ns ? (double)row->sums.blocked_ns / (double)parts_ns :
						  1;
	for (size_t i = 0;; i++) {
		struct hop hop =
			name_waker(namer, i ? &row->who.links[i - 1].waker : &row->who.waker);
		const uint64_t *parts = row->parts_ns[i];

		steps[i] = (struct chain_step){ .waker = hop.waker, .kind = hop.waker_kind };
		if (hop.waker_kind != WAKER_TASK)
			return i + 1;
		steps[i].running_ns = (uint64_t)((double)parts[PART_RUNNING] * scale);
		steps[i].queued_ns = (uint64_t)((double)parts[PART_QUEUED] * scale);
		steps[i].throttled_ns = (uint64_t)((double)parts[PART_THROTTLED] * scale);
		steps[i].elsewhere_ns = (uint64_t)((double)parts[PART_ELSEWHERE] * scale);
		if (i == row->who.link_count)
			return i + 1;
		steps[i].wait_user = store_named(namer->store, row->who.links[i].user_stack);
		steps[i].wait_kernel = store_named(namer->store, row->who.links[i].kernel_stack);
	}
}

/* The wakers past the first, as far as their waits cover half of the blocked time. */
static const struct hop *further_wakers(struct pool *pool, const struct chain_step *steps,
					size_t count, uint64_t blocked_ns)
{
	const struct hop *next = NULL;
	uint64_t spent_ns = 0;
	size_t last = 0;

	while (last + 1 < count && (spent_ns += step_own_ns(&steps[last])) < blocked_ns / 2)
		last++;
	for (; last; last--)
		next = intern_bytes(pool,
				    &(struct hop){ steps[last].waker, next, steps[last].kind },
				    sizeof(*next));
	return next;
}

static void count_if_cut_short(struct wait_namer *namer, uint64_t stack, uint64_t count,
			       struct report *report)
{
	enum walk_end end = store_end(namer->store, stack);

	if (end < WALK_ENDS && cut_short[end].name)
		report_add_loss(report, &cut_short[end], count);
}

static void add_to_wall(struct wait_namer *namer, struct profile *wall, struct wait_identity who,
			const struct wait_times *times)
{
	who.waker = nobody(namer->store, "");
	who.waker_kind = WAKER_NONE;
	who.chain = NULL;
	if (wall && total_ns(times))
		profile_add(wall, &who, times);
}

static void add_row(struct wait_namer *namer, const struct raw_row *row, struct wait_identity who,
		    struct wait_models models)
{
	const struct wait_sums *sums = &row->sums;
	struct wait_times times = { sums->count, sums->blocked_ns, sums->runq_ns, sums->max_ns, 0 };
	struct chain_step steps[MAX_HOPS];
	size_t count;

	if (row->who.sleeper.kind != ROW_WAIT)
		return add_to_wall(namer, models.wall, who,
				   &(struct wait_times){ .running_ns = sums->blocked_ns });
	if (!off_cpu_ns(&times))
		return;
	count = name_chain(namer, row, steps);
	who.chain = further_wakers(&namer->store->pool, steps, count, times.blocked_ns);
	add_to_wall(namer, models.wall, who, &times);
	if (models.waits)
		profile_add(models.waits, &who, &times);
	if (models.causes)
		causes_add(models.causes, &who, &times, steps, count);
}

static void add_overflow(struct wait_namer *namer, enum row_kind kind, struct wait_sums sums,
			 struct wait_models models)
{
	autofree struct raw_row *row = xcalloc(1, sizeof(*row) + sizeof(*row->parts_ns));
	struct wait_identity who = {
		.sleeper = nobody(namer->store, "[overflow]"),
		.waker = nobody(namer->store, "unknown"),
	};

	who.sleeper.user = store_named(namer->store, STACK_LOST);
	row->who.sleeper.kind = kind;
	row->sums = sums;
	add_row(namer, row, who, models);
}

void name_rows(struct wait_namer *namer, const struct wait_rows *rows, struct wait_models models,
	       struct report *report)
{
	for (const struct raw_row *row = rows->table; row; row = row->hh.next) {
		struct wait_identity who = name_wait(namer, &row->who.sleeper, &row->who.waker);

		add_row(namer, row, who, models);
		count_if_cut_short(namer, row->who.sleeper.user_stack, row->sums.count, report);
		if (who.waker_kind == WAKER_TASK)
			count_if_cut_short(namer, row->who.waker.user_stack, row->sums.count,
					   report);
	}
	add_overflow(namer, ROW_WAIT, rows->overflow, models);
	add_overflow(namer, ROW_ON_CPU, rows->overflow_on_cpu, models);
}
