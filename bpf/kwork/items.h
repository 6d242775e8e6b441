/* Work items: who queued them and when, and their runs in a worker or in a softirq. */
#pragma once

#include "kwork/threads.h"

/* In a key of `queued`: the request that a newer one for the same item has displaced. */
#define EARLIER 1

struct request {
	struct kwork_id id;
	__u64 queued_ns, inactive_ns;
	union {
		char origin_label[KWORK_LABEL_SIZE];
		__u64 comm_words[COMM_SIZE / 8];
	};
	bool by_target;
};

/* By the item's address. */
DEFINE_MAP(queued, BPF_MAP_TYPE_HASH, 1, __u64, struct request);

static __always_inline bool follows_queues(void)
{
	return shows(KWORK_WORKQUEUE) && (config.delays || config.by_origin || config.narrowed);
}

static __always_inline void blame_interrupt(struct request *request, const struct run *interrupt)
{
	request->id.origin = ORIGIN_INTERRUPT;
	request->id.origin_source = interrupt->id.source;
	request->id.origin_number = interrupt->id.number;
	request->id.variant = (__u64)interrupt->label;
	if (interrupt->label)
		bpf_probe_read_kernel_str(request->origin_label, KWORK_LABEL_SIZE,
					  interrupt->label);
}

static __always_inline void blame_process(struct request *request, struct task_struct *task)
{
	bpf_core_read_str(request->origin_label, COMM_SIZE, &task->group_leader->comm);
	request->id.origin = ORIGIN_TASK;
	request->id.origin_number = observed_pid(task);
	request->id.variant = mix(mix(0, request->comm_words[0]), request->comm_words[1]);
}

/* Under an interrupt, the current task is a bystander. */
static __always_inline void find_origin(struct cpu *cpu, struct request *request)
{
	const struct run *interrupt = innermost_handler(cpu);

	if (!interrupt && cpu->softirq.open)
		interrupt = &cpu->softirq;
	request->by_target = config.narrowed && !interrupt && concerns_current();
	if (config.by_origin && interrupt)
		blame_interrupt(request, interrupt);
	else if (config.by_origin)
		blame_process(request, bpf_get_current_task_btf());
}

/*
 * A worker lets an item be queued again a moment before it says that it starts it. So the request
 * that is still there is kept beside the new one. Returns NULL for an item that was not seen to be
 * queued, such as the barrier of a flush.
 */
static __always_inline struct request *find_request(struct work_struct *work, __u64 *key)
{
	struct request *request = NULL;

	*key = (__u64)work + EARLIER;
	if (work->data.counter & WORK_STRUCT_PENDING)
		request = bpf_map_lookup_elem(&queued, key);
	else if (bpf_map_lookup_elem(&queued, key))
		bpf_map_delete_elem(&queued, key); /* it was cancelled */
	if (request)
		return request;
	*key = (__u64)work;
	return bpf_map_lookup_elem(&queued, key);
}

/* `run` has just been opened. `label` is where it may keep the name of its origin. */
static __always_inline void describe_item(struct cpu *cpu, struct run *run, char *label,
					  struct work_struct *work, bool in_softirq)
{
	__u64 function = (__u64)work->func, key, queued_ns = 0;
	struct request *request = follows_queues() ? find_request(work, &key) : NULL;

	run->id = (struct kwork_id){ .address = function };
	run->label = NULL;
	run->inactive_ns = 0;
	run->wanted = shows(KWORK_WORKQUEUE) && !config.narrowed;
	/* With another function, it is of a cancelled item that had this address. */
	if (request && request->id.address == function) {
		run->id = request->id;
		run->inactive_ns = request->inactive_ns;
		run->wanted |= request->by_target;
		queued_ns = request->queued_ns;
		if (config.by_origin)
			run->label =
				__builtin_memcpy(label, request->origin_label, KWORK_LABEL_SIZE);
	}
	if (request)
		bpf_map_delete_elem(&queued, &key);
	run->id.source = in_softirq ? SOURCE_BH_WORK : SOURCE_WORK;
	run->id.number = in_softirq ? cpu->softirq.id.number : 0;
	if (config.delays)
		record_delay(cpu, run, SOURCE_WORK, queued_ns, run->wanted);
}

