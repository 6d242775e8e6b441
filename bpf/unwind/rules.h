/* From a place in an image to its unwind rule. abi/unwind.h describes the tables. */
#pragma once

#include "abi/unwind.h"
#include "lib/base.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct unwind_chunk);
} unwind_chunks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} unwind_rows SEC(".maps");

struct unwind_rule unwind_rules[MAX_RULES];

/*
 * Indexed by the low bits of a frame's key. An entry is one word, the key with a rule's number in
 * place of those bits, so all CPUs share it without a lock, and once it is warm they only read it.
 */
__u64 rule_cache[MAX_RULES];

static __always_inline __u32 row_at(__u32 index)
{
	__u64 *pair = array_at(&unwind_rows, index / 2);

	return pair ? *pair >> (index % 2 * 32) : 0;
}

__noinline __u32 search_rule(__u64 image, __u64 offset)
{
	__u64 key = chunk_key(image, offset);
	struct unwind_chunk *chunk = bpf_map_lookup_elem(&unwind_chunks, &key);
	__u32 low, count;

	if (!chunk)
		return RULE_MISSING;
	low = chunk->first_row;
	count = chunk->rows;
	for (int step = 0; step < CHUNK_SHIFT && count > 1; step++) {
		if (ROW_OFFSET(row_at(low + count / 2)) <= offset % CHUNK_SIZE)
			low += count / 2;
		count -= count / 2;
	}
	return ROW_RULE(row_at(low));
}

/* RULE_MISSING if the cache does not know. */
static __always_inline __u64 cached_rule(struct frame frame)
{
	__u64 key = frame_key(frame), slot = key % MAX_RULES;
	__u64 rule = *(volatile __u64 *)&rule_cache[slot] - (key - slot);

	return rule < MAX_RULES ? rule : RULE_MISSING;
}

static __always_inline void cache_rule(struct frame frame, __u32 rule)
{
	__u64 key = frame_key(frame), slot = bounded(key, MAX_RULES);

	rule_cache[slot] = key - slot + rule;
}

static __always_inline __u32 search_and_cache_rule(struct frame frame)
{
	__u32 rule = search_rule(frame.image, frame.offset);

	if (rule != RULE_MISSING)
		cache_rule(frame, rule);
	return rule;
}
