#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/util.h"
#include "saved/row_text.h"

/* NULL for what is bad JSON, or has no list of rows. */
static json_t *parse_apart(const char *text)
{
	struct row_text rows;
	json_t *object = parse_without_rows(&(struct json_piece){ text, strlen(text), 1 }, &rows);

	for (json_t *row; object && (row = parse_next_row(&rows));)
		json_array_append_new(json_object_get(object, "rows"), row);
	if (!object || !rows.broken)
		return object;
	json_decref(object);
	return NULL;
}

static void rows_apart_are_those_of_the_whole_however_it_is_damaged(UNUSED void **state)
{
	static const char sound[] =
		"{\"a\": {\"rows\": [1]}, \"b\": \"rows\", \"c\": \"\\\"rows\\\": [\", \"rows\" :\n"
		"[ {\"x\": [\"]\", \"\\\\\"]} , 12,\"}\", [], {\"rows\": [{}]}, null ], \"z\": "
		"[2]}";
	static const char signs[] = "\"\\[]{},: 1";
	unsigned short seed[3] = { 19 };
	int accepted = 0;

	for (int round = 0; round < 20000; round++) {
		char text[sizeof(sound)];
		json_auto_t *whole = NULL, *apart = NULL;

		memcpy(text, sound, sizeof(sound));
		for (int i = 0; i < round % 3; i++)
			text[1 + nrand48(seed) % (sizeof(sound) - 2)] =
				signs[nrand48(seed) % sizeof(signs)];
		whole = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
		apart = parse_apart(text);
		accepted += apart != NULL;
		if (json_is_array(json_object_get(whole, "rows")) ? !json_equal(whole, apart) :
								    !!apart)
			fail_msg("they differ on %s", text);
	}
	assert_in_range(accepted, 7000, 15000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_apart_are_those_of_the_whole_however_it_is_damaged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