static __always_inline void start_item(struct cpu *cpu, struct work_struct *work)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kthread_state *state = followed(task);
	struct instant now;

	if (!state)
		return;
	now = now_on(cpu);
	state->item.open = false;
	advance(cpu, task, state, &now);
	open_run(&state->item, &now);
	describe_item(cpu, &state->item, state->origin_label, work, false);
}

static __always_inline void end_item(void *ctx, struct cpu *cpu)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kthread_state *state = followed(task);
	struct instant now;

	if (!state)
		return;
	if (!state->item.open) {
		count_loss(KWORK_LOSS_UNPAIRED);
		return;
	}
	now = now_on(cpu);
	advance(cpu, task, state, &now);
	state->item.open = false;
	if (state->item.wanted)
		record_run(ctx, cpu, &state->item, SOURCE_WORK, now.ns);
}

/* An item of a BH workqueue runs like a tasklet. */
static __always_inline void start_bh_item(struct cpu *cpu, struct work_struct *work)
{
	struct instant now = now_on(cpu);

	open_run(&cpu->deferred, &now);
	describe_item(cpu, &cpu->deferred, cpu->origin_label, work, true);
}

/* For `latency`, an item is of no more interest once it starts. */
static __always_inline void sample_item(struct cpu *cpu, struct work_struct *work)
{
	struct run run = { .start_ns = bpf_ktime_get_ns() };
	char label[KWORK_LABEL_SIZE] __attribute__((aligned(8)));

	describe_item(cpu, &run, label, work, false);
}

SEC("tp_btf/workqueue_execute_end")
int BPF_PROG(on_item_end)
{
	struct cpu *cpu = any_cpu();

	if (!cpu)
		return 0;
	hold(cpu);
	if (!cpu->softirq.open)
		end_item(ctx, cpu);
	else if (cpu->deferred.open)
		close_soft_run(ctx, cpu, &cpu->deferred, SOURCE_WORK, cpu->deferred.wanted);
	let_go(cpu);
	return 0;
}

SEC("tp_btf/workqueue_execute_start")
int BPF_PROG(on_item_start, struct work_struct *work)
{
	struct cpu *cpu = any_cpu();

	if (!cpu)
		return 0;
	hold(cpu);
	if (!config.runtimes)
		sample_item(cpu, work);
	else if (cpu->softirq.open)
		start_bh_item(cpu, work);
	else
		start_item(cpu, work);
	let_go(cpu);
	return 0;
}

/* This fires for every item, but only one that max_active held back is marked inactive. */
SEC("tp_btf/workqueue_activate_work")
int BPF_PROG(on_item_activated, struct work_struct *work)
{
	__u64 key = (__u64)work;
	struct request *request;

	if (!(work->data.counter & WORK_STRUCT_INACTIVE))
		return 0;
	request = bpf_map_lookup_elem(&queued, &key);
	if (request)
		request->inactive_ns = excess(bpf_ktime_get_ns(), request->queued_ns);
	return 0;
}

SEC("tp_btf/workqueue_queue_work")
int BPF_PROG(on_item_queued, int wished_cpu, void *pool, struct work_struct *work)
{
	struct request request = { .id.address = (__u64)work->func }, *earlier;
	__u64 key = (__u64)work, earlier_key = key + EARLIER;
	struct cpu *cpu = any_cpu();

	if (!cpu)
		return 0;
	find_origin(cpu, &request);
	earlier = bpf_map_lookup_elem(&queued, &key);
	if (earlier)
		bpf_map_update_elem(&queued, &earlier_key, earlier, BPF_ANY);
	request.queued_ns = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&queued, &key, &request, BPF_ANY))
		count_loss(KWORK_LOSS_QUEUED_FULL);
	return 0;
}
