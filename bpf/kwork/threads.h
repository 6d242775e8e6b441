/* The time that interrupts leave: of kernel threads, of their work items, and of all tasks. */
#pragma once

#include "kwork/interrupts.h"
#include "lib/last_run.h"
#include "workqueue.h"

struct kthread_state {
	struct run stint; /* from a switch in to the switch out, less its work items */
	struct run item;
	__u64 woken_ns;
	char origin_label[KWORK_LABEL_SIZE];
};

/* By tid. Task storage can refuse an interrupt, and would allocate under the scheduler's lock. */
DEFINE_MAP(kthreads, BPF_MAP_TYPE_HASH, 1, int, struct kthread_state);
DEFINE_MAP(tasks, BPF_MAP_TYPE_HASH, 1, struct kwork_key, struct kwork_task);

static const struct kthread_state blank_kthread;

/* Set by the loader. A state made earlier could miss the start or the end of its work item. */
bool all_attached;

/* Not by PF_WQ_WORKER, which a worker gets after its first switch and loses before its last. */
static __always_inline bool is_followed(const struct task_struct *task)
{
	return (shows(KWORK_KTHREAD) || shows(KWORK_WORKQUEUE)) && (task->flags & PF_KTHREAD) &&
	       task->pid;
}

/* An item that began before the trace, and may never end, still gets its time from now on. */
static __always_inline void adopt_item(struct task_struct *task, struct run *item)
{
	struct kthread *kthread =
		BPF_CORE_READ((struct task_struct___kthread *)task, worker_private);
	struct worker *worker = BPF_CORE_READ(kthread, data);

	item->id.address = (__u64)BPF_CORE_READ(worker, current_func);
	item->id.source = SOURCE_WORK;
	item->start_ns = bpf_ktime_get_ns();
	item->delay_ns = KWORK_NO_DELAY;
	item->wanted = shows(KWORK_WORKQUEUE) && !config.narrowed;
	item->open = item->id.address;
}

static __noinline struct kthread_state *kthread_state_of(struct task_struct *task)
{
	int tid = task->pid;
	struct kthread_state *state = bpf_map_lookup_elem(&kthreads, &tid);

	if (state)
		return state;
	bpf_map_update_elem(&kthreads, &tid, &blank_kthread, BPF_NOEXIST);
	state = bpf_map_lookup_elem(&kthreads, &tid);
	if (!state)
		count_loss(KWORK_LOSS_KTHREADS_FULL);
	else if (config.runtimes && (config.hooked & KWORK_BIT(KWORK_WORKQUEUE)) &&
		 (task->flags & PF_WQ_WORKER))
		adopt_item(task, &state->item);
	return state;
}

/* NULL for all but kernel threads, and for those too unless they matter to what is shown. */
static __always_inline struct kthread_state *followed(struct task_struct *task)
{
	return is_followed(task) && all_attached ? kthread_state_of(task) : NULL;
}

/* As late as can be: a thread has its creator's name at first. */
static __always_inline void name_stint(struct run *stint, struct task_struct *task)
{
	bpf_core_read(&stint->id, COMM_SIZE, &task->comm);
	stint->id.source = SOURCE_KTHREAD;
}

static __always_inline struct kwork_split *split_of(struct cpu *cpu, struct task_struct *task)
{
	struct kwork_key key = { { .number = task->pid }, cpu->setup.number, cpu->epoch };
	struct kwork_task *entry = bpf_map_lookup_elem(&tasks, &key);

	if (!entry) {
		struct kwork_task fresh = { .pid = observed_pid(task), .tid = observed_tid(task) };

		bpf_map_update_elem(&tasks, &key, &fresh, BPF_NOEXIST);
		entry = bpf_map_lookup_elem(&tasks, &key);
	}
	if (!entry) {
		count_loss(KWORK_LOSS_TASKS_FULL);
		return &cpu->unlisted;
	}
	entry->seen_ns = cpu->mark.ns;
	bpf_get_current_comm(entry->comm, sizeof(entry->comm));
	return &entry->split;
}

static __noinline int add_to_task(struct cpu *cpu, struct task_struct *task,
				  const struct kwork_split *spent)
{
	struct kwork_split *split;

	if (!task->pid) {
		cpu->idle_ns += spent->task_ns;
		return 0;
	}
	if (cpu->setup.ignored || (config.targets_only && !target_thread(task)))
		return 0;
	split = split_of(cpu, task);
	split->task_ns += spent->task_ns;
	split->irq_ns += spent->irq_ns;
	split->softirq_ns += spent->softirq_ns;
	return 0;
}

