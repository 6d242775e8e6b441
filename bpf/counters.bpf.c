/*
 * Shares one counter per event and CPU among any number of threads or cgroups.
 *
 * Each CPU remembers whose account it is running for. When a context switch changes that, it reads
 * the counters and credits the account with what they have added. Unlike the kernel's own per-task
 * and per-cgroup events, this never reprograms a counter, and it costs nothing more for more
 * accounts. A switch within one account reads nothing.
 */
#include "abi/counters.h"
#include "lib/target_mark.h"

struct thread {
	struct target_mark mark;
};

#include "lib/counter_times.h"
#include "lib/last_run.h"
#include "lib/target.h"

#define ENOENT 2
#define FRACTION_BITS 16

const volatile __u32 event_count = 1, cpu_count = 1;
const volatile __u32 account_kind = ACCOUNT_FOR_ALL;
const volatile bool per_cpu = false;
/*
 * A bit for each event that needs no hardware counter, and so runs all the time, and for those of
 * them that count that time. One look at the clock serves them all, where the kernel takes one
 * each.
 */
const volatile __u64 steady_events = 0, clock_events = 0;
const volatile bool helper_gives_times = true;

/* The loader's: the period that each CPU enters as it is next asked to settle. 0: stopped. */
volatile __u16 next_period;
/* Running tasks may have changed cgroup, so the loader should have all CPUs settle. */
volatile bool tasks_moved;

struct ledger {
	struct account_key key;
	__u64 running; /* the task, by the last switch that was seen */
	__u64 cgroup; /* the one in `key` */
	bool charging; /* whether the running task is counted at all */
	bool renamed; /* so `charging` may be out of date */
	bool in_use;
	__u64 known; /* a bit for each of `last` that holds a reading */
	struct bpf_perf_event_value last[MAX_SHARED_EVENTS];
	struct counter_times times[MAX_SHARED_EVENTS];
	struct cgroup_entry scratch;
};

DEFINE_MAP(events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 1, __u32, __u32);
DEFINE_MAP(ledgers, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct ledger);
DEFINE_MAP(cgroups, BPF_MAP_TYPE_HASH, 1, __u64, struct cgroup_entry);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct account_key));
	__uint(value_size, sizeof(struct account));
} accounts SEC(".maps");

static const struct account empty_account = {};

struct naming {
	const struct cgroup *cgroup;
	struct cgroup_entry *entry;
};

static long name_next_cgroup(__u32 depth, struct naming *naming)
{
	const struct cgroup *cgroup = naming->cgroup;
	const struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);
	__u64 id = BPF_CORE_READ(cgroup, kn, id);

	if (!cgroup || bpf_map_lookup_elem(&cgroups, &id))
		return 1;
	naming->entry->parent = parent ? BPF_CORE_READ(parent, kn, id) : 0;
	bpf_probe_read_kernel_str(naming->entry->name, CGROUP_NAME_SIZE,
				  BPF_CORE_READ(cgroup, kn, name));
	if (bpf_map_update_elem(&cgroups, &id, naming->entry, BPF_ANY))
		count_loss(LOSS_CGROUP_UNNAMED);
	naming->cgroup = parent;
	return 0;
}

/* Named here, since a cgroup may be gone by the time of the report. */
static __always_inline void name_cgroup(struct ledger *ledger)
{
	struct naming naming = { (const void *)ledger->cgroup, &ledger->scratch };
	const struct cgroup *cgroup = naming.cgroup;

	/* It may be gone already, if the running task was moved out of it. */
	if (BPF_CORE_READ(cgroup, kn, id) == ledger->key.who)
		bpf_loop(MAX_CGROUP_DEPTH, name_next_cgroup, &naming, 0);
	else
		count_loss(LOSS_CGROUP_UNNAMED);
}

