#include "stacks/copies.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"
#include "stacks/runtimes/twin.h"

#define FETCH_SIZE 4096
/* Records that name a copy may be read after it was released, so this many are kept a while. */
#define MAX_RELEASED 65536

/* A copy's memory and registers, until its walk is finished. */
struct unwalked {
	struct twin thread;
	struct stack_copy stack;
};

struct copy {
	uint64_t id;
	struct copy_purpose purpose;
	struct unwalked *unwalked;
	uint64_t stack; /* its id in the store, once it has been walked */
	bool used, released;
	UT_hash_handle hh;
	UT_hash_handle by_use; /* in `latest` by its purpose, or in `released` by its id */
};

/* A CPU, or the iterator: each sends one copy at a time. */
struct copy_source {
	uint32_t number;
	struct copy *open;
	VEC(struct mapping) mappings;
	UT_hash_handle hh;
};

struct walking {
	struct copies *copies;
	struct unwalked *copy;
};

struct copies copies_new(struct stack_store *store, struct tables *tables, struct peeker peeker,
			 bool by_frame_pointer)
{
	return (struct copies){ .store = store,
				.tables = tables,
				.peeker = peeker,
				.by_frame_pointer = by_frame_pointer };
}

static void drop_memory(struct copy *copy)
{
	if (copy->unwalked)
		stack_copy_free(&copy->unwalked->stack);
	free(take_ptr(copy->unwalked));
}

static void copy_free(struct copy *copy)
{
	if (copy)
		drop_memory(copy);
	free(copy);
}

static void forget_from(struct copies *copies, struct copy **list, struct copy *copy)
{
	HASH_DEL(copies->by_id, copy);
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the list holds at least this copy
	HASH_DELETE(by_use, *list, copy);
	copy_free(copy);
}

static void forget(struct copies *copies, struct copy *copy)
{
	forget_from(copies, copy->released ? &copies->released : &copies->latest, copy);
}

static void release(struct copies *copies, struct copy *copy)
{
	if (!copy || copy->released)
		return;
	if (copy->unwalked)
		return forget(copies, copy);
	HASH_DELETE(by_use, copies->latest, copy);
	copy->released = true;
	HASH_ADD(by_use, copies->released, id, sizeof(copy->id), copy);
	if (HASH_CNT(by_use, copies->released) > MAX_RELEASED)
		forget_from(copies, &copies->released, copies->released);
}

static struct unwind_rule find_rule(void *context, const struct mapping *mapping, uint64_t offset)
{
	const struct walking *walking = context;

	if (walking->copies->by_frame_pointer)
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	runtimes_meet(walking->copies->store->runtimes, mapping, walking->copy->thread.witness);
	return tables_rule(walking->copies->tables, mapping, walking->copy->thread.witness, offset);
}

/* What lies beyond the copy can be read from the thread itself, if it has not run since. */
static void fetch_page(void *context, struct stack_copy *stack, uint64_t address)
{
	const struct walking *walking = context;
	const struct unwalked *copy = walking->copy;
	const struct peeker *peeker = &walking->copies->peeker;
	uint64_t switches;
	char page[FETCH_SIZE];

	address -= address % sizeof(page);
	if (copy->thread.switches &&
	    peeker->read(peeker->context, (pid_t)copy->thread.witness.tid, address, page,
			 sizeof(page), &switches) &&
	    switches == copy->thread.switches)
		stack_copy_add(stack, address, page, sizeof(page));
}

/* JIT code is read from the process, through any thread that still lives. */
static bool read_code(void *context, const struct mapping *mapping, uint64_t address, void *to,
		      size_t size)
{
	const struct walking *walking = context;
	const struct peeker *peeker = &walking->copies->peeker;
	struct witness witness = walking->copy->thread.witness;
	struct images *images = walking->copies->store->images;
	uint64_t switches;

	memset(to, 0, size);
	if (images_open(images, mapping, witness) != IMAGE_HAS_NO_RULES)
		return images_read(images, frame_in(mapping, address), to, size);
	return peeker->read &&
	       (peeker->read(peeker->context, (pid_t)witness.tid, address, to, size, &switches) ||
		peeker->read(peeker->context, (pid_t)witness.pid, address, to, size, &switches));
}

static bool look_at_script(void *context, struct unwind_cursor *cursor, struct frame *frame,
			   struct unwind_rule *rule)
{
	return twin_look_at_frame(&((struct walking *)context)->copy->thread, cursor, frame, rule);
}

/* The BPF side may have added a runtime's frames after the native ones that it got through. */
static enum walk_end walk_copy(struct copies *copies, struct unwalked *copy)
{
	struct walking walking = { copies, copy };
	const struct resume_source source = { find_rule, fetch_page, &walking, read_code,
					      look_at_script };
	typeof(copy->stack.frames) *frames = &copy->stack.frames, taken = *frames;
	enum walk_end end;
	size_t next = 0;

	*frames = (typeof(taken)){};
	while (next < taken.len && taken.at[next].image != IMAGE_SCRIPTS)
		vec_push(frames, taken.at[next++]);
	copy->thread.runtimes = copies->store->runtimes;
	copy->thread.copy = &copy->stack;
	copy->thread.source = &source;
	end = resume_walk(&copy->stack, &source);
	if (next == taken.len)
		twin_append(&copy->thread);
	while (next < taken.len)
		vec_push(frames, taken.at[next++]);
	twin_free(&copy->thread);
	vec_free(&taken);
	return end;
}