/* Of `spent`, which may take in other tasks' runs, as much as the scheduler says is this one's. */
static __always_inline void add_last_run(struct cpu *cpu, struct task_struct *task,
					 struct kwork_split *spent)
{
	__u64 own_ns = excess(length_of_last_run(task), spent->irq_ns + spent->softirq_ns);

	spent->task_ns = min(spent->task_ns, own_ns);
	add_to_task(cpu, task, spent);
}

/* Gives the running task, whose `state` may be NULL, the time from the CPU's mark to `now`. */
static __always_inline void advance(struct cpu *cpu, struct task_struct *task,
				    struct kthread_state *state, const struct instant *now)
{
	struct instant mark = cpu->mark;
	struct kwork_split spent = {
		.task_ns = excess(exclusive_clock(now), exclusive_clock(&mark)),
		.irq_ns = now->irq_ns - mark.irq_ns,
		.softirq_ns = now->softirq_ns - mark.softirq_ns,
	};
	const void *seen_to_start = cpu->running;
	struct run *run;

	/* The caller was preempted after it read the clock, and the switch has done this. */
	if (now->ns < mark.ns)
		return;
	cpu->mark = *now;
	cpu->running = task;
	if (!state && !config.per_task)
		return;
	/* Its switch was before the trace, or skipped: not all time since the mark is its own. */
	if (seen_to_start != task) {
		if (!seen_to_start)
			return;
		count_loss(KWORK_LOSS_UNPAIRED);
		if (config.per_task && task->pid)
			add_last_run(cpu, task, &spent);
		return;
	}
	if (config.per_task)
		add_to_task(cpu, task, &spent);
	if (!state)
		return;
	if (!state->stint.open)
		open_run(&state->stint, &mark);
	run = state->item.open ? &state->item : &state->stint;
	run->ran_ns += spent.task_ns;
	run->start_ns = min(run->start_ns, mark.ns); /* for an item that was adopted meanwhile */
}

static __always_inline void switch_out(void *ctx, struct cpu *cpu, struct task_struct *task,
				       bool preempted, const struct instant *now)
{
	struct kthread_state *state = followed(task);
	int tid = task->pid;

	if (config.runtimes)
		advance(cpu, task, state, now);
	if (!state)
		return;
	if (config.runtimes) {
		record_so_far(cpu, &state->item, SOURCE_WORK, state->item.wanted);
		if (shows(KWORK_KTHREAD) && state->stint.open && concerns(task)) {
			name_stint(&state->stint, task);
			record_run(ctx, cpu, &state->stint, SOURCE_KTHREAD, now->ns);
		}
	}
	state->stint.open = false;
	/* A wakeup that found it still running has been served. */
	if (preempted || task->__state == TASK_RUNNING)
		state->woken_ns = 0;
	if (task->__state & TASK_DEAD)
		bpf_map_delete_elem(&kthreads, &tid);
}

static __always_inline void switch_in(struct cpu *cpu, struct task_struct *task,
				      const struct instant *now)
{
	struct kthread_state *state = shows(KWORK_KTHREAD) ? followed(task) : NULL;

	if (!state)
		return;
	open_run(&state->stint, now);
	if (config.delays && state->woken_ns) {
		name_stint(&state->stint, task);
		record_delay(cpu, &state->stint, SOURCE_KTHREAD, state->woken_ns, concerns(task));
		state->woken_ns = 0;
	}
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct instant now;
	struct cpu *cpu;

	if (!config.per_task && !is_followed(prev) && !is_followed(next))
		return 0;
	cpu = any_cpu();
	if (!cpu)
		return 0;
	now = now_undisturbed(cpu);
	forget_handlers(cpu);
	/* Only PREEMPT_RT switches tasks inside a softirq. */
	forget_run(&cpu->softirq);
	switch_out(ctx, cpu, prev, preempt, &now);
	cpu->running = next;
	switch_in(cpu, next, &now);
	return 0;
}

static __always_inline int note_wakeup(struct task_struct *task)
{
	struct kthread_state *state = followed(task);

	if (state)
		state->woken_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	return note_wakeup(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_wakeup_new, struct task_struct *task)
{
	return note_wakeup(task);
}
