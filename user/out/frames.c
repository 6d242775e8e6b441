#include "out/frames.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "model/table.h"
#include "out/formats.h"

static bool is_only_a_name(const struct stack_frame *frame)
{
	return frame->kind != FRAME_UNNAMED && !frame->source;
}

char *frame_text(const struct stack_frame *frame)
{
	if (is_only_a_name(frame))
		return xstrdup(frame->name);
	if (frame->kind == FRAME_UNNAMED)
		return xasprintf("%s+0x%" PRIx64, frame->name, frame->place.offset);
	return xasprintf("%s (%s:%" PRIu32 ")", frame->name, frame->source, frame->line);
}

bool frames_read_alike(const struct stack_frame *a, const struct stack_frame *b)
{
	if (a->name != b->name || a->source != b->source || a->line != b->line)
		return false;
	if (a->kind != FRAME_UNNAMED && b->kind != FRAME_UNNAMED)
		return true;
	return a->kind == b->kind && a->place.offset == b->place.offset;
}

json_t *json_frame(const struct stack_frame *frame)
{
	autofree char *text = is_only_a_name(frame) ? NULL : frame_text(frame);

	return json_text(text ?: frame->name);
}

json_t *json_stack(const struct stack *stack)
{
	json_t *frames = json_array();

	for (size_t i = 0; i < stack->depth; i++)
		json_array_append_new(frames, json_frame(stack->frames[i]));
	return frames;
}

void json_set_runtime(json_t *object, const struct stack *stack)
{
	enum frame_wait wait = stack_waits_for(stack);
	autofree char *letters = NULL;

	if (!stack_has_scripts(stack) && !wait)
		return;
	letters = xcalloc(stack->depth + 1, 1);
	for (size_t i = 0; i < stack->depth; i++) {
		const struct stack_frame *frame = stack->frames[i];

		letters[i] =
			(char)(frame->kind == FRAME_SCRIPT ? ORIGIN_LETTERS[frame->origin] : 'n');
	}
	json_object_set_new(
		object, "runtime",
		json_pack("{s:s, s:s?}", "frames", letters, "waits_for", frame_wait_name(wait)));
}

void json_set_user_stack(json_t *object, const struct stack *stack)
{
	json_object_set_new(object, "user_stack", json_stack(stack));
	json_set_runtime(object, stack);
}

const char *frame_text_in(struct frame_texts *texts, const struct stack_frame *frame)
{
	size_t number;
	bool fresh;

	if (!frame || is_only_a_name(frame))
		return frame ? frame->name : "";
	number = number_of(&texts->frames, &frame, sizeof(frame), &fresh);
	if (fresh) {
		autofree char *text = frame_text(frame);

		vec_push(&texts->texts, intern(&texts->pool, text));
	}
	return texts->texts.at[number - 1];
}

void frame_texts_free(struct frame_texts *texts)
{
	numbering_free(&texts->frames);
	vec_free(&texts->texts);
	pool_free(&texts->pool);
}
