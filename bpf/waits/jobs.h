/*
 * Who gave a kernel worker the job that it is doing.
 *
 * Its wakeup does not tell. A worker that is awake takes whatever is queued, so the job may be from
 * a thread that woke another worker, or none. The giver is therefore noted when a work item is
 * queued, and goes into the journal if the worker ends a wait while it runs that item.
 */
#pragma once

#include "waits/journal.h"
#include "waits/waker.h"

struct job {
	__u64 given_at;
	__u32 era;
	__u32 switches, incarnation; /* of the giver, as in struct journal_entry */
	bool by_observer;
	struct waker giver;
};

/*
 * By the address of the work item while that is queued, and then by that of the worker's task.
 * Nothing tells of an item that is cancelled, so the oldest make room. The loader sizes it.
 */
DEFINE_MAP(jobs, BPF_MAP_TYPE_LRU_HASH, 1, __u64, struct job);

/* False if only a stack would tell, as for an interrupt that has no tracepoint. */
static __always_inline bool identify_giver(void *ctx, struct task_struct *current,
					   struct waker *giver)
{
	struct kernel_scratch *scratch = locate_stack(ctx, current, registers_of(current));

	if (!scratch)
		return false;
	giver->source = identify_waker(current, scratch->on_task_stack, giver);
	if (giver->source == WAKE_TASK)
		return (current->flags & PF_KTHREAD) || (int)scratch->syscall >= 0;
	return giver->source != WAKE_IRQ || giver->name[0];
}

SEC("tp_btf/workqueue_queue_work")
int BPF_PROG(on_job_given, int wished_cpu, void *pool, void *work)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct job job = { .given_at = bpf_ktime_get_ns(), .era = era };
	__u64 item = (__u64)work;

	/* No worker can be seen from inside a pid namespace. */
	if (observer.level)
		return 0;
	if (!identify_giver(ctx, current, &job.giver)) {
		bpf_map_delete_elem(&jobs, &item);
		return 0;
	}
	job.switches = count_switches(current);
	job.incarnation = incarnation_of(current);
	job.by_observer = job.giver.source == WAKE_TASK && current->tgid == observer.tgid;
	bpf_map_update_elem(&jobs, &item, &job, BPF_ANY);
	return 0;
}

/* Some items run in a softirq, and are no job of the thread that it interrupts. */
SEC("tp_btf/workqueue_execute_start")
int BPF_PROG(on_job_start, void *work)
{
	__u64 item = (__u64)work, worker = bpf_get_current_task();
	const struct job *job = bpf_map_lookup_elem(&jobs, &item);
	struct cpu_context *context = cpu_context();

	if (context && !context->softirq &&
	    (!job || bpf_map_update_elem(&jobs, &worker, job, BPF_ANY)))
		bpf_map_delete_elem(&jobs, &worker);
	if (job)
		bpf_map_delete_elem(&jobs, &item);
	return 0;
}

/* `worker` is waking the thread. A job from before its wait began explains none of that. */
static __noinline void journal_job(const struct thread *thread, struct task_struct *wakee,
				   struct task_struct *worker)
{
	__u64 key = (__u64)worker;
	const struct job *job = thread->claim ? bpf_map_lookup_elem(&jobs, &key) : NULL;
	struct draft draft;

	if (!job || job->era != era || job->given_at <= thread->began ||
	    !begin_entry(&draft, ENTRY_JOB, bpf_ktime_get_ns()))
		return;
	name_in_entry(draft.entry, wakee);
	draft.entry->switches = thread->notes.switches;
	draft.entry->argument = thread->waker.tid;
	draft.entry->began = thread->began;
	draft.entry->runnable = job->given_at;
	draft.entry->waker = job->giver;
	draft.entry->waker_switches = job->switches;
	draft.entry->waker_incarnation = job->incarnation;
	draft.entry->flags |= job->by_observer ? ENTRY_BY_OBSERVER : 0;
	publish_entry(&draft);
}
