/* Reads the current task's user stack, for the steps of abi/step.h. */
#pragma once

#include "lib/announce.h"
#include "unwind/walker.h"

/* Registers are saved below the return address, which is read first. */
#define WINDOW_LEAD 64

/* `at` counts bytes into the window, and is a multiple of 8. */
static __always_inline __u64 window_word(const struct stack_memory *memory, __u64 at)
{
	barrier_var(at);
	return *(const __u64 *)((const char *)memory->window + (at & (WINDOW_SIZE - 8)));
}

/* One read covers many frames. It stays inside the page, as the next may be unmapped. */
__noinline __u64 read_through_window(struct stack_memory *memory, __u64 address)
{
	__u64 start = max(address - WINDOW_LEAD, address & ~(PAGE_SIZE_MIN - 1ULL));
	__u64 size = min(PAGE_SIZE_MIN - start % PAGE_SIZE_MIN, WINDOW_SIZE);

	if (!memory)
		return 0;
	if (stacks.self_check && memory->uncached) {
		start = address;
		size = 8;
	}
	if (address % 8 || bpf_probe_read_user(memory->window, bounded(size - 1, WINDOW_SIZE) + 1,
					       (void *)start)) {
		memory->window_size = 0;
		memory->cursor.unreadable = true;
		return 0;
	}
	memory->window_start = start;
	memory->window_size = size;
	return window_word(memory, address - start);
}

static __always_inline __u64 stack_word(struct stack_memory *memory, __u64 address)
{
	__u64 at = address - memory->window_start;

	if (at < memory->window_size && !(at % 8))
		return window_word(memory, at);
	return read_through_window(memory, address);
}

#include "abi/step.h"
