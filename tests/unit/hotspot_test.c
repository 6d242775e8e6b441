/* The name of a compiled method, read from one page of made-up memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/hotspot/hotspot.h"

#define BASE 0x10000

/* Where each structure lies. All their members of interest are at 0, but for those set below. */
enum {
	BLOB = 0,
	METHOD = 64,
	BODY = 128,
	POOL = 192,
	HOLDER = 256,
	CLASS_NAME = 320,
	METHOD_NAME = 384,
};

static uint8_t page[REMOTE_PAGE];

static bool read_page(UNUSED void *context, UNUSED pid_t tid, uint64_t address, void *to,
		      size_t size, UNUSED uint64_t *switches)
{
	memcpy(to, page, size);
	return address == BASE;
}

static void point(size_t from, size_t to)
{
	memcpy(page + from, &(uint64_t){ BASE + to }, sizeof(uint64_t));
}

static void put_symbol(size_t at, const char *text)
{
	memcpy(page + at + 4, &(uint16_t){ strlen(text) }, sizeof(uint16_t));
	memcpy(page + at + 6, text, strlen(text) + 1);
}

static int lay_out(UNUSED void **state)
{
	point(BLOB + 8, METHOD);
	point(METHOD, BODY);
	point(BODY, POOL);
	point(POOL, HOLDER);
	point(POOL + 8, METHOD_NAME);
	point(HOLDER, CLASS_NAME);
	put_symbol(CLASS_NAME, "com/example/Store");
	put_symbol(METHOD_NAME, "fetch");
	return 0;
}

static struct script_code describe(void)
{
	struct hotspot own = {
		.symbol_length = 4, .symbol_text = 6, .method = 8, .pool_bytes = 8, .place_bytes = 8
	};
	struct installation installation = { .table.layout.hotspot.name_index = 8, .own = &own };
	const union script_facts facts = { .hotspot = { .address = BASE + BLOB,
							.position = HOTSPOT_NOWHERE,
							.form = HOTSPOT_COMPILED } };
	autofree struct remote *remote = xnew(struct remote);
	struct script_code code = {};

	remote->peeker.read = read_page;
	remote_begin(remote, (struct witness){ .pid = 1, .tid = 1 }, 0);
	hotspot_describe(&installation, remote, &facts, sizeof(facts), false, &code);
	return code;
}

static void a_method_has_its_class_in_its_name(UNUSED void **state)
{
	struct script_code code = describe();

	assert_int_equal(code.functions.len, 1);
	assert_string_equal(code.functions.at[0].name, "com.example.Store.fetch");
	script_code_clear(&code);
}

/* In Java 21, malloc's key falls on the length and the first two letters. */
static void a_class_whose_name_was_freed_gives_none(UNUSED void **state)
{
	struct script_code code;

	memcpy(page + CLASS_NAME, &(uint64_t){ 0xf47a91c35be20d17 }, sizeof(uint64_t));
	code = describe();
	assert_int_equal(code.functions.len, 0);
	script_code_clear(&code);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_method_has_its_class_in_its_name, lay_out),
		cmocka_unit_test_setup(a_class_whose_name_was_freed_gives_none, lay_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
