/* Where runs end up: in the sums of a row, and for timehist in the ring buffer. */
#pragma once

#include "kwork/cpu.h"
#include "lib/target_mark.h"

struct thread {
	struct target_mark mark;
};

#include "lib/target.h"

DEFINE_MAP(slots, BPF_MAP_TYPE_ARRAY, 1, __u32, struct kwork_row);
DEFINE_MAP(rows, BPF_MAP_TYPE_HASH, 1, struct kwork_key, struct kwork_row);
/* What the loader has found not to match -n. */
DEFINE_MAP(muted, BPF_MAP_TYPE_HASH, 1, struct kwork_id, __u8);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

static const struct kwork_row blank_row;

static __always_inline bool shows(enum kwork_type type)
{
	return config.shown & KWORK_BIT(type);
}

/* Whether what runs as, or on top of, `task` belongs in the rows. */
static __always_inline bool concerns(struct task_struct *task)
{
	return !config.narrowed || target_thread(task);
}

static __always_inline bool concerns_current(void)
{
	return !config.narrowed || target_thread(bpf_get_current_task_btf());
}

static __always_inline struct kwork_row *slot_row(const struct cpu *cpu, __u32 slot)
{
	return array_at(&slots, kwork_slot_index(cpu->setup.number, cpu->epoch, slot));
}

static __noinline struct kwork_row *hashed_row(const struct cpu *cpu, const struct run *run)
{
	struct kwork_key key = { run->id, cpu->setup.number, cpu->epoch };
	struct kwork_row *row = bpf_map_lookup_elem(&rows, &key);

	if (row)
		return row;
	bpf_map_update_elem(&rows, &key, &blank_row, BPF_NOEXIST);
	row = bpf_map_lookup_elem(&rows, &key);
	if (!row) {
		count_loss(KWORK_LOSS_ROWS_FULL);
		return slot_row(cpu, SLOT_OVERFLOW + run->id.source);
	}
	if (run->label)
		bpf_probe_read_kernel_str(row->label, sizeof(row->label), run->label);
	return row;
}

/* Callers pass `kind`, which is the run's source or one stored like it, as a constant. */
static __always_inline struct kwork_row *row_of(const struct cpu *cpu, const struct run *run,
						enum kwork_source kind)
{
	if (kind == SOURCE_SOFTIRQ && run->id.number < KWORK_SOFTIRQS)
		return slot_row(cpu, SLOT_SOFTIRQ + run->id.number);
	if (kind == SOURCE_VECTOR)
		return slot_row(cpu, SLOT_VECTOR + run->id.number);
	return hashed_row(cpu, run);
}

static __always_inline void add_sample(struct kwork_row *row, __u64 ns, __u64 start_ns,
				       __u64 end_ns)
{
	row->sums.count++;
	row->buckets[histogram_bucket(ns)]++;
	if (ns >= row->sums.max_ns) {
		row->sums.max_ns = ns;
		row->sums.max_start_ns = start_ns;
		row->sums.max_end_ns = end_ns;
	}
}

static __always_inline bool is_slow(const struct run *run, __u64 end_ns)
{
	__u64 ns = run->id.source == SOURCE_WORK ? end_ns - run->start_ns : run->ran_ns;

	return ns >= config.threshold_ns ||
	       (run->delay_ns != KWORK_NO_DELAY && run->delay_ns >= config.threshold_ns);
}

static __always_inline void take_stack(void *ctx, struct kwork_event *event)
{
	long size = bpf_get_stack(ctx, event->stack, config.max_stack * sizeof(__u64), 0);

	if (size < 0)
		count_loss(KWORK_LOSS_STACK);
	else
		event->depth = (__u64)size / sizeof(__u64);
}

static __noinline int send_event(void *ctx, const struct cpu *cpu, const struct run *run,
				 __u64 end_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kwork_event *event;

	if (!is_slow(run, end_ns) || (config.mutes && bpf_map_lookup_elem(&muted, &run->id)))
		return 0;
	event = bpf_ringbuf_reserve(&events, sizeof(*event) + config.max_stack * sizeof(__u64), 0);
	if (!event)
		return count_loss(KWORK_LOSS_RING_FULL);
	event->id = run->id;
	event->start_ns = run->start_ns;
	event->end_ns = end_ns;
	event->runtime_ns = run->ran_ns;
	event->delay_ns = run->delay_ns;
	event->inactive_ns = run->inactive_ns;
	event->unhandled = run->unhandled;
	event->cpu = cpu->setup.number;
	event->pid = observed_pid(task);
	event->tid = observed_tid(task);
	event->depth = 0;
	event->label[0] = '\0';
	bpf_get_current_comm(event->comm, sizeof(event->comm));
	if (run->label)
		bpf_probe_read_kernel_str(event->label, sizeof(event->label), run->label);
	if (config.max_stack)
		take_stack(ctx, event);
	/* Waking the loader would take an interrupt, which would be one more event. */
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline void bill_to(struct kwork_row *row, struct run *run)
{
	row->sums.total_ns += run->ran_ns - run->billed_ns;
	run->billed_ns = run->ran_ns;
}

/* Puts the time of a run that goes on into the CPU and the epoch that it was spent in. */
static __always_inline void record_so_far(const struct cpu *cpu, struct run *run,
					  enum kwork_source kind, bool wanted)
{
	struct kwork_row *row = NULL;

	if (wanted && run->ran_ns != run->billed_ns && !cpu->setup.ignored)
		row = row_of(cpu, run, kind);
	if (row)
		bill_to(row, run);
	run->billed_ns = run->ran_ns;
}

static __always_inline void record_run(void *ctx, const struct cpu *cpu, struct run *run,
				       enum kwork_source kind, __u64 end_ns)
{
	struct kwork_row *row = cpu->setup.ignored ? NULL : row_of(cpu, run, kind);

	if (!row)
		return;
	bill_to(row, run);
	add_sample(row, run->ran_ns, run->start_ns, end_ns);
	if (kind == SOURCE_HANDLER)
		row->sums.unhandled += run->unhandled;
	if (kind == SOURCE_WORK)
		row->sums.elapsed_ns += end_ns - run->start_ns;
	if (config.events)
		send_event(ctx, cpu, run, end_ns);
}

/* Notes that a run, just opened, was due at `due_ns`, which is 0 if that was not seen. */
static __always_inline void record_delay(const struct cpu *cpu, struct run *run,
					 enum kwork_source kind, __u64 due_ns, bool wanted)
{
	struct kwork_row *row;

	if (due_ns)
		run->delay_ns = excess(run->start_ns, due_ns);
	if (config.runtimes || !wanted || cpu->setup.ignored)
		return;
	if (!due_ns) {
		count_loss(KWORK_UNKNOWN_DELAYS);
		return;
	}
	row = row_of(cpu, run, kind);
	if (!row)
		return;
	row->sums.total_ns += run->delay_ns;
	row->sums.inactive_ns += run->inactive_ns;
	add_sample(row, run->delay_ns, run->start_ns - run->delay_ns, run->start_ns);
}
