#include "waits/names.h"

#include "base/util.h"
#include "loader/interrupt_frames.h"
#include "model/object_ranks.h"
#include "model/wait_kind.h"
#include "waits/losses.h"

struct wait_namer wait_namer_new(struct stack_store *store, bool kernel_stacks,
				 bool samples_by_tick)
{
	return (struct wait_namer){ .store = store,
				    .kernel_stacks = kernel_stacks,
				    .samples_by_tick = samples_by_tick };
}

static void keep_waker(struct wait_namer *namer, const struct waker *waker)
{
	store_keep(namer->store, waker->user_stack);
	store_keep(namer->store, waker->kernel_stack);
}

void wait_namer_keep_wait(struct wait_namer *namer, const struct sleeper *sleeper,
			  const struct waker *waker)
{
	store_keep(namer->store, sleeper->user_stack);
	store_keep(namer->store, sleeper->kernel_stack);
	cgroup_path(&namer->cgroups, sleeper->cgroup);
	object_names_keep(&namer->objects, sleeper->object);
	keep_waker(namer, waker);
}

void wait_namer_keep(struct wait_namer *namer, const struct wait_rows *rows)
{
	for (const struct raw_row *row = rows->table; row; row = row->hh.next) {
		wait_namer_keep_wait(namer, &row->who.sleeper, &row->who.waker);
		for (size_t i = 0; i < row->who.link_count; i++)
			keep_waker(namer, &row->who.links[i]);
	}
}

void wait_namer_free(struct wait_namer *namer)
{
	cgroup_names_free(&namer->cgroups);
	object_names_free(&namer->objects);
}

