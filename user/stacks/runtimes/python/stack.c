/*
 * Puts Python's frames among the native ones. Each call of the interpreter's loop runs one run of
 * Python frames, so the two lists are paired from the leaf on, and a run takes its loop's place.
 */
#include "base/cleanup.h"
#include "base/util.h"
#include "runtime_code.h"
#include "stacks/runtimes/python/python.h"

#define GIL_REMARK "[waiting for the GIL]"
/* A piece that the compiler has moved out of a function jumps back to it within so many bytes. */
#define COLD_REACH 256
#define NEAR_THE_LEAF 8

struct pairing {
	struct arrangement *stack;
	size_t native; /* how many pieces are native ones; the mark IMAGE_SCRIPTS comes next */
	size_t next_script;
	size_t runs, loops;
	bool *is_loop;
};

static size_t count_native(const struct arrangement *stack)
{
	size_t count = 0;

	while (count < stack->count && stack->pieces[count].frame.image != IMAGE_SCRIPTS)
		count++;
	return count;
}

static bool is_in_python(const struct arrangement *stack, const struct piece *piece)
{
	return piece->frame.image == stack->installation->image;
}

static const struct stack_frame *outermost(const struct piece *piece)
{
	return piece->functions->frames[piece->functions->depth - 1];
}

static bool is_loop(const struct arrangement *stack, const struct piece *piece)
{
	const struct python *python = stack->installation->own;

	return is_in_python(stack, piece) &&
	       (piece->frame.offset - python->loop_offset < python->loop_size ||
		after_prefix(outermost(piece)->name, "_PyEval_EvalFrameDefault") ||
		after_prefix(outermost(piece)->name, "_TAIL_CALL_"));
}

/* In a stripped file, the part of the loop that the compiler thought cold has no name. */
static bool is_cold_loop(const struct arrangement *stack, const struct piece *piece)
{
	const struct python *python = stack->installation->own;
	uint8_t code[COLD_REACH];
	size_t size;

	if (!stack->images || !is_in_python(stack, piece) ||
	    outermost(piece)->kind != FRAME_UNNAMED)
		return false;
	size = images_read(stack->images, piece->frame, code, sizeof(code));
	for (size_t at = 0; at < size; at++) {
		int64_t distance = arch_far_jump(code + at, size - at);
		uint64_t into = piece->frame.offset + at + distance - python->loop_offset;

		if (distance && into && into < python->loop_size)
			return true;
	}
	return false;
}

static void find_loops(struct pairing *pairing,
		       bool (*test)(const struct arrangement *, const struct piece *))
{
	for (size_t i = 0; i < pairing->native; i++) {
		if (!pairing->is_loop[i] && test(pairing->stack, &pairing->stack->pieces[i])) {
			pairing->is_loop[i] = true;
			pairing->loops++;
		}
	}
}

static bool ends_run(const struct arrangement *stack, size_t index)
{
	return stack->pieces[index].frame.offset & PYTHON_ENDS_RUN || index + 1 == stack->count;
}

static void add_run(struct pairing *pairing)
{
	do
		arrangement_add(pairing->stack, &pairing->stack->pieces[pairing->next_script]);
	while (!ends_run(pairing->stack, pairing->next_script++));
	pairing->runs--;
}

/*
 * A loop without a run stays as it is. In the innermost frame it is only starting or ending.
 * Further out it belongs to another greenlet, unless there are no Python frames at all.
 */
static void add_loop(struct pairing *pairing, size_t index)
{
	struct arrangement *stack = pairing->stack;
	bool is_between_runs = !index && stack->is_whole && pairing->loops > pairing->runs;

	pairing->loops--;
	if (is_between_runs || !pairing->runs) {
		if (index && pairing->native == stack->count && !stack->lacks_frames) {
			stack->lacks_frames = true;
			vec_push(&stack->frames, frame_mark(stack->pool, FRAME_GAP));
		}
		return arrangement_add(stack, &stack->pieces[index]);
	}
	do
		add_run(pairing);
	while (pairing->runs && !pairing->loops && stack->is_whole);
}

