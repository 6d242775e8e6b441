#include "stacks/store.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"
#include "loader/interrupt_frames.h"
#include "loader/ksyms.h"

/* Where the default kernel.perf_event_max_stack stops, less the frames that are skipped. */
#define CUT_KERNEL_FRAMES 125

struct stored_stack {
	uint64_t id;
	UT_hash_handle hh;
	const struct stack *named; /* NULL until asked for */
	uint32_t depth;
	enum walk_end end : 8;
	bool kernel; /* then the frames' offsets are addresses */
	bool used;
	struct frame *frames; /* NULL once it has its final name */
	struct interrupt_view interrupt[]; /* one, for a kernel stack */
};

struct named_frame {
	struct frame frame;
	const struct stack *functions;
	UT_hash_handle hh;
};

struct stack_store store_new(struct images *images, struct kernel_namer kernel, __u64 *boundaries,
			     size_t limit)
{
	return (struct stack_store){
		.images = images, .kernel = kernel, .boundaries = boundaries, .limit = limit
	};
}

/* Kernel addresses are left out: they would give away where the kernel is. */
static const struct stack_frame *kernel_frame(struct stack_store *store, const char *name)
{
	static const struct code_file kernel = { "[kernel.kallsyms]", NULL };
	const struct stack_frame frame = { .kind = FRAME_KERNEL,
					   .name = name,
					   .place.file = store->places ? &kernel : NULL };

	return frame_intern(&store->pool, frame);
}

static struct stored_stack *add(struct stack_store *store, uint64_t id, size_t depth, bool kernel)
{
	struct stored_stack *stored =
		xcalloc(1, sizeof(*stored) + kernel * sizeof(*stored->interrupt));

	stored->frames = xcalloc(depth + !depth, sizeof(*stored->frames));
	stored->id = id;
	stored->kernel = kernel;
	stored->used = true;
	stored->end = WALK_COMPLETE;
	stored->depth = depth;
	hash_add(store->table, id, stored);
	store->count++;
	store->added++;
	return stored;
}

static void stored_free(struct stored_stack *stored)
{
	free(stored->frames);
	free(stored);
}

bool store_keep(struct stack_store *store, uint64_t id)
{
	struct stored_stack *stored = hash_find(store->table, &id);

	if (stored)
		stored->used = true;
	return stored;
}

/* False for a native frame. */
static bool hold_script(struct stack_store *store, struct frame frame)
{
	if (!store->runtimes || !is_script_frame(frame))
		return false;
	runtimes_hold(store->runtimes, frame.image);
	return true;
}

void store_add_user(struct stack_store *store, uint64_t id, const struct frame *frames,
		    size_t depth, enum walk_end end)
{
	struct stored_stack *stored;

	if (store_keep(store, id))
		return;
	stored = add(store, id, depth, false);
	stored->end = end;
	for (size_t i = 0; i < depth; i++)
		stored->frames[i] = hold_script(store, frames[i]) ?
					    frames[i] :
					    images_meet(store->images, frames[i]);
}

uint64_t store_add_resumed(struct stack_store *store, const struct frame *frames, size_t depth,
			   enum walk_end end)
{
	uint64_t id = 0;

	for (size_t i = 0; i < depth; i++)
		id = hash_frame(id, frames[i]);
	id = stack_id(id, end);
	if (store->added >= store->limit && !hash_find(store->table, &id))
		return STACK_LOST;
	store_add_user(store, id, frames, depth, end);
	return id;
}

/* A BPF program has no name where bpf_jit_kallsyms is off. */
static bool is_own_frame(const char *name)
{
	static const char *const own[] = { "bpf_get_stack", "__bpf_get_stack", "0x", NULL };

	return ksyms_is_tracing(name) || starts_with_any(name, own);
}

static bool enters_softirq(const char *name)
{
	return streq(name, "handle_softirqs") || streq(name, "__do_softirq");
}

/* On the way out of an interrupt the thread acts for itself again, on top of the entry's frames. */
static bool is_threads_own_work(const char *name)
{
	static const char *const own[] = { "irqentry_exit",    "exit_to_user_mode", "arm64_exit_to",
					   "do_notify_resume", "arch_do_signal",    "get_signal",
					   "task_work_run",    "__schedule",	    NULL };

	return starts_with_any(name, own);
}