static __always_inline struct account *open_account(struct ledger *ledger)
{
	const struct account_key *key = &ledger->key;
	struct account *account = bpf_map_lookup_elem(&accounts, key);

	if (account)
		return account;
	bpf_map_update_elem(&accounts, key, &empty_account, BPF_NOEXIST);
	account = bpf_map_lookup_elem(&accounts, key);
	if (!account)
		count_loss(LOSS_ACCOUNTS_FULL);
	else if (account_kind == ACCOUNT_PER_CGROUP)
		name_cgroup(ledger);
	return account;
}

/* Takes back the part of `now` that falls into the last `spared_ns`, at an even rate. */
static __always_inline void wind_back(struct bpf_perf_event_value *now,
				      const struct bpf_perf_event_value *last, __u64 spared_ns)
{
	__u64 elapsed = now->enabled - last->enabled;
	__u64 kept = elapsed > spared_ns ? ((elapsed - spared_ns) << FRACTION_BITS) / elapsed : 0;

	now->counter = last->counter + ((now->counter - last->counter) * kept >> FRACTION_BITS);
	now->running = last->running + ((now->running - last->running) * kept >> FRACTION_BITS);
	now->enabled = last->enabled + (elapsed * kept >> FRACTION_BITS);
}

static __always_inline long read_counter(__u32 index, struct ledger *ledger, __u64 time_ns,
					 struct bpf_perf_event_value *to)
{
	__u32 slot = index * cpu_count + bpf_get_smp_processor_id();
	bool steady = steady_events >> index & 1;
	long count;

	if (helper_gives_times && !steady)
		return bpf_perf_event_read_value(&events, slot, to, sizeof(*to));
	count = (long)(clock_events >> index & 1 ? time_ns : bpf_perf_event_read(&events, slot));
	*to = (struct bpf_perf_event_value){ count, time_ns, time_ns };
	if (!helper_gives_times && !steady && count >= 0)
		to->running = running_time(&ledger->times[index], &events, slot, time_ns);
	return min(count, 0);
}

static __always_inline void read_event(__u32 index, struct ledger *ledger, struct account *account,
				       __u64 time_ns, __u64 spared_ns)
{
	struct bpf_perf_event_value now, *last = &ledger->last[index];
	long err = read_counter(index, ledger, time_ns, &now);
	__u64 bit = 1ULL << index;

	if (err) {
		ledger->known &= ~bit;
		/* An empty slot: this CPU has no such counter. */
		if (account && err != -ENOENT)
			account->failed |= bit;
		return;
	}
	if (!(ledger->known & bit))
		*last = now;
	if (spared_ns)
		wind_back(&now, last, spared_ns);
	if (account) {
		account->readings[index].count += now.counter - last->counter;
		account->readings[index].enabled_ns += now.enabled - last->enabled;
		account->readings[index].running_ns += now.running - last->running;
	}
	ledger->known |= bit;
	*last = now;
}

/*
 * Credits the account that this CPU has been running for, but for the last `spared_ns`. A global
 * function, so that the verifier goes through its loop only once.
 */
__noinline int settle(__u64 spared_ns)
{
	struct ledger *ledger = array_at(&ledgers, 0);
	__u64 time_ns = steady_events || !helper_gives_times ? bpf_ktime_get_ns() : 0;
	struct account *account;

	if (!ledger)
		return 0;
	account = ledger->charging ? open_account(ledger) : NULL;
	if (account && account_kind == ACCOUNT_PER_THREAD) {
		const struct task_struct *task = (const void *)ledger->running;

		if (!account->tid) {
			account->pid = observed_pid(task);
			account->tid = observed_tid(task);
		}
		/* Each time, as an exec changes it. */
		bpf_core_read(account->comm, COMM_SIZE, &task->comm);
	}
	for (__u32 index = 0; index < MAX_SHARED_EVENTS && index < event_count; index++)
		read_event(index, ledger, account, time_ns, spared_ns);
	return 0;
}

