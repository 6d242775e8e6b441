/*
 * Looks at threads as they are now, for the loader to find out who keeps the hung ones waiting.
 * Unlike the hooks, this reads each lock's holder anew, as that may have changed during the wait.
 */
#pragma once

#include "abi/looks.h"
#include "lib/last_run.h"
#include "objects/find.h"
#include "waits/journal.h"
#include "waits/reach.h"

#define SIGNALS 64
#define SIG_IGN 1

/* Set by the loader. */
bool look_takes_stacks;

static struct thread_look look;

static long note_handler(__u32 index, __u64 *actions)
{
	const struct k_sigaction *action =
		(const void *)(*actions + (__u64)index * bpf_core_type_size(struct k_sigaction));

	if ((__u64)BPF_CORE_READ(action, sa.sa_handler) > SIG_IGN)
		look.caught_signals |= 1ULL << (index % SIGNALS);
	return 0;
}

static __always_inline void look_at_pipe(struct object_search *search)
{
	const struct file *file = (const void *)file_of_call(search);
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	const struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);
	bool reads = search->call == CALL_READ;

	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFIFO)
		return;
	look.release = reads ? RELEASE_BY_WRITERS : RELEASE_BY_READERS;
	look.shared = (__u64)pipe;
	look.other_ends = reads ? BPF_CORE_READ(pipe, writers) : BPF_CORE_READ(pipe, readers);
	look.named_pipe = BPF_CORE_READ(inode, i_sb, s_magic) != PIPEFS_MAGIC;
}

/* A socket's peer is a holder too, but the wait may be for anything. */
static __always_inline void look_at_holder(struct object_search *search)
{
	const struct task_struct *holder = (const void *)search->holder;
	bool for_child = search->call == CALL_WAIT4 || search->call == CALL_WAITID;

	if (!holder || !(look.on_futex || for_child || search->lock.held_by_process ||
			 search->state & TASK_UNINTERRUPTIBLE))
		return;
	look.holder_pid = observed_pid(holder);
	look.holder_tid = observed_tid(holder);
	look.release =
		for_child || search->lock.held_by_process ? RELEASE_BY_PROCESS : RELEASE_BY_THREAD;
}

/* From the search that has just named the thread's object. */
__noinline int look_at_wait(struct object_search *search)
{
	const struct task_struct *task, *namesake;
	__u64 actions;

	if (!search)
		return 0;
	task = searched_task(search);
	look.on_futex = search->call == CALL_FUTEX;
	look.timed = look.on_futex && search->arguments[3];
	look_at_holder(search);
	if (search->lock.holding_file) {
		look.release = RELEASE_BY_SHARERS;
		look.shared = search->lock.holding_file;
	} else if (search->lock.absent_owner) {
		namesake = (const void *)task_by_number(search->task,
							BPF_CORE_READ(task, thread_pid, level),
							search->lock.absent_owner);
		look.release = RELEASE_BY_NOBODY;
		look.holder_tid = search->lock.absent_owner;
		look.owner_elsewhere = namesake && !has_ended(namesake);
	} else if ((search->call == CALL_READ || search->call == CALL_WRITE) &&
		   search->state & TASK_INTERRUPTIBLE) {
		look_at_pipe(search);
	}
	if (!look.release || look.on_futex)
		return 0;
	if ((look.shared || search->lock.held_by_process) &&
	    BPF_CORE_READ(task, files, count.counter) > 1)
		look.borrowed_file = file_of_call(search);
	actions = (__u64)BPF_CORE_READ((const struct task_struct___locks *)task, sighand) +
		  bpf_core_field_offset(struct sighand_struct, action);
	bpf_loop(SIGNALS, note_handler, &actions, 0);
	return 0;
}

static __always_inline void look_at_resting(struct task_struct *task, const struct thread *thread)
{
	struct sleeper *sleeper = &look.sleeper;
	bool seen_to_begin = thread && thread->claim && thread->began &&
			     thread->notes.switches == (__u32)look.switches;

	look.began = seen_to_begin ? thread->began : estimate_start(task);
	if (look_takes_stacks && waits.kernel_stacks && sleeper->state)
		sleeper->kernel_stack = resting_kernel_stack(task);
	if (look_takes_stacks && waits.user_stacks)
		sleeper->user_stack = resting_user_stack(
			task, (struct copy_purpose){ task->pid, ROLE_LOOKED_AT });
	sleeper->object = resting_object(task, sleeper->state);
	if (sleeper->object)
		look_at_wait(&iterator_search);
}

/* The targets, and the processes that are blamed. */
SEC("iter.s/task")
int look_at_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	/* The mappings that were sent in an earlier pass may have changed. */
	if (!ctx->meta->seq_num)
		iterator_walker.space_sent = (struct space_version){};
	if (!task || !is_observable(task))
		return 0;
	/* A compound literal would be built on the stack, which the walk below needs. */
	__builtin_memset(&look, 0, sizeof(look));
	look.traced = target_thread(task);
	look.switches = count_switches(task);
	look.threads = task->signal->nr_threads;
	look.incarnation = incarnation_of(task);
	look.ended = task->exit_state;
	if (!look.traced && !look_takes_stacks && !is_blamed(observed_pid(task)))
		return 0;
	read_ids(task, &look.sleeper.pid, &look.sleeper.tid);
	copy_comm(look.sleeper.comm, task);
	use_script_name(look.sleeper.comm, look.sleeper.pid, look.sleeper.tid);
	look.sleeper.state = state_found(task);
	if (!look.ended && !is_on_cpu(task))
		look_at_resting(task, known_thread(task));
	look.on_cpu = is_on_cpu(task) || count_switches(task) != look.switches ||
		      state_found(task) != look.sleeper.state;
	bpf_seq_write(ctx->meta->seq, &look, sizeof(look));
	return 0;
}

/* Without the one that the iterator has taken. */
static __always_inline __u32 references_to(const struct file___locks *file)
{
	if (bpf_core_field_exists(file->f_ref))
		return BPF_CORE_READ(file, f_ref.refcnt.counter);
	return BPF_CORE_READ(file, f_count.counter) - 1;
}

/* Nothing leads from an open file to the processes that have it, so all of them are searched. */
SEC("iter/task_file")
int look_at_descriptors(struct bpf_iter__task_file *ctx)
{
	struct task_struct *task = ctx->task;
	const struct file *file = ctx->file;
	static struct descriptor_look found;
	const struct inode *inode;
	bool is_pipe;
	__u32 mode;

	if (!task || !file)
		return 0;
	inode = BPF_CORE_READ(file, f_inode);
	is_pipe = (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFIFO;
	if (!is_pipe && !BPF_CORE_READ((const struct inode___locks *)inode, i_flctx))
		return 0;
	mode = BPF_CORE_READ((const struct file___locks *)file, f_mode);
	found = (struct descriptor_look){
		.file = (__u64)file,
		.pipe = is_pipe ? (__u64)BPF_CORE_READ(file, private_data) : 0,
		.pid = observed_pid(task),
		.references = references_to((const void *)file),
		.reads = mode & FMODE_READ,
		.writes = mode & FMODE_WRITE,
	};
	bpf_seq_write(ctx->meta->seq, &found, sizeof(found));
	return 0;
}
