#include "stacks/runtimes/twin.h"

#include "base/util.h"

/* From here to the next #include is what runtimes/host.h asks for. */

struct walker {
	struct twin *twin;
	struct unwind_cursor *cursor;
	struct script_walk script;
	struct script_code_record code;
	struct frame frame;
	struct unwind_rule rule;
	size_t pushed;
	bool is_stale;
};

#define SCRIPT_STEP static

static struct unwind_cursor *script_cursor(struct walker *walker)
{
	return walker->cursor;
}

static __u64 script_stack_word(struct walker *walker, __u64 address)
{
	__u64 word;

	if (!stack_copy_word(walker->twin->copy, walker->twin->source, address, &word))
		walker->cursor->unreadable = true;
	return word;
}

static bool script_read(struct walker *walker, void *to, __u32 size, __u64 from)
{
	return remote_read(&walker->twin->runtimes->remote, from, to, size);
}

static void script_loop(__u32 count, long (*step)(__u32, struct walker **), struct walker **context)
{
	for (__u32 i = 0; i < count && !step(i, context); i++)
		continue;
}

static bool script_push(struct walker *walker, struct frame frame)
{
	if (walker->pushed++ + (frame.image != IMAGE_GAP) >= MAX_USER_FRAMES) {
		walker->pushed--;
		return false;
	}
	vec_push(&walker->twin->copy->frames, frame);
	return true;
}

/* Only what the caller checks itself is remembered, as there is no telling how old a copy is. */
static __u64 script_recall(struct walker *walker, __u64 key, bool timed)
{
	typeof(walker->twin->runtimes->memos[0]) memo =
		walker->twin->runtimes->memos[key % TWIN_MEMOS];

	return !timed && memo.key == key ? memo.id : 0;
}

static void script_remember(struct walker *walker, __u64 key, __u64 id, UNUSED __u32 shape)
{
	walker->twin->runtimes->memos[key % TWIN_MEMOS].key = key;
	walker->twin->runtimes->memos[key % TWIN_MEMOS].id = id;
}

static bool script_is_new(struct walker *walker, __u64 id)
{
	return !runtimes_hold(walker->twin->runtimes, id);
}

static bool script_announce(struct walker *walker, __u64 id, __u32 size)
{
	walker->code.id = id;
	walker->code.runtime = walker->script.layout.image;
	walker->twin->runtimes->remote.failed = false;
	runtimes_add_code(walker->twin->runtimes, &walker->code,
			  offsetof(struct script_code_record, facts) + size);
	return true;
}

static bool script_is_stale(const struct walker *walker)
{
	return walker->is_stale;
}

static bool script_wants_lines(const struct walker *walker)
{
	return walker->twin->runtimes->images->lines;
}

static bool script_in_runtime(const struct walker *walker)
{
	vec_each(frame, &walker->twin->copy->frames)
		if (frame->image == walker->script.layout.image)
			return true;
	return false;
}

#include "runtimes/walk.h"

static bool has_rested(const struct twin *twin)
{
	return remote_has_rested(&twin->runtimes->remote, twin->copy->cursor.sp, twin->switches);
}

static void begin_walker(struct twin *twin, const struct installation *installation,
			 const struct mapping *mapping)
{
	struct walker *walker = twin->walker = xnew(struct walker);

	walker->twin = twin;
	walker->script.layout = installation->table.layout;
	walker->script.bias = runtime_bias(&installation->table, mapping);
	walker->script.space = twin->space;
	walker->script.thread = twin->thread;
	remote_begin(&twin->runtimes->remote, twin->witness, twin->runtimes->images->arrived_ns);
	walker->is_stale = !has_rested(twin);
}

static struct walker *find_walker(struct twin *twin)
{
	if (twin->walker || twin->published == twin->runtimes->published)
		return twin->walker;
	twin->published = twin->runtimes->published;
	vec_each(mapping, &twin->copy->mappings) {
		const struct installation *found = runtimes_at(twin->runtimes, mapping->image);

		if (found && found->table.layout.kind && !twin->walker)
			begin_walker(twin, found, mapping);
	}
	return twin->walker;
}

/* The BPF side leaves each walk through this process's JIT code to us, until it has the answer. */
static void look_for_jit(struct twin *twin)
{
	const struct runtime_maps *maps = &twin->runtimes->maps;
	struct resident resident = {};

	twin->has_looked_for_jit = true;
	vec_each(mapping, &twin->copy->mappings)
		if (runtimes_suspect(twin->runtimes, mapping))
			runtimes_meet(twin->runtimes, mapping, twin->witness);
	if (find_walker(twin)) {
		resident.image = twin->walker->script.layout.image;
		resident.bias = twin->walker->script.bias;
		resident.slot = runtimes_at(twin->runtimes, resident.image)->slot;
	}
	maps->set_resident(maps->context, twin->space, &resident);
}

bool twin_look_at_frame(struct twin *twin, struct unwind_cursor *cursor, struct frame *frame,
			struct unwind_rule *rule)
{
	struct walker *walker;

	if (!twin->runtimes)
		return false;
	if (frame->image & IMAGE_ANONYMOUS && !twin->has_looked_for_jit)
		look_for_jit(twin);
	walker = find_walker(twin);
	if (!walker)
		return false;
	walker->cursor = cursor;
	walker->frame = *frame;
	walker->rule = *rule;
	if (!script_may_own(walker) || script_look_at_frame(walker) == SCRIPT_NOT_OURS)
		return false;
	*frame = walker->frame;
	*rule = walker->rule;
	return true;
}

void twin_append(struct twin *twin)
{
	struct walker *walker = twin->runtimes ? find_walker(twin) : NULL;
	size_t native = twin->copy->frames.len;
	struct script_thread_record thread;

	if (!walker || walker->is_stale || walker->script.layout.on_stack)
		return;
	script_walk_heap(walker);
	if (!has_rested(twin)) {
		twin->copy->frames.len = native;
		return;
	}
	thread = (struct script_thread_record){ .runtime = walker->script.layout.image,
						.identity = walker->script.identity,
						.witness = twin->witness,
						.comm = { twin->comm[0], twin->comm[1] } };
	twin->runtimes->remote.failed = false;
	if (thread.identity && thread.witness.pid != thread.witness.tid)
		runtimes_name_thread(twin->runtimes, &thread);
}

void twin_free(struct twin *twin)
{
	free(twin->walker);
}
