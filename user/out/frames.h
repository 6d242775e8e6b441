/* The text of a frame, which is the same in every format. saved/frames.h reads it back. */
#pragma once

#include <jansson.h>

#include "base/numbering.h"
#include "model/stack.h"

/* "NAME", "NAME (SOURCE:LINE)" or "FILE+0xOFFSET", not escaped. The caller frees it. */
char *frame_text(const struct stack_frame *frame);
/* Whether two frames of one pool have the same text. */
bool frames_read_alike(const struct stack_frame *a, const struct stack_frame *b);
json_t *json_frame(const struct stack_frame *frame);
/* A list of texts, leaf first. */
json_t *json_stack(const struct stack *stack);
/* Sets the member "runtime", if one has had a say in the stack. */
void json_set_runtime(json_t *object, const struct stack *stack);
/* Sets that, and "user_stack". */
void json_set_user_stack(json_t *object, const struct stack *stack);

/* For a view that meets each frame many times. An empty one is all zeroes. */
struct frame_texts {
	struct numbering frames;
	VEC(const char *) texts;
	struct pool pool;
};

/* As frame_text(), and "" for NULL. It lasts as long as the frame and `texts` both do. */
const char *frame_text_in(struct frame_texts *texts, const struct stack_frame *frame);
void frame_texts_free(struct frame_texts *texts);
