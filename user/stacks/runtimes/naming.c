/* From a stack that passes through a runtime to its frames. */
#include "base/util.h"
#include "stacks/runtimes/runtimes.h"

const struct installation *runtimes_in_stack(const struct runtimes *runtimes,
					     const struct frame *frames, size_t depth)
{
	const struct installation *found = NULL;

	for (size_t i = 0; runtimes && runtimes->published && i < depth && !found; i++) {
		const struct script_code *code =
			is_script_frame(frames[i]) ? hash_find(runtimes->codes, &frames[i].image) :
						     NULL;

		found = runtimes_at(runtimes, code ? code->image : frames[i].image);
	}
	return found;
}

static struct stack_frame frame_of(const struct runtimes *runtimes, const struct script_code *code,
				   const struct script_function *function, uint32_t position)
{
	const struct installation *installation = runtimes_at(runtimes, code->image);
	struct stack_frame frame = { .kind = FRAME_SCRIPT,
				     .name = function->name,
				     .origin = function->origin };

	if (!function->name)
		return (struct stack_frame){ .kind = FRAME_GAP,
					     .name = frame_mark_name(FRAME_GAP) };
	if (!runtimes->images->lines || !function->file || !installation)
		return frame;
	frame.line = installation->runtime->line_at ?
			     installation->runtime->line_at(installation, code, position) :
			     function->line;
	frame.source = frame.line ? basename(function->file) : NULL;
	return frame;
}

const struct stack *runtimes_name_frame(struct runtimes *runtimes, struct frame frame,
					struct pool *pool)
{
	const struct script_code *code = hash_find(runtimes->codes, &frame.image);
	const struct stack *stack;
	frame_list frames = {};

	for (size_t i = 0; code && i < code->functions.len; i++)
		vec_push(&frames,
			 frame_intern(pool, frame_of(runtimes, code, &code->functions.at[i],
						     frame.offset)));
	if (!frames.len && frame.image != IMAGE_SCRIPTS)
		vec_push(&frames, frame_mark(pool, FRAME_GAP));
	stack = stack_intern(pool, frames.at, frames.len);
	vec_free(&frames);
	return stack;
}

void runtimes_arrange(struct arrangement *stack)
{
	const struct runtime *runtime = stack->installation->runtime;
	struct stack_frame leaf;

	for (const struct piece *piece = stack->pieces; piece < stack->pieces + stack->count;
	     piece++) {
		stack->lacks_frames |= is_script_frame(piece->frame) && piece->functions->depth &&
				       piece->functions->frames[0]->kind == FRAME_GAP;
		if (!runtime->arrange)
			arrangement_add(stack, piece);
	}
	if (runtime->arrange)
		runtime->arrange(stack);
	if (!stack->frames.len)
		return;
	leaf = *stack->frames.at[0];
	leaf.waits_for = runtime->judge(stack);
	stack->frames.at[0] = frame_intern(stack->pool, leaf);
}