/* Also tells the BPF side where to cut, so that what was interrupted makes no more stacks. */
static void find_interrupt(struct stack_store *store, struct stored_stack *stored,
			   const __u64 *addresses)
{
	const struct stack *whole = stored->named;

	stored->interrupt->stack = whole;
	for (size_t i = 0; i < whole->depth && !is_threads_own_work(whole->frames[i]->name); i++) {
		const char *hardirq = arch_interrupt_entered_by(whole->frames[i]->name);

		if (!hardirq && !enters_softirq(whole->frames[i]->name))
			continue;
		stored->interrupt->stack = stack_intern(&store->pool, whole->frames, i + 1);
		stored->interrupt->hardirq = hardirq ? intern(&store->pool, hardirq) : NULL;
		if (!store->boundaries[boundary_slot(addresses[i])])
			store->boundaries[boundary_slot(addresses[i])] = addresses[i];
		return;
	}
}

/* Of the frames between a tracepoint and its programs, tail calls may leave only bpf_trace_run. */
static bool runs_own_hook(const char *const *names, size_t count)
{
	static const char *const entries[] = { "__bpf_trace_sched_process_",
					       "__traceiter_sched_process_", NULL };
	static const char *const callers[] = { "kernel_clone", "exec_binprm", "bprm_execve", NULL };

	return starts_with_any(names[0], entries) ||
	       (count > 1 && after_prefix(names[0], "bpf_trace_run") &&
		starts_with_any(names[1], callers));
}

/* Newer kernels can preempt a thread in our hooks on fork and exec. Returns the frames left. */
static size_t drop_preempted_hook(const char **names, __u64 *addresses, size_t count)
{
	size_t entry = 0, kept = 0;

	while (entry < count && !runs_own_hook(names + entry, count - entry))
		entry++;
	for (size_t i = 0; i < count; i++) {
		if (entry < count && i <= entry + 1 && is_own_frame(names[i]))
			continue;
		addresses[kept] = addresses[i];
		names[kept++] = names[i];
	}
	return kept;
}

static void name_kernel_stack(struct stack_store *store, struct stored_stack *stored)
{
	const char *names[MAX_KERNEL_FRAMES + 1], *inner = NULL;
	const struct stack_frame *frames[MAX_KERNEL_FRAMES + 1];
	__u64 addresses[MAX_KERNEL_FRAMES + 1] = {};
	size_t count = 0;

	for (size_t i = 0; i < stored->depth; i++) {
		addresses[count] = stored->frames[i].offset;
		names[count] = inner =
			store->kernel.name(store->kernel.context, addresses[count], inner);
		count += count || !is_own_frame(names[count]);
	}
	count = drop_preempted_hook(names, addresses, count);
	for (size_t i = 0; i < count; i++)
		frames[i] = kernel_frame(store, names[i]);
	if (stored->depth >= CUT_KERNEL_FRAMES)
		frames[count++] = frame_mark(&store->pool, FRAME_TRUNCATED);
	stored->named = stack_intern(&store->pool, frames, count);
	find_interrupt(store, stored, addresses);
}

/* Named at once, for the sake of the boundaries. */
void store_add_kernel(struct stack_store *store, uint64_t id, const __u64 *addresses, size_t depth)
{
	struct stored_stack *stored;

	if (store_keep(store, id))
		return;
	stored = add(store, id, MIN(depth, MAX_KERNEL_FRAMES), true);
	for (size_t i = 0; i < stored->depth; i++)
		stored->frames[i].offset = addresses[i];
	name_kernel_stack(store, stored);
}

void store_forget_unused(struct stack_store *store)
{
	hash_sweep(store->table, used, stored_free);
	store->count = HASH_COUNT(store->table);
	hash_free(store->frames, free);
	pool_free(&store->pool);
	for (struct stored_stack *stored = store->table; stored; stored = stored->hh.next) {
		stored->named = NULL;
		if (stored->kernel)
			*stored->interrupt = (struct interrupt_view){};
		for (size_t i = 0; i < stored->depth && !stored->kernel; i++)
			if (!hold_script(store, stored->frames[i]))
				images_hold(store->images, stored->frames[i].image);
	}
}

void store_free(struct stack_store *store)
{
	hash_free(store->table, stored_free);
	hash_free(store->frames, free);
	pool_free(&store->pool);
}

static bool reaches_root(enum walk_end end)
{
	return end == WALK_COMPLETE || end == WALK_GAPS || end == WALK_NO_SCRIPTS;
}

