/*
 * CPython's frames, which form a list on the heap.
 *
 * A function's id is a hash of its name, file and lines, so it holds in every process, and nothing
 * has to be read later from one that may have freed the code or exited.
 */
#pragma once

#include "runtimes/host.h"

#define PYTHON_MOST_THREADS 8192
#define PYTHON_FRAMES_AT_ONCE 8
#define PYTHON_TABLE_PIECES 32
#define PYTHON_HASHED_TABLE_BYTES 512

/* These offsets are the same in every version. */
#define PYTHON_TYPE 8
#define PYTHON_LENGTH 16
#define PYTHON_STRING_STATE 32
#define PYTHON_BYTES 32
#define GIL_HOLDER 8
#define GIL_LOCKED 16
#define GIL_CONDITION 32
#define GIL_MUTEX 80
#define GIL_SWITCH_CONDITION 120
#define GIL_SWITCH_MUTEX 176
#define GIL_BYTES 224

#define PYTHON_STRING_COMPACT 32
#define PYTHON_STRING_ASCII 64
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_INTERPRETER 3

/* No two threads have their pthread_t in one page. */
SCRIPT_INLINE __u64 python_thread_key(const struct walker *walker, __u64 thread)
{
	return script_key(walker, thread / 4096);
}

/* Whether the state is this thread's and has frames. If so, the innermost is `next`. */
SCRIPT_STEP int python_enter_thread(struct walker *walker, __u64 state)
{
	const struct python_layout *layout;
	struct script_walk *script;
	__u64 id, frame;

	if (!walker || !script_load(walker, state, PYTHON_STATE_BYTES))
		return false;
	script = &walker->script;
	layout = &script->layout.python;
	id = script_member(walker, layout->thread_id);
	frame = script_member(walker, layout->top_frame);
	/* On arm64 the thread pointer lies just past the pthread_t. */
	if (script->thread.pointer - id >= 4096) {
		script_remember(walker, python_thread_key(walker, id), state, 0);
		return false;
	}
	if (layout->minor == 11 || layout->minor == 12)
		frame = script_word(walker, frame + layout->current_frame);
	script->self = id;
	script->next = frame;
	return frame != 0;
}

static long python_try_next_thread(__u32 index, struct walker **context)
{
	struct walker *walker = *context;
	struct script_walk *script = &walker->script;
	const struct python_layout *layout = &script->layout.python;

	(void)index;
	if (!script->state) {
		if (!script->outer)
			return 1;
		script->state = script_word(walker, script->outer + layout->first_thread);
		script->outer = script_word(walker, script->outer + layout->next_interpreter);
		return 0;
	}
	if (python_enter_thread(walker, script->state))
		return 1;
	script->state = script_member(walker, layout->next_thread);
	return 0;
}

SCRIPT_INLINE __u64 python_first_interpreter(struct walker *walker)
{
	const struct python_layout *layout = &walker->script.layout.python;

	return script_word(walker,
			   walker->script.bias + layout->runtime + layout->first_interpreter);
}

/* A thread that has let go of the GIL is nobody's "current" one, so the list is searched. */
SCRIPT_STEP int python_find_thread(struct walker *walker)
{
	struct walker *context = walker;
	struct script_walk *script;
	__u64 key;

	if (!walker)
		return false;
	script = &walker->script;
	key = python_thread_key(walker, script->thread.pointer);
	script->next = 0;
	script->state = script_recall(walker, key, false);
	if (script->state && python_enter_thread(walker, script->state))
		return true;
	script->state = 0;
	if (!script_in_runtime(walker))
		return false;
	script->outer = python_first_interpreter(walker);
	script_loop(PYTHON_MOST_THREADS, python_try_next_thread, &context);
	if (!script->next)
		script->state = 0;
	script_remember(walker, key, script->state, 0);
	return script->next != 0;
}

/* Its two conditions are the GIL. Its two mutexes only guard those, and have their own holders. */
SCRIPT_STEP int python_awaits_gil(struct walker *walker)
{
	const struct python_layout *layout;
	struct script_walk *script;
	__u64 gil, into;

	if (!walker || !walker->script.thread.futex)
		return false;
	script = &walker->script;
	layout = &script->layout.python;
	gil = script->bias + layout->runtime + layout->gil;
	if (layout->minor >= 12) {
		gil = script->state ? script_word(walker, script->state + layout->interpreter) :
				      python_first_interpreter(walker);
		gil = script_word(walker, gil + layout->gil);
	}
	into = script->thread.futex - gil;
	if (into >= GIL_BYTES)
		return false;
	if (into < GIL_MUTEX || (into >= GIL_SWITCH_CONDITION && into < GIL_SWITCH_MUTEX))
		script->lock = gil;
	if (into < GIL_MUTEX && script_number(walker, gil + GIL_LOCKED))
		script->holder = script_word(walker, script_word(walker, gil + GIL_HOLDER) +
							     layout->thread_id);
	return true;
}