static void finish_walk(struct copies *copies, struct copy *copy)
{
	struct stack_copy *stack = &copy->unwalked->stack;
	enum walk_end end = walk_copy(copies, copy->unwalked);

	copy->stack = store_add_resumed(copies->store, stack->frames.at, stack->frames.len, end);
	copies->not_stored += copy->stack == STACK_LOST;
	drop_memory(copy);
}

static void begin_copy(struct copy_source *source, const struct copy_record *record)
{
	struct unwalked *unwalked = xnew(struct unwalked);

	unwalked->thread = (struct twin){ .witness = record->witness,
					  .switches = record->switches,
					  .space = record->space,
					  .thread = record->thread,
					  .comm = { record->comm[0], record->comm[1] } };
	unwalked->stack.cursor = record->cursor;
	copy_free(source->open); /* one whose end did not fit in the ring buffer */
	source->open = xnew(struct copy);
	*source->open = (struct copy){ record->id, record->purpose, unwalked, .used = true };
	if (record->new_mappings)
		source->mappings.len = 0;
}

static void end_copy(struct copies *copies, struct copy_source *source)
{
	struct copy *copy = take_ptr(source->open), *earlier;
	bool can_wait = copies->lazy && source->number == SOURCE_ITERATOR;

	vec_each(mapping, &source->mappings) {
		vec_push(&copy->unwalked->stack.mappings, *mapping);
		/* A runtime's frames can be read only until the thread runs again. */
		can_wait = can_wait && !runtimes_suspect(copies->store->runtimes, mapping);
	}
	HASH_FIND(by_use, copies->latest, &copy->purpose, sizeof(copy->purpose), earlier);
	release(copies, earlier);
	hash_add(copies->by_id, id, copy);
	HASH_ADD(by_use, copies->latest, purpose, sizeof(copy->purpose), copy);
	if (!can_wait)
		finish_walk(copies, copy);
}

static struct copy_source *find_source(struct copies *copies, uint32_t number)
{
	struct copy_source *source = hash_find(copies->sources, &number);

	if (!source) {
		source = xnew(struct copy_source);
		source->number = number;
		hash_add(copies->sources, number, source);
	}
	return source;
}

/* Mappings come in order, but for those of bpf/unwind/known_areas.h, which may only fill gaps. */
static void add_mapping(struct copy_source *source, struct mapping mapping)
{
	typeof(source->mappings) *list = &source->mappings;
	size_t at = list->len;

	while (at && list->at[at - 1].start >= mapping.start + mapping.size)
		at--;
	if (at && list->at[at - 1].start + list->at[at - 1].size > mapping.start)
		return;
	vec_push(list, mapping);
	memmove(&list->at[at + 1], &list->at[at], (list->len - 1 - at) * sizeof(mapping));
	list->at[at] = mapping;
}

void copies_receive(struct copies *copies, const void *record, size_t size)
{
	const struct record_header *header = record;
	struct copy_source *source = find_source(copies, header->source);
	const struct mappings_record *mappings = record;
	const struct user_stack_record *stack = record;
	const struct memory_record *memory = record;

	if (header->kind == RECORD_COPY_BEGIN)
		begin_copy(source, record);
	if (!source->open)
		return;
	switch (header->kind) {
	case RECORD_COPY_FRAMES:
		for (size_t i = 0; i < FILLED_ENTRIES(stack, frames, size); i++)
			vec_push(&source->open->unwalked->stack.frames, stack->frames[i]);
		break;
	case RECORD_COPY_MAPPINGS:
		for (size_t i = 0; i < FILLED_ENTRIES(mappings, mappings, size); i++)
			add_mapping(source, mappings->mappings[i]);
		break;
	case RECORD_COPY_MEMORY:
		stack_copy_add(&source->open->unwalked->stack, memory->address, memory->bytes,
			       FILLED_ENTRIES(memory, bytes, size));
		break;
	case RECORD_COPY_END:
		end_copy(copies, source);
		break;
	default:
		break;
	}
}

uint64_t copies_stack(struct copies *copies, uint64_t id)
{
	struct copy *copy;

	if (!is_copy(id))
		return id;
	copy = hash_find(copies->by_id, &id);
	if (!copy) {
		copies->not_stored++;
		return STACK_LOST;
	}
	if (copy->unwalked)
		finish_walk(copies, copy);
	copy->used = true;
	return copy->stack;
}

void copies_keep(struct copies *copies, uint64_t id)
{
	struct copy *copy = is_copy(id) ? hash_find(copies->by_id, &id) : NULL;

	if (copy)
		copy->used = true;
}

void copies_release(struct copies *copies, uint64_t id)
{
	if (is_copy(id))
		release(copies, hash_find(copies->by_id, &id));
}

void copies_forget_unused(struct copies *copies)
{
	for (struct copy *copy = copies->by_id, *next; copy; copy = next) {
		next = copy->hh.next;
		if (!copy->used) {
			forget(copies, copy);
			continue;
		}
		copy->used = false;
		store_keep(copies->store, copy->stack);
	}
}

static void source_free(struct copy_source *source)
{
	copy_free(source->open);
	vec_free(&source->mappings);
	free(source);
}

void copies_free(struct copies *copies)
{
	hash_free(copies->sources, source_free);
	HASH_CLEAR(by_use, copies->latest);
	HASH_CLEAR(by_use, copies->released);
	hash_free(copies->by_id, copy_free);
}