static char state_letter(uint32_t state)
{
	/* The kernel's TASK_* bits. TASK_IDLE has the D bit too. */
	static const struct {
		uint32_t bit;
		char letter;
	} states[] = { { 0x400, 'I' }, { 0x1, 'S' },  { 0x2, 'D' },    { 0x4, 'T' },
		       { 0x8, 't' },   { 0x40, 'P' }, { 0x1000, 'D' }, { 0x8000, 'D' } };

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
		return waker->source == WAKE_NOT_YET ? WAKER_NOT_YET : "unknown";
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
struct hop name_waker(struct wait_namer *namer, const struct waker *waker)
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

/* The tick's tracepoint sees its own interrupt on top of what that interrupted. */
static const struct stack *below_interrupt(struct stack_store *store, const struct stack *stack)
{
	size_t first = 0;

	if (stack->depth && stack->frames[0]->kind == FRAME_LOST)
		return stack;
	while (first < stack->depth && !arch_interrupts_its_caller(stack->frames[first++]->name))
		continue;
	return stack_intern(&store->pool, stack->frames + first, stack->depth - first);
}

const struct stack *name_kernel_stack(struct wait_namer *namer, const struct sleeper *sleeper)
{
	const struct stack *stack = store_named(
		namer->store, namer->kernel_stacks ? sleeper->kernel_stack : STACK_NONE);

	return sleeper->kind == ROW_SAMPLE && namer->samples_by_tick ?
		       below_interrupt(namer->store, stack) :
		       stack;
}

struct wait_identity name_wait(struct wait_namer *namer, const struct sleeper *sleeper,
			       const struct waker *waker)
{
	const char *cgroup = cgroup_path(&namer->cgroups, sleeper->cgroup);
	struct hop first = name_waker(namer, waker);
	struct stack_store *store = namer->store;
	struct wait_identity who = {
		.sleeper = {
			intern_field(&store->pool, sleeper->comm, COMM_SIZE),
			store_named(store, sleeper->kind == ROW_ON_CPU ? STACK_SKIPPED : sleeper->user_stack),
			name_kernel_stack(namer, sleeper),
			sleeper->pid,
			sleeper->tid,
		},
		.waker = first.waker,
		.waker_kind = first.waker_kind,
		.cgroup = cgroup ? intern(&store->pool, cgroup) : NULL,
		.object = object_named(&namer->objects, sleeper->object, &store->pool),
		.state = { state_letter(sleeper->state) },
		.throttled = sleeper->throttled,
	};

	if (who.object && has_own_futex(who.sleeper.user, who.sleeper.kernel))
		who.object = NULL;
	return who;
}

/* A "thread" that its stack unmasks as an interrupt ends the chain. */
static const struct hop *name_chain(struct wait_namer *namer, const struct waker *links,
				    size_t count)
{
	struct hop hop;

	if (!count)
		return NULL;
	hop = name_waker(namer, links);
	if (hop.waker_kind == WAKER_TASK)
		hop.next = name_chain(namer, links + 1, count - 1);
	return intern_bytes(&namer->store->pool, &hop, sizeof(hop));
}

static void add_to_wall(struct wait_namer *namer, struct profile *wall, struct wait_identity who,
			const struct wait_times *times)
{
	struct wait_times rest = *times;

	if (!wall)
		return;
	who.waker = nobody(namer->store, "");
	who.waker_kind = WAKER_NONE;
	who.chain = NULL;
	if (who.object && rest.blocked_ns) {
		profile_add(
			wall, &who,
			&(struct wait_times){ .count = rest.count, .blocked_ns = rest.blocked_ns });
		rest = times_in_state(THREAD_RUNNABLE, rest.runq_ns);
	}
	who.object = NULL;
	if (total_ns(&rest))
		profile_add(wall, &who, &rest);
}

static void add_row(struct wait_namer *namer, const struct raw_row *row, struct wait_identity who,
		    struct wait_models models)
{
	const struct wait_sums *sums = &row->sums;
	struct wait_times times = { sums->count, sums->blocked_ns, sums->runq_ns, sums->max_ns, 0 };
	struct wait_row *added;

	if (row->who.sleeper.kind != ROW_WAIT)
		return add_to_wall(namer, models.wall, who,
				   &(struct wait_times){ .running_ns = sums->blocked_ns });
	if (!off_cpu_ns(&times))
		return;
	if (who.waker_kind == WAKER_TASK)
		who.chain = name_chain(namer, row->who.links, row->who.link_count);
	add_to_wall(namer, models.wall, who, &times);
	if (!models.waits)
		return;
	added = profile_add(models.waits, &who, &times);
	if (models.waits->hist && who.sleeper.tid)
		spread_count(&added->spread, MIN(1ULL << row->who.sleeper.octave, times.max_ns),
			     times.count);
}

static void add_overflow(struct wait_namer *namer, enum row_kind kind, struct wait_sums sums,
			 struct wait_models models)
{
	const struct raw_row row = { .who.sleeper.kind = kind, .sums = sums };
	struct wait_identity who = {
		.sleeper = nobody(namer->store, "[overflow]"),
		.waker = nobody(namer->store, "unknown"),
	};

	who.sleeper.user = store_named(namer->store, STACK_LOST);
	add_row(namer, &row, who, models);
}

static void limit_objects(struct wait_namer *namer, struct profile *profile, struct report *report)
{
	struct wait_times summed = profile_limit_objects(profile, &namer->store->pool);
	struct wait_times whole = profile_total(profile);

	report_add_loss(report, &objects_summed, summed.count);
	report_weigh_loss(report, &objects_summed, total_ns(&summed), total_ns(&whole));
}

void name_rows(struct wait_namer *namer, struct wait_rows *rows, struct wait_models models,
	       struct report *report)
{
	struct profile *shown = models.waits ?: models.wall;
	struct cut_stacks cut = {};

	while (rows->table) {
		struct raw_row *row = rows->table;
		struct wait_identity who = name_wait(namer, &row->who.sleeper, &row->who.waker);

		HASH_DEL(rows->table, row);
		add_row(namer, row, who, models);
		cut_stacks_add(&cut, store_end(namer->store, row->who.sleeper.user_stack),
			       &row->sums);
		if (who.waker_kind == WAKER_TASK)
			cut_stacks_add(&cut, store_end(namer->store, row->who.waker.user_stack),
				       &row->sums);
		raw_row_free(row);
	}
	cut_stacks_report(&cut, 0, report);
	if (shown->objects)
		limit_objects(namer, shown, report);
	add_overflow(namer, ROW_WAIT, rows->overflow, models);
	add_overflow(namer, ROW_ON_CPU, rows->overflow_on_cpu, models);
}