/* The words past `size` are zeros. The loop has two ways out, of which the verifier sees one. */
SCRIPT_INLINE __u64 python_hash(__u64 hash, const __u64 *words, __u64 size, __u32 room)
{
	for (__u32 i = 0; i < room / 8; i += 4) {
		__asm__ volatile("" : "+r"(size));
		if (8ULL * i >= size)
			break;
		hash = mix(mix(mix(mix(hash, words[i]), words[i + 1]), words[i + 2]), words[i + 3]);
	}
	return mix(hash, size);
}

/* Reads at most `room` bytes, a power of two. Returns how many, or 0. */
SCRIPT_INLINE __u32 python_read_some(struct walker *walker, void *to, __u64 size, __u32 room,
				     __u64 from)
{
	__u64 last = (size < room ? size : room) - 1;

	__asm__ volatile("" : "+r"(last)); /* so that the verifier sees the mask */
	last &= room - 1;
	return size && script_read(walker, to, last + 1, from) ? last + 1 : 0;
}

/* Returns a hash of the text, or 0. */
SCRIPT_INLINE __u64 python_read_text(struct walker *walker, __u64 string, struct python_text *text,
				     __u64 *to, __u32 room)
{
	const struct python_layout *layout = &walker->script.layout.python;
	__u64 length, state;

	if (!script_load(walker, string, PYTHON_STRING_STATE + 8))
		return 0;
	length = script_member(walker, PYTHON_LENGTH);
	state = script_member(walker, PYTHON_STRING_STATE);
	text->width = state >> 2 & 7;
	string += state & PYTHON_STRING_ASCII ? layout->ascii_text : layout->compact_text;
	__builtin_memset(to, 0, room);
	text->size = python_read_some(walker, to, length * text->width, room, string);
	if (!(state & PYTHON_STRING_COMPACT) || (length && !text->size))
		return 0;
	return python_hash(text->width, to, text->size, room) | 1;
}

SCRIPT_STEP __u64 python_read_name(struct walker *walker, __u64 string)
{
	return walker ? python_read_text(walker, string, &walker->code.facts.python.name_text,
					 walker->code.facts.python.name, PYTHON_NAME_BYTES) :
			0;
}

SCRIPT_STEP __u64 python_read_file(struct walker *walker, __u64 string)
{
	return walker ? python_read_text(walker, string, &walker->code.facts.python.file_text,
					 walker->code.facts.python.file, PYTHON_FILE_BYTES) :
			0;
}

SCRIPT_STEP __u64 python_hash_table(struct walker *walker, __u64 table, __u64 size)
{
	__u64 *words;
	__u32 read;

	if (!walker)
		return 0;
	words = walker->code.facts.python.table;
	__builtin_memset(words, 0, PYTHON_HASHED_TABLE_BYTES);
	read = python_read_some(walker, words, size, PYTHON_HASHED_TABLE_BYTES, table);
	return python_hash(size, words, read, PYTHON_HASHED_TABLE_BYTES);
}

SCRIPT_STEP int python_announce(struct walker *walker, __u64 id, __u64 table, __u64 size)
{
	struct python_facts *facts;

	if (!walker)
		return false;
	facts = &walker->code.facts.python;
	facts->table_at = 0;
	for (int piece = 0; piece < PYTHON_TABLE_PIECES; piece++) {
		__u32 read = python_read_some(walker, facts->table, size - facts->table_at,
					      PYTHON_TABLE_BYTES, table + facts->table_at);

		if (!script_announce(walker, id, offsetof(struct python_facts, table) + read))
			return false;
		facts->table_at += read;
		if (!read || facts->table_at >= size)
			break;
	}
	return true;
}

/* Returns the id of a code object, or 0. `shape` becomes the offset at which its prologue ends. */
SCRIPT_STEP __u64 python_identify(struct walker *walker, __u64 code)
{
	const struct python_layout *layout;
	__u64 name, file, table, size = 0, id;
	__u32 prologue;

	if (!walker || !script_load(walker, code, PYTHON_CODE_BYTES))
		return 0;
	layout = &walker->script.layout.python;
	if (script_member(walker, PYTHON_TYPE) != walker->script.bias + layout->code_type)
		return 0;
	name = script_member(walker, layout->name);
	file = script_member(walker, layout->file);
	table = script_member(walker, layout->line_table);
	id = walker->code.facts.python.first_line = script_member(walker, layout->first_line);
	prologue = layout->bytecode ? 2 * script_number(walker, code + layout->bytecode - 16) : 0;
	name = python_read_name(walker, name);
	file = python_read_file(walker, file);
	if (!name || !file)
		return 0;
	if (script_wants_lines(walker)) {
		size = script_word(walker, table + PYTHON_LENGTH);
		id = mix(id, python_hash_table(walker, table + PYTHON_BYTES, size));
	}
	id = script_code_id(mix(mix(mix(id, name), file), layout->minor));
	if (!script_is_new(walker, id) || python_announce(walker, id, table + PYTHON_BYTES, size))
		script_remember(walker, script_key(walker, code), id, prologue);
	walker->script.shape = prologue;
	return id;
}

