/* Where time is summed: a row for each thread, place and cause. */
#pragma once

#include "waits/thread.h"

__u64 rows_added WRITTEN_BY_ALL;

/* A row belongs to one thread, so one CPU at a time adds to it and no atomics are needed. */
DEFINE_MAP(totals, BPF_MAP_TYPE_HASH, 1, __u64, struct wait_total);
DEFINE_MAP(set_aside, BPF_MAP_TYPE_PERCPU_ARRAY, 2 * ASIDES, __u32, struct wait_sums);
DEFINE_MAP(wait_scratches, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct wait_record);

static __always_inline void add_sums(struct wait_sums *to, const struct wait_sums *sums)
{
	to->count += sums->count;
	to->blocked_ns += sums->blocked_ns;
	to->runq_ns += sums->runq_ns;
	to->max_ns = max(to->max_ns, sums->max_ns);
}

static __always_inline struct wait_sums *sums_aside(enum aside which, __u64 in_epoch)
{
	return array_at(&set_aside, 2 * which + (in_epoch & 1));
}

/* The iterator of a report adds to the epoch that the hooks have just left. */
static __always_inline void put_aside(enum aside which, __u64 in_epoch,
				      const struct wait_sums *sums)
{
	struct wait_sums *to = sums_aside(which, in_epoch);

	if (to)
		add_sums(to, sums);
}

static __always_inline __u64 hash_words(__u64 hash, const void *data, __u32 size)
{
#pragma unroll
	for (__u32 i = 0; i < size / 8; i++)
		hash = mix(hash, ((const __u64 *)data)[i]);
	return hash;
}

static __always_inline bool add_to_row(const struct wait_total *wait)
{
	__u64 key = hash_words(0, &wait->sleeper, offsetof(struct sleeper, object));
	struct wait_total *row;

	if (waits.objects)
		key = mix(key, wait->sleeper.object);
	if (!waits.only_causes)
		key ^= hash_words(1, &wait->waker, sizeof(wait->waker));
	key = key << 1 | (epoch & 1);
	row = bpf_map_lookup_elem(&totals, &key);
	if (row) {
		add_sums(&row->sums, &wait->sums);
		return true;
	}
	if (bpf_map_update_elem(&totals, &key, wait, BPF_NOEXIST))
		return count_loss(LOSS_ROWS_FULL);
	__sync_fetch_and_add(&rows_added, 1);
	return true;
}

/* Sums the time of `claim`, or sends it where only the loader can. That time is never dropped. */
static __always_inline void keep(struct wait_record *record, wait_claim claim)
{
	struct wait_total *wait = &record->total;
	bool kept = true;

	if (is_copy(wait->sleeper.user_stack) || is_copy(wait->waker.user_stack) ||
	    claim < claim_of(cut_at, BY_HOOK) ||
	    (waits.send_each && wait->sleeper.kind != ROW_SAMPLE && !wait->sleeper.idle)) {
		kept = send(record, sizeof(*record),
			    claim_author(claim) == BY_ITERATOR ||
				    (waits.send_each && ring_above(2))) ||
		       count_loss(LOSS_RING_FULL);
	} else if (wait->sleeper.idle) {
		put_aside(ASIDE_IDLE, epoch, &wait->sums);
	} else {
		kept = add_to_row(wait);
	}
	if (!kept && wait->sleeper.kind != ROW_SAMPLE)
		put_aside(wait->sleeper.kind == ROW_WAIT ? ASIDE_OVERFLOW : ASIDE_OVERFLOW_ON_CPU,
			  epoch, &wait->sums);
}
