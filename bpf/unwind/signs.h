/* Looks at the current task's code, where no rule says for certain how to leave a frame. */
#pragma once

#include "unwind/rules.h"
#include "unwind/space.h"
#include "unwind/window.h"

static __always_inline bool code_word(__u64 address, __u64 *word)
{
	return !bpf_probe_read_user(word, sizeof(*word), (void *)address);
}

/* Code that cannot be read speaks against nothing. */
__noinline int may_follow_call(__u64 pc)
{
	__u64 before;

	return !code_word(pc - sizeof(before), &before) || arch_ends_in_call(before);
}

static long look_further_back(__u32 index, struct walker **context)
{
	struct walker *walker = *context;
	__u64 words[2];

	if (walker->scanned <= walker->here.start)
		return 1;
	walker->scanned = max(walker->scanned - sizeof(words[0]), walker->here.start);
	if (bpf_probe_read_user(words, sizeof(words), (void *)walker->scanned))
		return 1;
	walker->sign = arch_last_sign(words[0], words[1]);
	return walker->sign != SIGN_NONE;
}

/*
 * Returns the enum frame_sign that is nearest before the cursor's pc. The answer is cached under
 * the code at the pc as well as its place, as a JIT compiler uses its addresses again.
 */
__noinline int find_sign(struct walker *walker)
{
	struct walker *context = walker;
	struct frame key;
	__u64 code;

	if (!walker || !code_word(walker->memory.cursor.pc, &code))
		return SIGN_OMITS;
	walker->scanned = walker->memory.cursor.pc;
	key = frame_in(&walker->here, walker->scanned);
	key.image = mix(mix(0, key.image), code);
	walker->sign = arch_sign_at_pc(code);
	if (!walker->sign && !(stacks.self_check && walker->memory.uncached))
		walker->sign = cached_rule(key);
	if (!walker->sign) {
		bpf_loop(SIGN_REACH / 8, look_further_back, &context, 0);
		cache_rule(key, walker->sign ?: SIGN_OMITS);
	}
	return (int)walker->sign;
}
