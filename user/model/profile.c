#include "model/profile.h"

#include "base/util.h"

_Static_assert(sizeof(struct wait_identity) == 2 * 32 + 32, "padding would split equal rows");

void wait_times_add(struct wait_times *sum, const struct wait_times *times)
{
	sum->count += times->count;
	sum->blocked_ns += times->blocked_ns;
	sum->runq_ns += times->runq_ns;
	sum->running_ns += times->running_ns;
	sum->max_ns = MAX(sum->max_ns, times->max_ns);
}

struct wait_row *profile_add(struct profile *profile, const struct wait_identity *who,
			     const struct wait_times *times)
{
	struct wait_identity key = *who;
	struct wait_row *row;

	if (profile->wall)
		memset(key.state, 0, sizeof(key.state));
	row = hash_find(profile->rows, &key);
	if (!row) {
		row = xnew(struct wait_row);
		row->who = key;
		hash_add(profile->rows, who, row);
	}
	wait_times_add(&row->times, times);
	return row;
}

struct wait_times slice_times(const struct slice *slice)
{
	return slice->state == THREAD_OFF_CPU ? slice->row->times :
						times_in_state(slice->state, slice->ns);
}

static void row_free(struct wait_row *row)
{
	free(row->spread);
	free(row);
}

void profile_remove(struct profile *profile, struct wait_row *row)
{
	HASH_DEL(profile->rows, row);
	row_free(row);
}

void profile_clear(struct profile *profile)
{
	hash_free(profile->rows, row_free);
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

static int largest_slice_first(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	return compare(b->ns, a->ns)						 ?:
		       compare(a->row->who.sleeper.tid, b->row->who.sleeper.tid) ?:
		       compare(a->state, b->state);
}

slice_list profile_slices(const struct profile *profile, size_t top)
{
	slice_list slices = {};

	for (const struct wait_row *row = profile->rows; row; row = row->hh.next) {
		if (!profile->wall)
			vec_push(&slices,
				 (struct slice){ row, THREAD_OFF_CPU, off_cpu_ns(&row->times) });
		for (enum thread_state state = 0; profile->wall && state < THREAD_STATES; state++)
			if (state_ns(&row->times, state))
				vec_push(&slices, (struct slice){ row, state,
								  state_ns(&row->times, state) });
	}
	vec_sort(&slices, largest_slice_first);
	slices.len = MIN(slices.len, top ?: SIZE_MAX);
	return slices;
}

struct wait_times profile_total(const struct profile *profile)
{
	struct wait_times total = profile->left_out;

	for (const struct wait_row *row = profile->rows; row; row = row->hh.next)
		wait_times_add(&total, &row->times);
	return total;
}

uint64_t profile_sampled_ns(const struct profile *profile)
{
	uint64_t ns = 0;

	for (const struct wait_row *row = profile->rows; row; row = row->hh.next)
		ns += row->who.sampled ? row->times.blocked_ns : 0;
	return ns;
}

bool wait_goes_on(const struct wait_identity *who)
{
	return who->waker_kind == WAKER_NONE && who->waker.name &&
	       streq(who->waker.name, WAKER_NOT_YET);
}

uint64_t state_ns(const struct wait_times *times, enum thread_state state)
{
	switch (state) {
	case THREAD_RUNNING:
		return times->running_ns;
	case THREAD_RUNNABLE:
		return times->runq_ns;
	case THREAD_BLOCKED:
		return times->blocked_ns;
	default:
		return off_cpu_ns(times);
	}
}

struct wait_times times_in_state(enum thread_state state, uint64_t ns)
{
	if (state == THREAD_RUNNING)
		return (struct wait_times){ .running_ns = ns };
	if (state == THREAD_RUNNABLE)
		return (struct wait_times){ .runq_ns = ns };
	return (struct wait_times){ .blocked_ns = ns };
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[] = { "running", "runnable", "blocked", "off-cpu" };

	return names[state];
}

const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[] = {
		[WAKER_NONE] = "none", [WAKER_TASK] = "task",	    [WAKER_TIMER] = "timer",
		[WAKER_IRQ] = "irq",   [WAKER_SOFTIRQ] = "softirq", [WAKER_PREEMPTED] = "preempted",
	};

	return names[kind];
}

char *hop_label(const struct hop *hop)
{
	switch (hop->waker_kind) {
	case WAKER_TASK:
		return xstrdup(hop->waker.name);
	case WAKER_IRQ:
	case WAKER_SOFTIRQ:
		return xasprintf("[%s %s]", waker_kind_name(hop->waker_kind), hop->waker.name);
	default:
		return xasprintf("[%s]", hop->waker.name);
	}
}

char *waker_label(const struct wait_identity *who)
{
	struct hop hop = first_hop(who);

	return hop_label(&hop);
}
