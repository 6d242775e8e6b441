/* Some runtimes name their threads without telling the kernel. The loader looks those names up. */
#pragma once

#include "abi/waits.h"
#include "unwind/user.h"

/* A name is looked up again whenever the thread has become twice as old, within these bounds. */
#define FIRST_RENAMING_NS 50000000ULL
#define LATEST_RENAMING_NS 10000000000ULL

struct thread_name thread_names[THREAD_NAME_SLOTS];

/* `comm` is aligned, and has the kernel's name. */
static __always_inline void use_script_name(void *comm, __u32 pid, __u32 tid)
{
	const volatile struct thread_name *known = &thread_names[bounded(tid, THREAD_NAME_SLOTS)];
	__u64 *words = comm, name[2];

	if (!has_runtimes() || !known->key)
		return;
	name[0] = known->name[0];
	name[1] = known->name[1];
	if (known->key != thread_name_key(pid, tid, words, name))
		return;
	words[0] = name[0];
	words[1] = name[1];
}

/* For the current task, whose stack has just been walked. Returns when to ask again. */
__noinline __u64 ask_for_script_name(struct walker *walker, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct script_thread_record *record;

	if (!walker)
		return 0;
	record = &walker->named_thread;
	record->header.kind = RECORD_SCRIPT_THREAD;
	record->runtime = walker->script.layout.image;
	record->identity = walker->script.identity;
	record->witness = witness_of(task);
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	if (!send(record, sizeof(*record), now - task->start_time < FIRST_RENAMING_NS))
		count_loss(LOSS_RING_FULL);
	return now + min(max(now - task->start_time, FIRST_RENAMING_NS), LATEST_RENAMING_NS);
}
