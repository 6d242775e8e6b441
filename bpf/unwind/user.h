/* User stacks: walked here where the rules are at hand, and by the loader where they are not. */
#pragma once

#include "unwind/copy.h"
#include "unwind/frame.h"
#include "unwind/peek_image.h"
#include "unwind/plain.h"
#include "unwind/shapes.h"

static long walk_further(__u32 index, struct walker **context)
{
	struct walker *walker = *context;

	if (is_among_scripts(walker) && !walker->memory.cursor.doubt && walk_known_scripts(walker))
		return 0;
	walker->stack.end = walk_frame(walker);
	if (walker->stack.end == WALK_ON && !walker->memory.cursor.doubt &&
	    !(stacks.self_check && walker->memory.uncached))
		walker->stack.end = walk_plain_frames(walker);
	return walker->stack.end != WALK_ON;
}

/* From here to a file's path, the calls are as deep as older verifiers allow. */
__noinline int walk_rest(struct walker *walker)
{
	struct walker *context = walker;

	if (!walker)
		return 0;
	bpf_loop(MAX_USER_FRAMES + 1, walk_further, &context, 0);
	if (walker->stack.end == WALK_ON)
		walker->stack.end = WALK_TOO_DEEP;
	if (walker->stack.end == WALK_NO_TABLE)
		read_probed_returns(walker); /* for the copy */
	walker->stack.end = end_of_walk(&walker->memory.cursor, walker->stack.end);
	return 0;
}

static __always_inline void rewind_walk(struct walker *walker)
{
	cursor_start(&walker->memory.cursor);
	walker->memory.window_size = 0;
	walker->hash = walker->stack.depth = 0;
	walker->is_fleeting = false;
	forget_script_results(&walker->script);
}

/* Leaves the frames, how they ended and their id in the walker's `stack`. */
static __always_inline void walk(struct walker *walker, bool uncached)
{
	struct user_stack_record *stack = &walker->stack;

	rewind_walk(walker);
	walker->memory.uncached = uncached;
	if (arch_is_32_bit(walker->memory.cursor.registers))
		stack->end = WALK_32_BIT;
	else
		stack->end = uncached ? WALK_ON : walk_plain_frames(walker);
	/* A run that stopped only at its length goes on without the calls of walk_rest(). */
	if (stack->end == WALK_ON && stack->depth == PLAIN_RUN)
		stack->end = walk_plain_frames(walker);
	if (stack->end == WALK_ON)
		walk_rest(walker);
	if (stacks.runtimes && walker->script.layout.kind && !walker->script.layout.on_stack)
		append_scripts(walker);
	stack->id = stack_id(walker->hash, stack->end);
}

/* Between two walks the loader may publish rules, and the kernel may move a page of the stack. */
static __always_inline bool is_repeatable(const struct user_stack_record *stack)
{
	return stack->end != WALK_NO_TABLE && stack->end != WALK_UNREADABLE;
}

/* A walk that trusts no cache, and leaves the remembered mappings as they were. */
static __always_inline __u64 walk_afresh(struct walker *walker)
{
	walker->kept[0] = walker->here;
	walker->kept[1] = walker->before;
	walker->here.size = 0;
	walk(walker, true);
	walker->here = walker->kept[0];
	walker->before = walker->kept[1];
	return is_repeatable(&walker->stack) ? walker->stack.id : 0;
}

/*
 * In exit and exec, a task tells the others in its memory that it is done with its stack a while
 * before it leaves that memory. Meanwhile the parent of a vfork child, or the next new thread, runs
 * on that stack, and a walk would find their frames.
 */
static __always_inline bool may_have_passed_stack_on(struct task_struct *task, struct mm_struct *mm)
{
	if (task->flags & PF_EXITING)
		return !task->vfork_done && mm->mm_users.counter > 1;
	return BPF_CORE_READ_BITFIELD(task, in_execve) && !task->vfork_done &&
	       task->real_parent->mm == mm;
}

/*
 * False if the task has no user stack: a kernel thread, an io_uring worker, or one that has given
 * up its stack in exit or exec. It still has that while it wakes the `wakee` that waits for it.
 */
static __always_inline bool prepare_walk(struct walker *walker, struct task_struct *task,
					 const struct pt_regs *regs, struct task_struct *wakee)
{
	__u64 *registers = walker->memory.cursor.registers;
	struct mm_struct *mm = task->mm;

	if (!mm || (task->flags & PF_KTHREAD) || !mm->end_code)
		return false;
	if (may_have_passed_stack_on(task, mm) && !(wakee && wakee->mm == mm))
		return false;
	walker->registers = (__u64)regs;
	arch_read_main_registers(regs, registers);
	/* The size of an address space is a power of two: 2^39 to 2^52, by the kernel's build. */
	if (RETURNS_ARE_TAGGED)
		walker->memory.cursor.tag_bits = -mm->task_size;
	enter_space(walker, task, mm);
	return registers[REGISTER_PC];
}

