/*
 * What the finders of all kinds of object share. A finder works out a hash of what the name will be
 * made of, which must be cheap, and reads the name itself only if the loader does not have it:
 *
 *	if (is_new_object(search, OBJECT_PIPE, inode)) {
 *		search->record.facts.form = NAME_PIPE;
 *		search->record.facts.number = inode;
 *		announce_object(search);
 *	}
 */
#pragma once

#include "abi/objects.h"
#include "calls.h"
#include "lib/announce.h"
#include "lib/observer.h"
#include "lib/path.h"
#include "objects/lock_search.h"

#define KNOWN_OBJECT_WAYS 4
#define FILE_MEMOS 256
#define SEARCHED_STACK_WORDS 384
#define COPIED_POLL_ENTRIES 3
/* So many words of a stack may be taken for the one that is wanted, and be found wrong. */
#define MOST_LOOKALIKES 16

#define container_by_core(pointer, type, member) \
	((const type *)((__u64)(pointer)-bpf_core_field_offset(type, member)))

/* See objects/memo.h. */
struct file_memo {
	__u64 file, inode_number;
	__u64 witness, witness_value;
	__u64 id;
	__u32 generation;
};

/* Scratch space. Kernel pointers are plain numbers here, so that global functions may have them. */
struct object_search {
	__u64 task, regs, descriptors; /* of the sleeper; the last is its array of files */
	__u32 descriptor_count;
	__u64 arguments[CALL_ARGUMENTS];
	__u32 call, state;
	bool late; /* the wait began some time ago */
	__u64 waker; /* the task that ends the wait, if one does */
	__u64 place; /* whose allowance of new objects it uses; 0 for no limit */
	__u64 holder; /* a task, which a finder may set before it calls is_new_object() */
	__u64 id; /* the result */
	struct lock_search lock;
	struct object_record record;
	__u64 stack[SEARCHED_STACK_WORDS];
	__u64 poll[8 * (COPIED_POLL_ENTRIES + 1)]; /* the start of a struct poll_wqueues */
	/* These two outlast a search. */
	struct file_memo memos[FILE_MEMOS];
	__u64 poll_depths[2];
};

/* As with walkers, the hooks have one for each CPU, and the iterators one of their own. */
DEFINE_MAP(object_searches, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct object_search);
static struct object_search iterator_search;

/*
 * Objects can be without number, so they do not go into `seen`, where they would crowd out stacks.
 * This is only a cache: what drops out of it is announced again.
 */
struct known_objects {
	__u64 tags[KNOWN_OBJECT_WAYS];
};

/* The loader sizes both. An allowance is the time up to which it has been spent. */
DEFINE_MAP(known_objects, BPF_MAP_TYPE_ARRAY, 1, __u32, struct known_objects);
DEFINE_MAP(object_allowances, BPF_MAP_TYPE_ARRAY, 1, __u32, __u64);

static __always_inline struct task_struct *searched_task(const struct object_search *search)
{
	return (void *)search->task;
}

/* `foreign` is NULL for the current task. Any other needs a sleepable program. */
static __always_inline long read_user(void *to, __u32 size, __u64 from, struct task_struct *foreign)
{
	return foreign ? bpf_copy_from_user_task(to, size, (void *)from, foreign, 0) :
			 bpf_probe_read_user(to, size, (void *)from);
}

/* The sleeper's struct file for a descriptor, or 0. */
static __always_inline __u64 file_at(const struct object_search *search, __u32 descriptor)
{
	if (descriptor >= search->descriptor_count)
		return 0;
	return read_word((const __u64 *)search->descriptors + descriptor);
}

/* Copies the outermost part of the sleeper's kernel stack. Returns the address of its word 0. */
static __always_inline __u64 read_outer_stack(struct object_search *search)
{
	__u64 start = search->regs - sizeof(search->stack);

	bpf_probe_read_kernel(search->stack, sizeof(search->stack), (void *)start);
	return start;
}

/*
 * The last word of that copy that is `value`, or SEARCHED_STACK_WORDS. It is cleared, so that
 * another call finds the one before it.
 */
__noinline __u32 find_on_stack(struct object_search *search, __u64 value)
{
	if (!search)
		return SEARCHED_STACK_WORDS;
#pragma unroll 16
	for (int word = SEARCHED_STACK_WORDS - 1; word >= 0; word--) {
		if (search->stack[word] == value) {
			search->stack[word] = 0;
			return word;
		}
	}
	return SEARCHED_STACK_WORDS;
}

/* 0 if it has gone. `pid` may be any word. */
static __always_inline __u64 task_of_pid(const struct pid *pid)
{
	__u64 link = pid ? (__u64)BPF_CORE_READ(pid, tasks[0].first) : 0;

	return link ? (__u64)container_by_core(link, struct task_struct, pid_links) : 0;
}

static __always_inline struct known_objects *known_like(__u64 id)
{
	return array_at(&known_objects, (id >> 16) % KNOWN_OBJECT_SETS);
}

static __always_inline bool is_known_object(__u64 id)
{
	const struct known_objects *known = known_like(id);
	__u64 tag = id + generation;

	return known && (known->tags[0] == tag || known->tags[1] == tag || known->tags[2] == tag ||
			 known->tags[3] == tag);
}

static __always_inline bool take_allowance(__u64 place)
{
	__u64 *spent_to = array_at(&object_allowances, (place >> 16) % OBJECT_ALLOWANCES);
	__u64 now = bpf_ktime_get_ns();

	if (!spent_to || *spent_to > now + (NEW_OBJECTS_AT_ONCE - 1) * NEW_OBJECT_EVERY_NS)
		return false;
	*spent_to = max(*spent_to, now) + NEW_OBJECT_EVERY_NS;
	return true;
}

/*
 * Sets the search's result. Returns true if the caller is to fill in the record, which is blank but
 * for the kind and the holder, and announce it.
 */
__noinline int is_new_object(struct object_search *search, __u32 kind, __u64 hash)
{
	const struct task_struct *holder;
	struct object_facts *facts;

	if (!search)
		return false;
	holder = (const void *)search->holder;
	if (holder)
		hash = mix(mix(mix(hash, READ_MEMBER(holder, pid)), read_word(holder->comm)),
			   read_word(holder->comm + 8));
	search->id = object_id(kind, hash);
	if (is_known_object(search->id))
		return false;
	if (search->place && !take_allowance(search->place)) {
		search->id = kind;
		return false;
	}
	facts = &search->record.facts;
	*facts = (struct object_facts){ .kind = kind };
	search->record.text[0] = 0;
	search->record.path.size = search->record.path.size_in_root = 0;
	if (holder) {
		facts->holder_pid = observed_pid(holder);
		facts->holder_tid = observed_tid(holder);
		BPF_CORE_READ_STR_INTO(&facts->holder_comm, holder, comm);
	}
	return true;
}

/* Half of the ring buffer is kept for stacks and waits. */
__noinline int announce_object(struct object_search *search)
{
	struct object_record *record;
	struct known_objects *known;

	if (!search)
		return 0;
	record = &search->record;
	record->header.kind = RECORD_OBJECT;
	record->id = search->id;
	known = known_like(search->id);
	if (!known || ring_above(4) ||
	    !send(record, filled_size(record, path.names, record->path.size), ring_above(2))) {
		search->id = record->facts.kind;
		return 0;
	}
	for (int way = KNOWN_OBJECT_WAYS - 1; way; way--)
		known->tags[way] = known->tags[way - 1];
	known->tags[0] = search->id + generation;
	return 0;
}
