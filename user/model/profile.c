#include "model/profile.h"

#include "base/util.h"

_Static_assert(sizeof(struct wait_identity) == 2 * 32 + 24, "padding would split equal rows");

void wait_times_add(struct wait_times *sum, const struct wait_times *times)
{
	sum->count += times->count;
	sum->blocked_ns += times->blocked_ns;
	sum->runq_ns += times->runq_ns;
	sum->running_ns += times->running_ns;
	sum->max_ns = MAX(sum->max_ns, times->max_ns);
}

void profile_add(struct profile *profile, const struct wait_identity *who,
		 const struct wait_times *times)
{
	struct wait_row *row = hash_find(profile->rows, who);

	if (!row) {
		row = xnew(struct wait_row);
		row->who = *who;
		hash_add(profile->rows, who, row);
	}
	wait_times_add(&row->times, times);
}

void profile_clear(struct profile *profile)
{
	hash_free(profile->rows, free);
}

static int largest_first(const void *left, const void *right)
{
	const struct wait_row *a = *(const struct wait_row *const *)left;
	const struct wait_row *b = *(const struct wait_row *const *)right;

	return compare(total_ns(&b->times), total_ns(&a->times)) ?:
		       compare(a->who.sleeper.tid, b->who.sleeper.tid);
}

ranked_rows profile_ranked(const struct profile *profile)
{
	ranked_rows rows = {};

	for (const struct wait_row *row = profile->rows; row; row = row->hh.next)
		vec_push(&rows, row);
	vec_sort(&rows, largest_first);
	return rows;
}

struct wait_times profile_total(const struct profile *profile)
{
	struct wait_times total = {};

	for (const struct wait_row *row = profile->rows; row; row = row->hh.next)
		wait_times_add(&total, &row->times);
	return total;
}

bool stack_is_complete(const struct stack *stack)
{
	const char *root = stack->depth ? stack->frames[stack->depth - 1] : "";

	return !streq(root, FRAME_TRUNCATED) && !streq(root, FRAME_LOST);
}

const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[] = {
		[WAKER_NONE] = "none", [WAKER_TASK] = "task",	    [WAKER_TIMER] = "timer",
		[WAKER_IRQ] = "irq",   [WAKER_SOFTIRQ] = "softirq", [WAKER_PREEMPTED] = "preempted",
	};

	return names[kind];
}

char *waker_label(const struct wait_identity *who)
{
	switch (who->waker_kind) {
	case WAKER_TASK:
		return xstrdup(who->waker.name);
	case WAKER_IRQ:
	case WAKER_SOFTIRQ:
		return xasprintf("[%s %s]", waker_kind_name(who->waker_kind), who->waker.name);
	default:
		return xasprintf("[%s]", who->waker.name);
	}
}
