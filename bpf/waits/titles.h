/* Sends the command lines of the processes in reach. A process may rewrite its own at any time. */
#pragma once

#include "waits/journal.h"
#include "waits/reach.h"

#define TITLE_EVERY_NS 250000000ULL

/* A `foreign` task, one that is not current, needs a sleepable program. `new_comm` may be NULL. */
static __always_inline void send_title(struct task_struct *task, const char *new_comm, bool foreign)
{
	struct mm_struct *mm = task->mm;
	struct title_record *record;
	void *from;
	__u64 size;

	if (!mm || (task->flags & PF_KTHREAD))
		return;
	if (foreign && is_being_changed(mm))
		return;
	from = (void *)mm->arg_start;
	size = mm->arg_end - mm->arg_start;
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record) {
		count_loss(LOSS_RING_FULL);
		return;
	}
	__builtin_memset(record->text, 0, sizeof(record->text));
	record->header.kind = RECORD_TITLE;
	read_ids(task, &record->pid, &record->tid);
	record->incarnation = incarnation_of(task);
	copy_comm(record->comm, task);
	if (new_comm)
		bpf_probe_read_kernel_str(record->comm, sizeof(record->comm), new_comm);
	use_script_name(record->comm, record->pid, record->tid);
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(size) : "i"(TITLE_SIZE));
	if (foreign)
		bpf_copy_from_user_task(record->text, size, from, task, 0);
	else
		bpf_probe_read_user(record->text, size, from);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline void send_title_if_due(struct thread *thread, struct task_struct *task,
					      __u64 now)
{
	if (now - thread->notes.titled_at < TITLE_EVERY_NS)
		return;
	thread->notes.titled_at = now;
	send_title(task, NULL, false);
}

static __always_inline bool wants_title(struct task_struct *task)
{
	struct thread *thread = known_thread(task);

	return thread && (thread->mark.awaits_exec || target_thread(task) ||
			  is_in_reach(thread, observed_pid(task)));
}

/* A short-lived program may never leave the CPU while it has its memory. */
SEC("tp_btf/sched_process_exec")
int LIFE_PROG(title_on_exec, struct task_struct *task)
{
	if (wants_title(task))
		send_title(task, NULL, false);
	return 0;
}

/* Nor need it leave the CPU between its exec and taking another name. */
SEC("tp_btf/task_rename")
int LIFE_PROG(title_on_rename, struct task_struct *task, const char *comm)
{
	if (task == bpf_get_current_task_btf() && wants_title(task))
		send_title(task, comm, false);
	return 0;
}

/* At each report, for the threads that have been asleep for a while. */
SEC("iter.s/task")
int find_titles(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || !wants_title(task))
		return 0;
	send_title(task, NULL, true);
	return pace(ctx);
}