/* From 3.11 on, a frame's callers mostly lie just below it, and one read covers several. */
SCRIPT_STEP int python_load_frame(struct walker *walker, __u64 frame)
{
	__u64 start = frame, size;

	if (!walker || frame % 8)
		return false;
	if (walker->script.layout.python.minor >= 11)
		start -= frame % 4096 < SCRIPT_BUFFER_BYTES - PYTHON_FRAME_BYTES ?
				 frame % 4096 :
				 SCRIPT_BUFFER_BYTES - PYTHON_FRAME_BYTES;
	size = frame - start + walker->script.layout.python.frame_bytes;
	walker->script.buffer_start = start;
	walker->script.buffer_size =
		python_read_some(walker, walker->script.buffer, size, SCRIPT_BUFFER_BYTES, start);
	return walker->script.buffer_size != 0;
}

/* Adds the frame `next`, and moves on to its caller. False if the walk cannot go on. */
SCRIPT_INLINE bool python_step(struct walker *walker)
{
	struct script_walk *script = &walker->script;
	const struct python_layout *layout = &script->layout.python;
	__u64 at = script->next - script->buffer_start, code, position, id, ends_run;
	__u8 owner;

	if (at >= script->buffer_size || at + layout->frame_bytes > script->buffer_size) {
		if (!python_load_frame(walker, script->next))
			return false;
		at = script->next - script->buffer_start;
	}
	code = script_member(walker, at + layout->code) & ~3ULL;
	position = script_member(walker, at + layout->instruction);
	owner = script_member(walker, at + layout->owner);
	ends_run = layout->minor < 11 ||
		   (layout->minor == 11 && (__u8)script_member(walker, at + layout->owner - 1));
	ends_run *= PYTHON_ENDS_RUN;
	script->outer = script->next;
	script->next = script_member(walker, at + layout->previous);
	if (layout->minor >= 12 && owner >= PYTHON_OWNED_BY_INTERPRETER)
		return owner > PYTHON_OWNED_BY_INTERPRETER ||
		       script_push(walker, script_frame(IMAGE_SCRIPTS, PYTHON_ENDS_RUN));
	script->identity = script->outer;
	id = script_recall(walker, script_key(walker, code), true) ?: python_identify(walker, code);
	if (!id)
		return false;
	if (layout->minor >= 11) {
		position -= code + layout->bytecode;
		/* As in a traceback, a call that has not got past its prologue is left out. */
		if ((__s64)position < script->shape && owner != PYTHON_OWNED_BY_GENERATOR)
			id = IMAGE_SCRIPTS;
	}
	return script_push(walker, script_frame(id, (__u32)position | ends_run));
}

/* Returns whether there are more. */
SCRIPT_STEP int python_take_frames(struct walker *walker)
{
	if (!walker)
		return false;
#pragma GCC unroll 1
	for (int i = 0; i < PYTHON_FRAMES_AT_ONCE; i++) {
		if (!python_step(walker)) {
			walker->script.next = 1;
			return false;
		}
		if (!walker->script.next)
			return false;
	}
	return true;
}

static long python_take_more(__u32 index, struct walker **context)
{
	(void)index;
	return !python_take_frames(*context);
}

/* A list that breaks off, or has no room, ends in IMAGE_GAP. */
SCRIPT_INLINE void python_walk(struct walker *walker)
{
	struct walker *context = walker;
	bool has_frames, awaits_gil;

	has_frames = python_find_thread(walker);
	awaits_gil = python_awaits_gil(walker);
	if (!has_frames && !awaits_gil)
		return;
	script_push(walker, (struct frame){ IMAGE_SCRIPTS, awaits_gil ? PYTHON_AWAITS_GIL : 0 });
	walker->script.buffer_size = 0;
	if (has_frames)
		script_loop(MAX_USER_FRAMES / PYTHON_FRAMES_AT_ONCE, python_take_more, &context);
	if (walker->script.next) {
		walker->script.identity = 0;
		script_push(walker, (struct frame){ IMAGE_GAP, 0 });
		script_remember(walker, python_thread_key(walker, walker->script.thread.pointer), 0,
				0);
	}
}