static __always_inline bool is_counted(struct task_struct *task)
{
	if (target.by_id || target.by_comm)
		return target_thread(task);
	if (target.cgroup_id && !in_target_cgroup(task))
		return false;
	return account_kind != ACCOUNT_PER_THREAD || is_observable(task);
}

/* Settles and goes on for `task`, unless it has the same account and this is not `forced`. */
static __always_inline bool change_account(struct ledger *ledger, struct task_struct *task,
					   __u16 period, bool forced, __u64 spared_ns)
{
	struct account_key key = { .period = period };
	bool counted = period && is_counted(task);

	if (account_kind == ACCOUNT_PER_CGROUP)
		key.who = task->cgroups->dfl_cgrp->kn->id;
	if (account_kind == ACCOUNT_PER_THREAD) {
		key.who = task->start_time;
		key.tid = task->pid;
	}
	/* A thread runs on one CPU at a time. No other account may be shared among CPUs. */
	if (per_cpu || account_kind != ACCOUNT_PER_THREAD)
		key.cpu = bpf_get_smp_processor_id();
	if (!forced && counted == ledger->charging &&
	    (!counted || (key.who == ledger->key.who && key.tid == ledger->key.tid)))
		return false;
	settle(spared_ns);
	ledger->key = key;
	ledger->charging = counted;
	if (account_kind == ACCOUNT_PER_CGROUP)
		ledger->cgroup = (__u64)task->cgroups->dfl_cgrp;
	return true;
}

/* The probe did not run for the switch to `task`. The scheduler knows how long ago that was. */
static __always_inline void make_up_for_switch(struct ledger *ledger, struct task_struct *task)
{
	__u64 ran_ns = length_of_last_run(task);

	if (change_account(ledger, task, ledger->key.period, false, task->pid ? ran_ns : ~0ULL))
		count_loss(LOSS_SWITCH_UNSEEN);
	ledger->running = (__u64)task;
}

static __always_inline void hand_over(struct ledger *ledger, struct task_struct *from,
				      struct task_struct *to, __u16 period, bool forced)
{
	if (ledger->running != (__u64)from)
		make_up_for_switch(ledger, from);
	else if (target.by_comm && ledger->renamed)
		ledger->charging = ledger->key.period && is_counted(from);
	ledger->renamed = false;
	change_account(ledger, to, period, forced, 0);
	ledger->running = (__u64)to;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct ledger *ledger = array_at(&ledgers, 0);

	if (!ledger)
		return 0;
	/* Newer kernels may preempt reconsider(), half way through the counts. */
	if (ledger->in_use)
		return count_loss(LOSS_SWITCH_UNSEEN);
	hand_over(ledger, prev, next, ledger->key.period, false);
	return 0;
}

/* For what changes the running task's account without a switch. Interrupts may be on. */
static __always_inline int reconsider(bool renamed)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct ledger *ledger = array_at(&ledgers, 0);

	if (!ledger || ledger->in_use)
		return 0;
	ledger->in_use = true;
	asm volatile("" ::: "memory");
	hand_over(ledger, task, task, ledger->key.period, renamed);
	ledger->renamed = renamed;
	asm volatile("" ::: "memory");
	ledger->in_use = false;
	return 0;
}

/* COMMAND counts from its exec, which target_on_exec has just seen. */
SEC("tp_btf/sched_process_exec")
int on_exec(void *ctx)
{
	return reconsider(false);
}

/* This comes before the new name is in place, so that is looked at when the time is settled. */
SEC("tp_btf/task_rename")
int on_rename(void *ctx)
{
	return reconsider(true);
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(void *ctx)
{
	tasks_moved = true;
	return reconsider(false);
}

/* Run by the loader on each CPU in turn, from an interrupt. Returns 1 to be run again. */
SEC("raw_tp")
int settle_cpu(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct ledger *ledger = array_at(&ledgers, 0);

	if (!ledger)
		return 0;
	if (ledger->in_use)
		return 1;
	hand_over(ledger, task, task, next_period, true);
	return 0;
}
