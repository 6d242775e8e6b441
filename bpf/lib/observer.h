/* The loader's own process, and ids as its pid namespace sees them. */
#pragma once

#include "lib/in_place.h"

struct {
	__u64 pid_namespace;
	__u32 level;
	int tgid; /* in the initial namespace */
	__u32 reader; /* its child that reads files, as the loader sees it; 0 without one */
} observer;

static __always_inline const struct upid *upid_at(const struct pid *pid, __u32 level)
{
	return (const void *)pid + bpf_core_field_offset(pid->numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* Run once by the loader, in its own context, before anything is attached. */
SEC("raw_tp")
int observer_introduce(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	const struct upid *upid = upid_at(pid, level);

	learn_registers_offset();
	observer.level = level;
	observer.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	observer.tgid = BPF_CORE_READ(task, tgid);
	return 0;
}

/* The number of the struct pid at `address`; 0 outside the observer's namespace. */
__noinline __u32 observed_number(__u64 address)
{
	const struct pid *pid = (const void *)address;
	const struct upid *upid = upid_at(pid, observer.level);

	if (READ_MEMBER(pid, level) < observer.level ||
	    (__u64)READ_MEMBER(upid, ns) != observer.pid_namespace)
		return 0;
	return READ_MEMBER(upid, nr);
}

/* These take any pointer to a task, whether or not the verifier knows its type. */
static __always_inline __u32 observed_tid(const struct task_struct *task)
{
	return observed_number((__u64)READ_MEMBER(task, thread_pid));
}

static __always_inline __u32 observed_pid(const struct task_struct *task)
{
	return observed_number((__u64)READ_MEMBER(READ_MEMBER(task, group_leader), thread_pid));
}
