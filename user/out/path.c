#include "out/path.h"

#include "base/cleanup.h"
#include "model/wait_kind.h"
#include "out/object_words.h"

static void add_step(struct path *path, struct step step)
{
	step.name = *step.name ? step.name : PATH_UNNAMED;
	vec_push(&path->steps, step);
}

static void add_frames(struct path *path, const struct stack *stack, enum step_kind kind,
		       unsigned int hop)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct stack_frame *frame = stack->frames[hop ? i : stack->depth - 1 - i];

		add_step(path,
			 (struct step){ frame_text_in(&path->texts, frame),
					frame->kind == FRAME_SCRIPT ? STEP_SCRIPT : kind, hop });
	}
}

static void add_waker(struct path *path, const struct hop *hop, unsigned int number)
{
	autofree char *label = hop_label(hop);

	add_step(path, (struct step){ PATH_BORDER, STEP_BORDER, number });
	add_frames(path, hop->waker.kernel, STEP_KERNEL, number);
	add_frames(path, hop->waker.user, STEP_USER, number);
	add_step(path, (struct step){ intern(&path->labels, label), STEP_THREAD, number });
}

static void add_object(struct path *path, const struct object *object)
{
	autofree char *frame = object_frame(object);

	add_step(path, (struct step){ intern(&path->labels, frame), STEP_USER, 0 });
}

void path_of(struct path *path, const struct wait_identity *who, enum thread_state state)
{
	struct hop first = first_hop(who);
	unsigned int number = 0;

	path->steps.len = 0;
	add_step(path, (struct step){ who->sleeper.name, STEP_THREAD, 0 });
	add_frames(path, who->sleeper.user, STEP_USER, 0);
	if (who->object)
		add_object(path, who->object);
	add_frames(path, who->sleeper.kernel, STEP_KERNEL, 0);
	if (state != THREAD_OFF_CPU)
		add_step(path, (struct step){ thread_state_frame(state), STEP_STATE, 0 });
	else if (has_waker(who))
		for (const struct hop *hop = &first; hop; hop = hop->next)
			add_waker(path, hop, ++number);
}

void path_free(struct path *path)
{
	vec_free(&path->steps);
	pool_free(&path->labels);
	frame_texts_free(&path->texts);
}

const char *slice_wait_kind(const struct slice *slice)
{
	const struct wait_identity *who = &slice->row->who;

	if (slice->state == THREAD_RUNNING)
		return NULL;
	return wait_kind_name(slice->state == THREAD_RUNNABLE ? queue_kind_of(who) :
								wait_kind_of(who));
}

const char *thread_state_frame(enum thread_state state)
{
	static const char *const frames[] = { "[running]", "[runnable]", "[blocked]", "[off-cpu]" };

	return frames[state];
}