static __always_inline __u64 count_switches(const struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* Walks the prepared stack of the current task. Returns its id. */
static __always_inline __u64 finish_user_stack(struct walker *walker, struct copy_purpose purpose,
					       __u64 switches)
{
	struct user_stack_record *stack = &walker->stack;
	__u64 fresh = stacks.self_check ? walk_afresh(walker) : 0;
	__u64 id = remembers_walks(walker) ? recall_walk(walker) : 0;
	__u8 runtime = walker->script.layout.kind;

	if (id) {
		forget_script_results(&walker->script);
		if (fresh)
			self_check(id, fresh);
		return id;
	}
	walk(walker, false);
	if (fresh && stack->end != WALK_UNREADABLE && runtime == walker->script.layout.kind)
		self_check(stack->id, fresh);
	if (stack->end == WALK_NO_TABLE && may_copy(walker)) {
		walker->source = bpf_get_smp_processor_id();
		begin_scripts(walker);
		if (copy_stack(walker, NULL, purpose, switches, false))
			return walker->copy_id;
	}
	stack->header.kind = RECORD_USER_STACK;
	id = announce_stack(stack->id, stack, filled_size(stack, frames, stack->depth),
			    walker->is_fleeting || (stacks.runtimes && walker->script.now));
	if (walker->learns && remembers_walks(walker) && id != STACK_LOST &&
	    stack->end == WALK_COMPLETE)
		remember_walk(walker);
	walker->learns = false;
	return id;
}

/*
 * `task` is current, and `wakee` is whom it is waking, or NULL. `leaving` says that it is being
 * switched out, so that its stack will rest.
 */
static __always_inline __u64 user_stack(struct task_struct *task, const struct pt_regs *regs,
					struct task_struct *wakee, struct copy_purpose purpose,
					bool leaving)
{
	struct walker *walker = array_at(&walkers, 0);

	if (!walker || !prepare_walk(walker, task, regs, wakee))
		return STACK_NONE;
	return finish_user_stack(walker, purpose, leaving ? count_switches(task) : 0);
}

/* For a sleepable iterator: the stack of a task that is off the CPU. */
static __always_inline __u64 resting_user_stack(struct task_struct *task,
						struct copy_purpose purpose)
{
	struct walker *walker = &iterator_walker;

	if (!prepare_walk(walker, task, registers_of(task), NULL))
		return STACK_NONE;
	read_all_registers(walker);
	read_probed_returns(walker);
	rewind_walk(walker);
	describe_script_thread(&walker->script.thread, task, registers_of(task));
	walker->source = SOURCE_ITERATOR;
	/* One list serves all of a process's threads, even while it is busy creating more. */
	walker->space.changes = task->mm->exec_vm;
	if (copy_stack(walker, task, purpose, count_switches(task), true))
		return walker->copy_id;
	count_loss(LOSS_RING_FULL);
	return STACK_LOST;
}

static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Whoever changes an address space may be waiting for a file system that hangs, and we must not. */
static __always_inline bool is_being_changed(const struct mm_struct *mm)
{
	return bpf_core_field_exists(mm->mmap_lock.count) &&
	       (mm->mmap_lock.count.counter & (RWSEM_WRITER_LOCKED | RWSEM_FLAG_WAITERS));
}

struct peek peek;

/* Reads a process's memory for the loader, which may lack the right to do so itself. */
SEC("iter.s/task")
int peek_memory(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	peek.error = (__s32)bpf_copy_from_user_task(
		peek.bytes, bounded(peek.size - 1, PEEK_SIZE) + 1, (void *)peek.address, task, 0);
	peek.switches = is_on_cpu(task) ? 0 : count_switches(task);
	return 0;
}

struct peek_list peek_list;

struct gathering {
	struct task_struct *task;
	__u64 filled;
};

/* What cannot be read is left as zeros. */
static long gather_item(__u32 index, struct gathering *gathering)
{
	const struct peek_item *item = &peek_list.items[bounded(index, PEEK_ITEMS)];
	__u64 at = gathering->filled, size = bounded(item->size - 1, PEEK_ITEM_SIZE) + 1;

	barrier_var(at);
	if (at > PEEK_SIZE - PEEK_ITEM_SIZE)
		return 1;
	bpf_copy_from_user_task(peek.bytes + at, size, (void *)item->address, gathering->task, 0);
	gathering->filled = at + size;
	return 0;
}

SEC("iter.s/task")
int gather_memory(struct bpf_iter__task *ctx)
{
	/* The address is 0. As a constant, it would have the verifier go through each item. */
	struct gathering gathering = { ctx->task, peek.address };

	if (!gathering.task || !gathering.task->mm || is_being_changed(gathering.task->mm))
		return 0;
	bpf_loop(min(peek_list.count, PEEK_ITEMS), gather_item, &gathering, 0);
	peek.error = 0;
	return 0;
}

/* Run by the loader on an address of its own code: whether this kernel's tree is as we expect. */
SEC("raw_tp")
int find_own_code(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct maple_cursor *areas = &iterator_walker.areas;
	const struct vm_area_struct *area;

	if (!maple_seek(areas, (__u64)BPF_CORE_READ(task, mm), peek.address))
		return false;
	area = (const void *)areas->entry;
	return BPF_CORE_READ(area, vm_start) <= peek.address &&
	       BPF_CORE_READ(area, vm_end) == areas->last + 1;
}
