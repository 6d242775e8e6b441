/*
 * Describes other programs' perf events: on demand, all that are open (an iterator over every
 * descriptor), and each as it is closed. Nothing here takes a lock, so all of it is safe in NMI.
 */
#pragma once

#include "abi/perf_event.h"
#include "lib/loss.h"
#include "lib/observer.h"
#include "perf.h"

#define MAX_CHILDREN 65536
#define RESERVE_TRIES 8
#define CLOCK_DRIFT_NS 50000

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PAGE_SIZE_MIN);
} records SEC(".maps");

/* Set by the loader once all is attached, as attaching a kprobe is itself opening an event. */
volatile bool live;

/* From CLOCK_MONOTONIC to the scheduler's clock, by which perf keeps time. */
__s64 clock_offset;
bool clock_known;

/* In NMI the kernel gives up if another CPU holds the ring's lock, which is never for long. */
static __always_inline void *reserve_record(__u64 size)
{
#pragma nounroll
	for (int try = 0; try < RESERVE_TRIES; try++) {
		void *record = bpf_ringbuf_reserve(&records, size, 0);

		if (record)
			return record;
	}
	count_loss(LOSS_RECORDS_FULL);
	return NULL;
}

static __always_inline void submit_record(void *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* Run by the loader just after it wakes. Lateness only lowers the sample, so the greatest wins. */
SEC("raw_tp")
int perf_compare_clocks(void *ctx)
{
	struct task_struct___perf *task = (void *)bpf_get_current_task();
	__s64 sample;

	if (!bpf_core_field_exists(task->sched_info.last_arrival))
		return 0;
	sample = (__s64)(BPF_CORE_READ(task, sched_info.last_arrival) - bpf_ktime_get_ns());
	clock_offset = clock_known ? max(sample, clock_offset - CLOCK_DRIFT_NS) : sample;
	clock_known = true;
	return 0;
}

#define WORD_OF(pointer, member) \
	read_word((const void *)(pointer) + bpf_core_field_offset((pointer)->member))

static __always_inline const struct perf_event *opened_event(const struct perf_event *event)
{
	return BPF_CORE_READ(event, parent) ?: event;
}

static __always_inline bool is_of_cgroup(const struct perf_event *event)
{
	return bpf_core_field_exists(event->cgrp) && BPF_CORE_READ(event, cgrp);
}

/* Not hw.sample_period, which drivers also set for events that only count. */
static __always_inline bool event_is_sampling(const struct perf_event *event)
{
	return read_word((const void *)event + bpf_core_field_offset(event->attr) +
			 offsetof(struct perf_event_attr, sample_period));
}

static __always_inline void describe_task(const struct task_struct *task, struct perf_actor *actor)
{
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	*actor = (struct perf_actor){};
	if (!task || task == TASK_TOMBSTONE)
		return;
	actor->pid = observed_tid(leader);
	actor->tid = observed_tid(task);
	bpf_core_read_str(actor->comm, sizeof(actor->comm), &leader->comm);
}

static __noinline void describe_event(const struct perf_event *instance, struct perf_identity *to)
{
	const struct perf_event *event = opened_event(instance);
	const struct task_struct *owner = BPF_CORE_READ(event, owner);
	const struct task_struct *watched = BPF_CORE_READ(event, hw.target);

	to->id = BPF_CORE_READ(event, id);
	to->leader_id = BPF_CORE_READ(event, group_leader, id);
	bpf_core_read(to->attr, sizeof(to->attr), &event->attr);
	describe_task(owner, &to->owner);
	describe_task(watched, &to->watched);
	bpf_probe_read_kernel_str(to->pmu, sizeof(to->pmu), BPF_CORE_READ(event, pmu, name));
	to->cpu = BPF_CORE_READ(event, cpu);
	to->traits = BPF_CORE_READ(event, event_caps) & PERF_EV_CAP_SOFTWARE ? TRAIT_SOFTWARE : 0;
	to->traits |= watched ? TRAIT_OF_TASK : 0;
	to->traits |= is_of_cgroup(event) ? TRAIT_OF_CGROUP : 0;
	to->traits |= owner == TASK_TOMBSTONE ? TRAIT_KERNEL_OWNED : 0;
	to->traits |= BPF_CORE_READ(event, rb) ? TRAIT_HAS_RING : 0;
}

/* A member stops with its leader. */
static __always_inline int effective_state(const struct perf_event *event)
{
	int leader = BPF_CORE_READ(event, group_leader, state);

	return leader <= PERF_EVENT_STATE_OFF ? leader : BPF_CORE_READ(event, state);
}

/* A context's clock runs while it is on a CPU, but is written down only when something changes. */
static __always_inline __u64 context_time(const struct perf_event_context *context)
{
	const struct perf_event_context___time_ctx *newer = (const void *)context;
	__u64 time, stamp, now = bpf_ktime_get_ns() + clock_offset;

	if (bpf_core_field_exists(context->timestamp)) {
		time = BPF_CORE_READ(context, time);
		stamp = BPF_CORE_READ(context, timestamp);
	} else {
		time = BPF_CORE_READ(newer, time.time);
		stamp = BPF_CORE_READ(newer, time.stamp);
	}
	if (clock_known && BPF_CORE_READ(context, is_active) && now > stamp)
		time += now - stamp;
	return time;
}

struct family {
	const void *head, *link;
	__u64 enabled_ns, running_ns;
};

/* What read(2) would give. A cgroup's events keep another clock, brought up to date at switches. */
static __noinline void add_times(const struct perf_event *event, struct family *sum)
{
	__s64 recent =
		(__s64)(context_time(BPF_CORE_READ(event, ctx)) - BPF_CORE_READ(event, tstamp));
	int state = effective_state(event);

	if (recent < 0 || is_of_cgroup(event))
		recent = 0;
	sum->enabled_ns += BPF_CORE_READ(event, total_time_enabled) +
			   (state >= PERF_EVENT_STATE_INACTIVE ? recent : 0);
	sum->running_ns += BPF_CORE_READ(event, total_time_running) +
			   (state == PERF_EVENT_STATE_ACTIVE ? recent : 0);
}

static long add_next_child(__u32 index, struct family *family)
{
	const void *next = (const void *)read_word(family->link);

	/* A child that is taken off the list meanwhile points to itself. */
	if (!next || next == family->head || next == family->link)
		return 1;
	family->link = next;
	add_times(next - bpf_core_field_offset(struct perf_event, child_list), family);
	return 0;
}

static __always_inline enum perf_state state_of(const struct perf_event *event)
{
	switch (effective_state(event)) {
	case PERF_EVENT_STATE_ACTIVE:
		return STATE_COUNTING;
	case PERF_EVENT_STATE_INACTIVE:
		return STATE_WAITING;
	case PERF_EVENT_STATE_ERROR:
		return STATE_ERROR;
	default:
		return STATE_OFF;
	}
}

static __always_inline void take_snapshot(const struct perf_event *event, struct perf_snapshot *to)
{
	const void *children = (const void *)event + bpf_core_field_offset(event->child_list);
	struct family family = {
		.head = children,
		.link = children,
		.enabled_ns = WORD_OF(event, child_total_time_enabled),
		.running_ns = WORD_OF(event, child_total_time_running),
	};

	add_times(event, &family);
	if (bpf_loop(MAX_CHILDREN, add_next_child, &family, 0) == MAX_CHILDREN)
		count_loss(LOSS_TOO_MANY_CHILDREN);
	to->kind = RECORD_SNAPSHOT;
	to->state = state_of(event);
	to->time_ns = bpf_ktime_get_ns();
	to->enabled_ns = family.enabled_ns;
	to->running_ns = family.running_ns;
	to->on_cpu = BPF_CORE_READ(event, oncpu);
	to->idx = BPF_CORE_READ(event, hw.idx);
	describe_event(event, &to->event);
}

/* Returns 0, as a hook does. */
static __always_inline int send_snapshot(const struct perf_event *event, bool closed)
{
	struct perf_snapshot *snapshot = reserve_record(sizeof(*snapshot));

	if (!snapshot)
		return 0;
	take_snapshot(event, snapshot);
	if (closed)
		snapshot->state = STATE_CLOSED;
	submit_record(snapshot);
	return 0;
}

/* By its name, as the address of perf_fops is in kallsyms only with CONFIG_KALLSYMS_ALL. */
static __always_inline bool is_perf_file(const struct file___perf *file)
{
	static const char wanted[] = "[perf_event]";
	const struct dentry___perf *dentry = BPF_CORE_READ(file, f_path.dentry);
	char name[sizeof(wanted)];

	if (BPF_CORE_READ(dentry, d_sb, s_magic) != ANON_INODE_FS_MAGIC)
		return false;
	bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(dentry, d_name.name));
	return bpf_strncmp(name, sizeof(name), wanted) == 0;
}

SEC("iter/task_file")
int perf_list_events(struct bpf_iter__task_file___perf *ctx)
{
	const struct task_struct *holder = ctx->task;
	const struct file___perf *file = ctx->file;
	struct perf_snapshot snapshot = {};

	if (!file)
		return 0;
	if (!holder || holder->tgid == observer.tgid || !is_perf_file(file))
		return 0;
	take_snapshot(BPF_CORE_READ(file, private_data), &snapshot);
	/* The thread that opened it has exited. */
	if (!snapshot.event.owner.comm[0])
		describe_task(holder, &snapshot.event.owner);
	bpf_seq_write(ctx->meta->seq, &snapshot, sizeof(snapshot));
	return 0;
}
