#include "model/stack.h"

#include "base/cleanup.h"
#include "base/util.h"

_Static_assert(sizeof(struct stack_frame) == 40, "padding would split equal frames");

static const char *intern_if_any(struct pool *pool, const char *text)
{
	return text ? intern(pool, text) : NULL;
}

const struct stack_frame *frame_intern(struct pool *pool, struct stack_frame frame)
{
	frame.name = intern(pool, frame.name);
	frame.source = intern_if_any(pool, frame.source);
	if (frame.place.file) {
		const struct code_file file = { intern(pool, frame.place.file->path),
						intern_if_any(pool, frame.place.file->build_id) };

		frame.place.file = intern_bytes(pool, &file, sizeof(file));
	}
	return intern_bytes(pool, &frame, sizeof(frame));
}

const char *frame_mark_name(enum frame_kind kind)
{
	static const char *const names[] = {
		[FRAME_TRUNCATED] = "[truncated]",     [FRAME_LOST] = "[lost]",
		[FRAME_NOT_SAMPLED] = "[not sampled]", [FRAME_NEW_THREAD] = "[new thread]",
		[FRAME_SIGNAL] = "[signal]",	       [FRAME_GAP] = "[frames may be missing]",
	};

	return names[kind];
}

const struct stack_frame *frame_mark(struct pool *pool, enum frame_kind kind)
{
	return frame_intern(pool,
			    (struct stack_frame){ .name = frame_mark_name(kind), .kind = kind });
}

const char *frame_wait_name(enum frame_wait wait)
{
	static const char *const names[FRAME_WAITS] = {
		[WAITS_FOR_LOCK] = "lock",
		[WAITS_FOR_TURN] = "turn",
		[WAITS_FOR_CONDITION] = "condition",
		[WAITS_FOR_TIME] = "time",
		[WAITS_FOR_THREAD] = "thread",
		[WAITS_FOR_WORK] = "work",
		[WAITS_FOR_SAFEPOINT] = "safepoint",
		[WAITS_FOR_CHANNEL] = "channel",
		[WAITS_FOR_CHANNEL_ROOM] = "channel_room",
		[WAITS_FOR_SELECT] = "select",
		[WAITS_FOR_NETWORK] = "network",
	};

	return names[wait];
}

const struct stack *stack_intern(struct pool *pool, const struct stack_frame *const *frames,
				 size_t depth)
{
	size_t size = sizeof(struct stack) + depth * sizeof(*frames);
	autofree struct stack *stack = xcalloc(1, size);

	stack->depth = depth;
	for (size_t i = 0; i < depth; i++)
		stack->frames[i] = frames[i];
	return intern_bytes(pool, stack, size);
}

static struct stack_frame reduce(struct stack_frame frame, enum frame_detail detail)
{
	if (detail < DETAIL_PLACE) {
		frame.place.file = NULL;
		frame.place.offset = frame.kind == FRAME_UNNAMED ? frame.place.offset : 0;
		frame.inlined = false;
	}
	if (detail < DETAIL_LINE) {
		frame.source = NULL;
		frame.line = 0;
	}
	return frame;
}

const struct stack *stack_copy(struct pool *pool, const struct stack *stack,
			       enum frame_detail detail)
{
	autofree const struct stack_frame **frames = xcalloc(stack->depth + 1, sizeof(*frames));

	for (size_t i = 0; i < stack->depth; i++)
		frames[i] = frame_intern(pool, reduce(*stack->frames[i], detail));
	return stack_intern(pool, frames, stack->depth);
}

const struct stack *stack_with_wait(struct pool *pool, const struct stack *stack,
				    enum frame_wait wait)
{
	autofree const struct stack_frame **frames = NULL;
	struct stack_frame leaf;

	if (!stack->depth)
		return stack;
	frames = xmemdup(stack->frames, stack->depth * sizeof(*frames));
	leaf = *frames[0];
	leaf.waits_for = wait;
	frames[0] = frame_intern(pool, leaf);
	return stack_intern(pool, frames, stack->depth);
}

bool stack_has_scripts(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->kind == FRAME_SCRIPT)
			return true;
	return false;
}

bool stack_is_complete(const struct stack *stack)
{
	enum frame_kind root = stack->depth ? stack->frames[stack->depth - 1]->kind : FRAME_NATIVE;

	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->kind == FRAME_GAP)
			return false;
	return root != FRAME_TRUNCATED && root != FRAME_LOST;
}
