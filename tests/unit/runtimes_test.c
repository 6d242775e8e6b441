/* How Python's frames are put among the native ones, and how characters become text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/site.h"
#include "stacks/runtimes/python/python.h"
#include "stacks/runtimes/runtimes.h"

#define PYTHON 0x1000
#define LIBC 0x2000
#define LOOP 0x500

static struct pool pool;
static struct python python = { LOOP, 0x100 };
static const struct installation installation = { .image = PYTHON,
						  .runtime = &python_runtime,
						  .own = &python };
typedef VEC(struct piece) piece_list;

static const struct stack_frame *add(piece_list *pieces, struct frame frame, enum frame_kind kind,
				     unsigned int number)
{
	autofree char *name = xasprintf("f%u", number);
	const struct stack_frame *named =
		frame_intern(&pool, (struct stack_frame){ .name = name, .kind = kind });

	vec_push(pieces, (struct piece){ frame, stack_intern(&pool, &named, 1) });
	return named;
}

static struct arrangement arrange(const piece_list *pieces)
{
	struct arrangement stack = { &installation, NULL,	 &pool,
				     pieces->at,    pieces->len, .is_whole = true };

	runtimes_arrange(&stack);
	return stack;
}

/* A stack is made in the order of its calls, taken apart as the kernel has it, and put together. */
static void runs_take_the_places_of_their_loops(UNUSED void **state)
{
	for (unsigned int seed = 1; seed <= 500; seed++) {
		unsigned short dice[3] = { seed };
		piece_list native = {}, scripts = {};
		frame_list wanted = {};
		struct arrangement got;
		unsigned int number = 0;

		vec_push(&wanted, add(&native, (struct frame){ LIBC, 1 }, FRAME_NATIVE, number++));
		for (long runs = 1 + nrand48(dice) % 6; runs; runs--) {
			add(&native, (struct frame){ PYTHON, LOOP + runs }, FRAME_NATIVE, number++);
			for (long left = 1 + nrand48(dice) % 4; left; left--)
				vec_push(&wanted,
					 add(&scripts,
					     script_frame(4, left == 1 ? PYTHON_ENDS_RUN : 0),
					     FRAME_SCRIPT, number++));
			for (long left = nrand48(dice) % 3; left; left--)
				vec_push(&wanted, add(&native, (struct frame){ PYTHON, left },
						      FRAME_NATIVE, number++));
		}
		vec_push(&native,
			 (struct piece){ { IMAGE_SCRIPTS, 0 }, stack_intern(&pool, NULL, 0) });
		vec_each(piece, &scripts)
			vec_push(&native, *piece);
		got = arrange(&native);
		assert_false(got.lacks_frames);
		assert_int_equal(got.frames.len, wanted.len);
		for (size_t i = 0; i < wanted.len; i++)
			assert_string_equal(got.frames.at[i]->name, wanted.at[i]->name);
		vec_free(&got.frames);
		vec_free(&wanted);
		vec_free(&scripts);
		vec_free(&native);
	}
	pool_free(&pool);
}

static void a_loop_without_frames_is_a_gap(UNUSED void **state)
{
	piece_list native = {};
	struct arrangement got;

	add(&native, (struct frame){ LIBC, 1 }, FRAME_NATIVE, 0);
	add(&native, (struct frame){ PYTHON, LOOP }, FRAME_NATIVE, 1);
	got = arrange(&native);
	assert_true(got.lacks_frames);
	assert_false(stack_is_complete(stack_intern(&pool, got.frames.at, got.frames.len)));
	vec_free(&got.frames);
	vec_free(&native);
	pool_free(&pool);
}

static void the_function_is_the_innermost_of_the_programs_own(UNUSED void **state)
{
	static const struct stack_frame frames[] = {
		{ .name = "sock_recv" },
		{ .name = "readinto", .kind = FRAME_SCRIPT, .origin = ORIGIN_RUNTIME },
		{ .name = "get", .kind = FRAME_SCRIPT, .origin = ORIGIN_PACKAGE },
		{ .name = "fetch", .kind = FRAME_SCRIPT },
		{ .name = "main", .kind = FRAME_SCRIPT },
	};
	static const char *const wanted[] = { "sock_recv", "readinto", "get", "fetch", "fetch" };
	const struct stack_frame *stack[ARRAY_SIZE(frames)];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		stack[i] = frame_intern(&pool, frames[i]);
		assert_string_equal(own_function(stack_intern(&pool, stack, i + 1)), wanted[i]);
	}
	pool_free(&pool);
}

static void characters_of_each_width_become_utf8(UNUSED void **state)
{
	autofree char *narrow = text_of_characters("na\xefve", 5, 1);
	autofree char *middle = text_of_characters((uint16_t[]){ 0x65e5, 0xd800, 'x' }, 3, 2);
	autofree char *wide = text_of_characters((uint32_t[]){ 0x1f600, UINT32_MAX, 'y' }, 3, 4);

	assert_string_equal(narrow, "naïve");
	assert_string_equal(middle, "日x");
	assert_string_equal(wide, "😀y");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(runs_take_the_places_of_their_loops),
		cmocka_unit_test(a_loop_without_frames_is_a_gap),
		cmocka_unit_test(the_function_is_the_innermost_of_the_programs_own),
		cmocka_unit_test(characters_of_each_width_become_utf8),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
