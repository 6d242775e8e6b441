/* What runtimes/host.h asks for, done for the current task. */
#pragma once

#include "unwind/space.h"
#include "unwind/window.h"

#define SCRIPT_STEP __noinline
#define SCRIPT_MEMOS 4096
/* Code that has been at an address for some time is taken to stay there for this part of it. */
#define TRUSTED_PART 512
#define MEMO_TICK_SHIFT 10

/* All CPUs share them without a lock. An entry that two have written to matches no key. */
struct script_memo {
	__u64 check, id, until;
	__u32 since, shape;
};

static struct script_memo script_memos[SCRIPT_MEMOS];

static __always_inline struct unwind_cursor *script_cursor(struct walker *walker)
{
	return &walker->memory.cursor;
}

static __always_inline __u64 script_stack_word(struct walker *walker, __u64 address)
{
	return stack_word(&walker->memory, address);
}

static __always_inline bool script_read(struct walker *walker, void *to, __u32 size, __u64 from)
{
	return !bpf_probe_read_user(to, size, (void *)from);
}

#define script_loop(count, step, context) bpf_loop(count, step, context, 0)

static __always_inline void push_frame(struct walker *walker, struct frame frame)
{
	walker->stack.frames[bounded(walker->stack.depth++, MAX_USER_FRAMES)] = frame;
	walker->hash = hash_frame(walker->hash, frame);
}

/* The last place is kept for the mark that says that there was no more room. */
static __always_inline bool script_push(struct walker *walker, struct frame frame)
{
	if (walker->stack.depth + (frame.image != IMAGE_GAP) >= MAX_USER_FRAMES)
		return false;
	push_frame(walker, frame);
	return true;
}

static __always_inline volatile struct script_memo *memo_for(__u64 key)
{
	return &script_memos[bounded(key >> 32, SCRIPT_MEMOS)];
}

/* Without `timed`, the caller checks the answer itself. */
static __always_inline __u64 script_recall(struct walker *walker, __u64 key, bool timed)
{
	volatile struct script_memo *memo = memo_for(key);
	__u64 id = memo->id;
	__u32 shape = memo->shape;

	if ((memo->check ^ id ^ shape) != key || (timed && walker->script.now >= memo->until) ||
	    (stacks.self_check && walker->memory.uncached))
		return 0;
	walker->script.shape = shape;
	return id;
}

__noinline int script_remember(struct walker *walker, __u64 key, __u64 id, __u32 shape)
{
	volatile struct script_memo *memo = memo_for(key);
	__u64 now, trust;
	__u32 ticks;

	if (!walker || (stacks.self_check && walker->memory.uncached))
		return 0;
	now = walker->script.now;
	ticks = now >> MEMO_TICK_SHIFT;
	if (memo->check != (key ^ id ^ shape)) {
		memo->until = 0;
		memo->since = ticks;
		memo->id = id;
		memo->shape = shape;
		memo->check = key ^ id ^ shape;
	}
	/* Another CPU may have read the clock later, and written sooner. */
	trust = (__u64)max((__s32)(ticks - memo->since), 0) << MEMO_TICK_SHIFT;
	memo->until = now + min(trust / TRUSTED_PART, walker->script.layout.trust_ns);
	return 0;
}

static __always_inline bool script_is_new(struct walker *walker, __u64 id)
{
	return needs_announcing(id);
}

__noinline int script_announce(struct walker *walker, __u64 id, __u32 size)
{
	struct script_code_record *record;

	if (!walker)
		return false;
	record = &walker->code;
	record->header.kind = RECORD_SCRIPT_CODE;
	record->id = id;
	record->runtime = walker->script.layout.image;
	record->witness = witness_of((const void *)walker->task);
	return announce(id, record, filled_size(record, bytes, size), false);
}

static __always_inline bool script_is_stale(const struct walker *walker)
{
	return false;
}

static __always_inline bool script_wants_lines(const struct walker *walker)
{
	return stacks.lines;
}

static long is_runtimes_frame(__u32 index, struct walker **context)
{
	struct walker *walker = *context;

	walker->script.outer = walker->stack.frames[bounded(index, MAX_USER_FRAMES)].image ==
			       walker->script.layout.image;
	return (long)walker->script.outer;
}

__noinline int script_in_runtime(struct walker *walker)
{
	struct walker *context = walker;

	if (!walker || walker->stack.end != WALK_COMPLETE)
		return true;
	walker->script.outer = false;
	bpf_loop(walker->stack.depth, is_runtimes_frame, &context, 0);
	return walker->script.outer != 0;
}
