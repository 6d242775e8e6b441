/* Frames and their text, and that a frame's line or file decides nothing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/site.h"
#include "model/wait_kind.h"
#include "out/frames.h"
#include "saved/frames.h"

static struct pool pool;

/* Leaf first. */
#define STACK(kernel, ...) \
	stack_parse(&pool, (const char *[]){ __VA_ARGS__ }, \
		    ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })), kernel)

static void texts_come_apart(UNUSED void **state)
{
	const struct stack *stack = STACK(false, "main.(*T).f (a b.go:12)", "libstdc++.so.6+0x1f",
					  "operator+0xide", "[unknown]", "[truncated]");
	const struct stack_frame *const *frames = stack->frames;

	assert_string_equal(frames[0]->name, "main.(*T).f");
	assert_string_equal(frames[0]->source, "a b.go");
	assert_int_equal(frames[0]->line, 12);
	assert_int_equal(frames[1]->kind, FRAME_UNNAMED);
	assert_string_equal(frames[1]->name, "libstdc++.so.6");
	assert_int_equal(frames[1]->place.offset, 0x1f);
	assert_true(frame_is_function(frames[2]));
	assert_false(frame_is_function(frames[3]));
	assert_false(stack_is_complete(stack));
}

static void any_text_comes_back_the_same(UNUSED void **state)
{
	static const char *const parts[] = { "a", " (", ":", ")",   "+0x", "0",	     "1",
					     "f", "[",	"]", ":7)", "F",   "[lost]", "99999999" };

	srandom(1);
	for (int round = 0; round < 50000; round++) {
		char text[80] = "", *end = text;
		autofree char *again = NULL;

		for (long count = random() % 7; count; count--)
			end = stpcpy(end, parts[random() % ARRAY_SIZE(parts)]);
		again = frame_text(frame_parse(&pool, text, round % 2));
		assert_string_equal(again, text);
	}
}

static void only_functions_tell_a_kind_of_wait(UNUSED void **state)
{
	const struct stack *futex = STACK(true, "schedule", "futex_wait");

	assert_int_equal(wait_kind_at(STACK(false, "notesleep (lock_futex.go:160)"), futex),
			 WAIT_CONDITION);
	assert_int_equal(wait_kind_at(STACK(false, "lock-server+0x10"), futex), WAIT_CONDITION);
	assert_int_equal(wait_kind_at(STACK(false, "lock_table (cond_vars.c:3)"), futex),
			 WAIT_LOCK);
	assert_string_equal(own_function(STACK(false, "read (read.c:26)", "load (a.c:1)")), "load");
}

static void copies_without_lines_are_one_stack(UNUSED void **state)
{
	const struct stack *a = STACK(false, "f (a.c:1)", "app+0x10");
	const struct stack *b = STACK(false, "f (a.c:2)", "app+0x10");
	const struct stack *elsewhere = STACK(false, "f (a.c:1)", "app+0x20");

	assert_ptr_equal(stack_copy(&pool, a, DETAIL_LINE), a);
	assert_ptr_equal(stack_copy(&pool, a, DETAIL_FUNCTION), STACK(false, "f", "app+0x10"));
	assert_ptr_equal(stack_copy(&pool, a, DETAIL_FUNCTION),
			 stack_copy(&pool, b, DETAIL_FUNCTION));
	assert_ptr_not_equal(stack_copy(&pool, a, DETAIL_FUNCTION),
			     stack_copy(&pool, elsewhere, DETAIL_FUNCTION));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(texts_come_apart),
		cmocka_unit_test(any_text_comes_back_the_same),
		cmocka_unit_test(only_functions_tell_a_kind_of_wait),
		cmocka_unit_test(copies_without_lines_are_one_stack),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	pool_free(&pool);
	return failed;
}
