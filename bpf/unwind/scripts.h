/* Joins the walks of bpf/runtimes/ to the native one. user/stacks/runtimes/twin.c is its twin. */
#pragma once

#include "calls.h"
#include "unwind/script_host.h"

/* It needs the host. */
#include "runtimes/walk.h"

#define SCRIPT_RUN 16
/* A stack that is too deep keeps so many native frames, and leaves the rest to a runtime's. */
#define NATIVE_SHARE (MAX_USER_FRAMES * 3 / 4)

static __always_inline void describe_script_thread(struct script_thread *thread,
						   struct task_struct *task,
						   const struct pt_regs *regs)
{
	__u64 arguments[CALL_ARGUMENTS];
	__u32 command;

	thread->pointer = arch_thread_pointer(task);
	thread->futex = 0;
	if (arch_call_by_number(arch_syscall_number(regs)) != CALL_FUTEX)
		return;
	arch_read_arguments(regs, arguments);
	command = arguments[1] & FUTEX_COMMAND;
	if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)
		thread->futex = arguments[0];
}

static __always_inline void forget_script_results(struct script_walk *script)
{
	if (stacks.runtimes)
		script->now = script->lock = script->self = script->holder = script->identity = 0;
}

/* Called when a walk first needs a runtime, so that native programs never come here. */
__noinline int begin_scripts(struct walker *walker)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!walker || walker->script.now)
		return 0;
	walker->script.now = bpf_ktime_get_ns();
	describe_script_thread(&walker->script.thread, task, registers_of(task));
	return 0;
}

/* JIT code can come before any frame in its runtime's file. False if the loader must be asked. */
__noinline int ask_for_resident(struct walker *walker)
{
	const struct resident *answer;
	struct space *space;
	__u64 image;

	if (!walker)
		return true;
	space = array_at(&spaces, walker->space.id % SPACE_SLOTS);
	if (!space || space->has_answer)
		return true;
	image = walker->frame.image;
	answer = bpf_map_lookup_elem(&residents, &image);
	if (!answer)
		return false;
	space->has_answer = true;
	space->resident = *answer;
	if (space->resident.image)
		use_resident(walker, &space->resident);
	return true;
}

/* Returns an enum script_verdict, or -1 if the walk is for the loader to finish. */
static __always_inline int look_at_script_frame(struct walker *walker)
{
	if (!runtimes.on_stack)
		return SCRIPT_NOT_OURS;
	if (!walker->script.layout.kind && walker->frame.image & IMAGE_ANONYMOUS &&
	    !ask_for_resident(walker))
		return -1;
	if (!script_may_own(walker))
		return SCRIPT_NOT_OURS;
	begin_scripts(walker);
	return script_look_at_frame(walker);
}

static __always_inline bool step_by_shape(struct walker *walker, __u32 shape)
{
	struct unwind_cursor *cursor = &walker->memory.cursor;
	__u64 record = cursor->fp, sp = record + 16, fp, pc;

	if (shape & SHAPE_STRETCHED) {
		sp = script_slot(walker, -8);
	} else if (!(shape & SHAPE_RECORD)) {
		sp = cursor->sp + (shape & SHAPE_SIZE);
		record = sp - 16;
	}
	fp = script_stack_word(walker, record);
	pc = script_stack_word(walker, record + 8);
	if (cursor->unreadable)
		return false;
	cursor->sp = sp;
	cursor->fp = fp;
	cursor->pc = untagged(cursor, pc);
	cursor->by_frame_pointer = shape & SHAPE_RECORD;
	return true;
}

/* The hot loop, for frames that script_claim() has remembered. Returns whether there may be more.
 */
__noinline int walk_known_scripts(struct walker *walker)
{
	if (!walker || walker->stack.depth > MAX_USER_FRAMES - SCRIPT_RUN)
		return false;
	if (!walker->script.now)
		begin_scripts(walker);
#pragma nounroll
	for (int i = 0; i < SCRIPT_RUN; i++) {
		__u64 key = script_key(walker, walker->memory.cursor.pc);
		__u64 id = script_recall(walker, key, true);
		__u32 shape = walker->script.shape;

		if (id && shape & (SHAPE_BY_SLOT | SHAPE_BY_SLOTS))
			id = script_recall(walker, script_key_by_slots(walker, key, shape), true);
		if (!id || !step_by_shape(walker, shape))
			return false;
		walker->memory.cursor.sp_unchecked = true;
		if (id != SCRIPT_HIDDEN)
			push_frame(walker, script_frame(id, 0));
	}
	return true;
}

static __always_inline bool is_among_scripts(const struct walker *walker)
{
	return stacks.runtimes && walker->script.layout.on_stack &&
	       !walker->memory.cursor.interrupted;
}

/* For a runtime whose frames are not on the native stack. */
__noinline int append_scripts(struct walker *walker)
{
	if (!walker || walker->stack.end == WALK_32_BIT)
		return 0;
	if (walker->stack.depth > NATIVE_SHARE && walker->stack.end != WALK_NO_TABLE) {
		walker->stack.depth = NATIVE_SHARE;
		walker->stack.end = WALK_TOO_DEEP;
	}
	begin_scripts(walker);
	script_walk_heap(walker);
	return 0;
}