/* Appends the functions at one frame, and returns whether their names are settled. */
static bool name_frame(struct stack_store *store, struct frame frame, frame_list *frames)
{
	struct named_frame *known = hash_find(store->frames, &frame);
	size_t first = frames->len;

	if (known) {
		for (size_t i = 0; i < known->functions->depth; i++)
			vec_push(frames, known->functions->frames[i]);
		return true;
	}
	if (!images_name(store->images, frame, store->places, &store->pool, frames))
		return false;
	known = xnew(struct named_frame);
	known->frame = frame;
	known->functions = stack_intern(&store->pool, frames->at + first, frames->len - first);
	hash_add(store->frames, frame, known);
	return true;
}

/* As name_frame(), for all frames of a stack that passes through a runtime. */
static bool name_scripted(struct stack_store *store, struct stored_stack *stored,
			  const struct installation *installation, frame_list *frames)
{
	autofree struct piece *pieces = xcalloc(stored->depth, sizeof(*pieces));
	struct arrangement stack = { installation,  store->images,
				     &store->pool,  pieces,
				     stored->depth, .is_whole = reaches_root(stored->end) };
	bool settled = true;

	for (size_t i = 0; i < stored->depth; i++) {
		struct frame frame = pieces[i].frame = stored->frames[i];

		if (is_script_frame(frame) || frame.image == IMAGE_SCRIPTS) {
			pieces[i].functions =
				runtimes_name_frame(store->runtimes, frame, &store->pool);
			continue;
		}
		settled &= name_frame(store, frame, frames);
		pieces[i].functions = stack_intern(&store->pool, frames->at, frames->len);
		frames->len = 0;
	}
	runtimes_arrange(&stack);
	if (stack.lacks_frames && stored->end == WALK_COMPLETE)
		stored->end = WALK_NO_SCRIPTS;
	vec_free(frames);
	*frames = stack.frames;
	return settled;
}

/* The result is kept only if all its names are settled. */
static const struct stack *name_user_stack(struct stack_store *store, struct stored_stack *stored)
{
	const struct installation *installation =
		runtimes_in_stack(store->runtimes, stored->frames, stored->depth);
	const struct stack *stack;
	frame_list frames = {};
	bool settled = true;

	if (installation)
		settled = name_scripted(store, stored, installation, &frames);
	for (size_t i = 0; i < stored->depth && !installation; i++)
		settled &= name_frame(store, stored->frames[i], &frames);
	if (!reaches_root(stored->end))
		vec_push(&frames, frame_mark(&store->pool, FRAME_TRUNCATED));
	stack = stack_intern(&store->pool, frames.at, frames.len);
	vec_free(&frames);
	stored->named = settled ? stack : NULL;
	if (settled && store->names_are_final)
		free(take_ptr(stored->frames));
	return stack;
}

/* The pool stays, as callers may still hold the stacks that they were given. */
static void drop_outdated_names(struct stack_store *store)
{
	if (!store->images || store->naming_epoch == store->images->naming_epoch)
		return;
	store->naming_epoch = store->images->naming_epoch;
	hash_free(store->frames, free);
	for (struct stored_stack *stored = store->table; stored; stored = stored->hh.next)
		if (!stored->kernel && stored->frames)
			stored->named = NULL;
}

/* For an id that has no frames behind it. */
static const struct stack *stand_in(struct stack_store *store, uint64_t id)
{
	const struct stack_frame *mark;

	if (id == STACK_NONE)
		return stack_intern(&store->pool, NULL, 0);
	mark = frame_mark(&store->pool, id == STACK_NEW_THREAD ? FRAME_NEW_THREAD :
					id == STACK_SKIPPED    ? FRAME_NOT_SAMPLED :
								 FRAME_LOST);
	return stack_intern(&store->pool, &mark, 1);
}

const struct stack *store_named(struct stack_store *store, uint64_t id)
{
	struct stored_stack *stored = hash_find(store->table, &id);

	store->not_found += !stored && id > STACK_SKIPPED;
	if (!stored)
		return stand_in(store, id);
	if (!stored->named && stored->kernel)
		name_kernel_stack(store, stored);
	drop_outdated_names(store);
	return stored->named ?: name_user_stack(store, stored);
}

enum walk_end store_end(struct stack_store *store, uint64_t id)
{
	const struct stored_stack *stored = hash_find(store->table, &id);

	return stored ? stored->end : WALK_COMPLETE;
}

struct interrupt_view store_interrupt(struct stack_store *store, uint64_t id)
{
	const struct stored_stack *stored = hash_find(store->table, &id);
	const struct stack *whole = store_named(store, id);

	return stored && stored->kernel ? *stored->interrupt :
					  (struct interrupt_view){ .stack = whole };
}