static bool awaits_gil(const struct arrangement *stack)
{
	size_t mark = count_native(stack);

	return mark < stack->count && stack->pieces[mark].frame.offset == PYTHON_AWAITS_GIL;
}

void python_arrange(struct arrangement *stack)
{
	const struct stack_frame remark = { .name = GIL_REMARK, .kind = FRAME_FOREIGN };
	autofree bool *loops = xcalloc(stack->count + 1, sizeof(*loops));
	size_t native = count_native(stack);
	struct pairing pairing = { stack, native, native + 1, .is_loop = loops };

	for (size_t i = native + 1; i < stack->count; i++)
		pairing.runs += ends_run(stack, i);
	stack->lacks_frames |=
		pairing.runs && stack->pieces[stack->count - 1].frame.image == IMAGE_GAP;
	find_loops(&pairing, is_loop);
	if (pairing.loops < pairing.runs)
		find_loops(&pairing, is_cold_loop);
	if (awaits_gil(stack))
		vec_push(&stack->frames, frame_intern(stack->pool, remark));
	for (size_t i = 0; i < native; i++) {
		const struct piece *piece = &stack->pieces[i];

		/* Where no loop is to be found, the order of Python's own frames is still right. */
		while (pairing.runs && !pairing.loops && stack->is_whole &&
		       is_in_python(stack, piece))
			add_run(&pairing);
		if (loops[i])
			add_loop(&pairing, i);
		/* With -X perf, each loop is called through a thunk that only repeats the name. */
		else if (!i || !loops[i - 1] || !(piece->frame.image & IMAGE_ANONYMOUS) ||
			 native == stack->count)
			arrangement_add(stack, piece);
	}
	while (pairing.runs)
		add_run(&pairing);
}

/* The name without its class, which versions before 3.11 do not have; "" unless it is Python's. */
static const char *standard_function(const struct arrangement *stack, size_t nth)
{
	vec_each(frame, &stack->frames) {
		const char *dot = strrchr((*frame)->name, '.');

		if ((*frame)->kind == FRAME_SCRIPT && !nth--)
			return (*frame)->origin != ORIGIN_RUNTIME ? "" :
			       dot				  ? dot + 1 :
								    (*frame)->name;
	}
	return "";
}

/* Whether it is the interpreter that called the C library, and no extension. */
static bool waits_in_python(const struct arrangement *stack)
{
	size_t i = 0;

	while (i + 1 < stack->count && stack->pieces[i].frame.image == stack->pieces[0].frame.image)
		i++;
	return is_in_python(stack, &stack->pieces[i]) || is_in_python(stack, &stack->pieces[0]);
}

/* Python makes its conditions, queues and joins out of its locks. */
enum frame_wait python_judge(const struct arrangement *stack)
{
	const char *function = standard_function(stack, 0);

	if (awaits_gil(stack))
		return WAITS_FOR_LOCK;
	if (arrangement_has(stack, NEAR_THE_LEAF, PREFIXES("take_gil", "drop_gil")))
		return WAITS_FOR_TURN;
	/* Before 3.11, time.sleep() is a select() of no descriptors. */
	if (arrangement_has(stack, NEAR_THE_LEAF, PREFIXES("pysleep", "time_sleep")))
		return WAITS_FOR_TIME;
	if (!waits_in_python(stack) || stack->lacks_frames)
		return WAITS_UNSAID;
	if (streq(function, "_worker"))
		return WAITS_FOR_WORK;
	if (streq(function, "join") || streq(function, "_wait_for_tstate_lock") ||
	    streq(function, "_shutdown"))
		return WAITS_FOR_THREAD;
	if (streq(function, "wait"))
		return streq(standard_function(stack, 1), "acquire") ? WAITS_FOR_TURN :
								       WAITS_FOR_CONDITION;
	if (arrangement_has(stack, NEAR_THE_LEAF, PREFIXES("_queue")))
		return WAITS_FOR_CONDITION;
	/* From 3.13 on, each waiter sleeps on a semaphore of its own. */
	return stack->installation->table.layout.python.minor >= 13 ? WAITS_FOR_TURN :
								      WAITS_FOR_LOCK;
}
