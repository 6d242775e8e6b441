#include "stacks/copies.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "unwind/replay.h"

#define FETCH_SIZE 4096
#define MAX_ALIASES 65536

struct copy {
	struct ticket ticket;
	struct witness witness;
	uint64_t switches;
	struct stack_copy stack; /* empty once walked */
	uint64_t id; /* 0 until then */
	bool used;
	UT_hash_handle hh;
};

struct alias {
	uint64_t id, stack;
	UT_hash_handle hh;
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
	struct copy *copy;
};

static void copy_free(struct copy *copy)
{
	if (copy)
		stack_copy_free(&copy->stack);
	free(copy);
}

static struct unwind_rule find_rule(void *context, const struct mapping *mapping, uint64_t offset)
{
	const struct walking *walking = context;
	struct copies *copies = walking->copies;
	struct objfile *file;
	bool settled;

	file = images_file(copies->store->images, mapping, walking->copy->witness, &settled);
	if (copies->by_frame_pointer || (mapping->image & IMAGE_ANONYMOUS) || !settled)
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	if (file && copies->preload_bytes)
		tables_preload(copies->tables, mapping->image, file, &copies->preload_bytes);
	return tables_rule(copies->tables, mapping->image, file, offset);
}

/* What lies beyond the copy can be read from the thread itself, if it has not run since. */
static void fetch_page(void *context, struct stack_copy *stack, uint64_t address)
{
	const struct walking *walking = context;
	const struct copy *copy = walking->copy;
	struct peeker *peeker = walking->copies->peeker;
	char page[FETCH_SIZE];

	address -= address % sizeof(page);
	if (copy->switches &&
	    peek_read(peeker, (pid_t)copy->witness.tid, address, page, sizeof(page)) == 0 &&
	    peeker->request->switches == copy->switches)
		stack_copy_add(stack, address, page, sizeof(page));
}

static void finish_walk(struct copies *copies, struct copy *copy)
{
	struct walking walking = { copies, copy };
	enum walk_end end =
		replay(&copy->stack, &(struct replay_source){ find_rule, fetch_page, &walking });

	copy->id = store_add_replayed(copies->store, copy->stack.frames.at, copy->stack.frames.len,
				      end);
	copies->not_stored += copy->id == STACK_LOST;
	stack_copy_free(&copy->stack);
}

static void begin_copy(struct copy_source *source, const struct copy_record *record)
{
	copy_free(source->open); /* one whose end did not fit in the ring buffer */
	source->open = xnew(struct copy);
	*source->open = (struct copy){
		.ticket = record->ticket,
		.used = true,
		.witness = record->witness,
		.switches = record->switches,
		.stack.cursor = record->cursor,
	};
	if (record->new_mappings)
		source->mappings.len = 0;
}

static void end_copy(struct copies *copies, struct copy_source *source)
{
	struct copy *copy = take_ptr(source->open);

	vec_each(mapping, &source->mappings)
		vec_push(&copy->stack.mappings, *mapping);
	copies_forget(copies, copy->ticket);
	hash_add(copies->by_ticket, ticket, copy);
	if (!copies->lazy || source->number != SOURCE_ITERATOR)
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
			vec_push(&source->open->stack.frames, stack->frames[i]);
		break;
	case RECORD_COPY_MAPPINGS:
		for (size_t i = 0; i < FILLED_ENTRIES(mappings, mappings, size); i++)
			vec_push(&source->mappings, mappings->mappings[i]);
		break;
	case RECORD_COPY_MEMORY:
		stack_copy_add(&source->open->stack, memory->address, memory->bytes,
			       FILLED_ENTRIES(memory, bytes, size));
		break;
	case RECORD_COPY_END:
		end_copy(copies, source);
		break;
	default:
		break;
	}
}

uint64_t copies_stack(struct copies *copies, struct ticket ticket)
{
	struct copy *copy = hash_find(copies->by_ticket, &ticket);

	if (!copy) {
		copies->not_stored++;
		return STACK_LOST;
	}
	if (!copy->id)
		finish_walk(copies, copy);
	copy->used = true;
	return copy->id;
}

void copies_forget(struct copies *copies, struct ticket ticket)
{
	struct copy *copy = hash_find(copies->by_ticket, &ticket);

	if (copy)
		HASH_DEL(copies->by_ticket, copy);
	copy_free(copy);
}

void copies_add_alias(struct copies *copies, const struct alias_record *record)
{
	struct alias *alias = copies->aliases; /* the oldest */

	if (HASH_COUNT(copies->aliases) < MAX_ALIASES)
		alias = xnew(struct alias);
	else
		HASH_DEL(copies->aliases, alias);
	*alias = (struct alias){ .id = record->id, .stack = copies_stack(copies, record->ticket) };
	hash_add(copies->aliases, id, alias);
	copies_forget(copies, record->ticket);
}

uint64_t copies_aliased(struct copies *copies, uint64_t id)
{
	const struct alias *alias = hash_find(copies->aliases, &id);

	copies->not_stored += !alias;
	return alias ? alias->stack : STACK_LOST;
}

void copies_forget_unused(struct copies *copies)
{
	hash_sweep(copies->by_ticket, used, copy_free);
	for (const struct copy *copy = copies->by_ticket; copy; copy = copy->hh.next)
		store_keep(copies->store, copy->id);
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
	hash_free(copies->by_ticket, copy_free);
	hash_free(copies->aliases, free);
}
