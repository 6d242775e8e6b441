/* The pure code that reads and writes text: escapes, options' values, durations and paths. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/parse.h"
#include "base/util.h"
#include "loader/path.h"
#include "out/style.h"
#include "sys/cgroup.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static unsigned int seed = 1;

static void assert_escapes_to(const char *text, enum escape_for target, const char *expected)
{
	autofree char *escaped = escape(text, target);

	assert_string_equal(escaped, expected);
}

static void escapes_only_what_the_format_cannot_carry(UNUSED void **state)
{
	assert_escapes_to("caf\xc3\xa9;\n", ESCAPE_UTF8, "caf\xc3\xa9;\n");
	assert_escapes_to("\xc0\xaf\xed\xa0\x80\xc3", ESCAPE_UTF8,
			  "\\xc0\\xaf\\xed\\xa0\\x80\\xc3");
	assert_escapes_to("\033[1m;\xc2\x9b", ESCAPE_TERMINAL, "\\x1b[1m;\\xc2\\x9b");
	assert_escapes_to("a;b c", ESCAPE_FOLDED, "a\\x3bb c");
	assert_escapes_to("--", ESCAPE_FOLDED, "\\x2d-");
	assert_escapes_to("\\x41", ESCAPE_TERMINAL, "\\x5cx41");
	assert_escapes_to("\\xff\n", ESCAPE_TERMINAL_AGAIN, "\\xff\\x0a");
}

static void unescape(char *text)
{
	char *to = text;

	for (const char *at = text; *at;) {
		if (!after_prefix(at, "\\x")) {
			*to++ = *at++;
			continue;
		}
		*to++ = (char)strtol((char[]){ at[2], at[3], 0 }, NULL, 16);
		at += 4;
	}
	*to = '\0';
}

static void any_name_is_valid_harmless_and_recoverable(UNUSED void **state)
{
	static const char alphabet[] = "\\\\xx4;-\n\033\x7f\x80\xa9\xc2\xc3\xe2\xed\xf0\xf4\xff";

	for (int round = 0; round < 20000; round++) {
		autofree char *escaped = NULL, *written = NULL;
		json_auto_t *valid = NULL;
		char name[10] = "";
		size_t size;
		FILE *out;

		for (int i = rand_r(&seed) % 9; i >= 0; i--)
			name[i] = alphabet[rand_r(&seed) % strlen(alphabet)];
		escaped = escape(name, ESCAPE_FOLDED);
		valid = json_string(escaped);
		assert_non_null(valid);
		assert_null(strpbrk(escaped, ";\n\033\x7f"));
		assert_int_equal(escape_changes(name, ESCAPE_FOLDED), !streq(escaped, name));
		out = open_memstream(&written, &size);
		escape_write(out, name, ESCAPE_FOLDED);
		fclose(out);
		assert_string_equal(written, escaped);
		unescape(escaped);
		assert_string_equal(escaped, name);
	}
}

static int count_refusals(void *text)
{
	id_list ids = {};
	uint64_t value;
	int count = (parse_number("-n", text, 0, UINT64_MAX, &value) == -EUSAGE) +
		    (parse_seconds("-D", text, &value) == -EUSAGE) +
		    (parse_ids("-p", text, &ids) == -EUSAGE);

	vec_free(&ids);
	return count;
}

static void values_are_read_exactly_or_refused(UNUSED void **state)
{
	static const char *const bad[] = {
		"",    " 1",  "1 ",  "-1",    "+1", "1x", "0x",
		"1e3", "inf", "nan", "1.2.3", ".",  "1,", "99999999999999999999"
	};
	struct captured_log said;
	id_list ids = {};
	uint64_t value;

	assert_int_equal(parse_number("-n", "0x10", 0, 16, &value), 0);
	assert_int_equal(value, 16);
	assert_int_equal(parse_number("-n", "010", 0, 16, &value), 0);
	assert_int_equal(value, 10);
	assert_int_equal(parse_seconds("-D", "4.294967297", &value), 0);
	assert_int_equal(value, 4294967297);
	assert_int_equal(parse_ids("-p", "7,8", &ids), 0);
	assert_memory_equal(ids.at, ((uint32_t[]){ 7, 8 }), 2 * sizeof(*ids.at));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		/* A duration may have blanks around it, as it may before its unit. */
		assert_int_equal(log_collect(&said, count_refusals, (void *)bad[i]),
				 strchr(bad[i], ' ') ? 2 : 3);
		assert_non_null(strstr(said.error, "; give a whole number"));
	}
	vec_free(&ids);
}

static void durations_keep_three_digits(UNUSED void **state)
{
	assert_string_equal(format_duration(0).text, "0 ns");
	assert_string_equal(format_duration(999600).text, "1.00 ms");
	assert_string_equal(format_duration(5000 * NS_PER_S).text, "5000 s");
	for (int round = 0; round < 10000; round++) {
		uint64_t ns = (uint64_t)rand_r(&seed) << 8 >> rand_r(&seed) % 36;
		struct short_text shown = format_duration(ns);
		char *unit;
		double value = strtod(shown.text, &unit);

		value *= unit[1] == 'n' ? 1 : unit[1] == 'u' ? 1e3 : unit[1] == 'm' ? 1e6 : 1e9;
		assert_true(value >= 0.994 * (double)ns && value <= 1.006 * (double)ns);
	}
}

static void a_cgroups_path_tells_its_owner(UNUSED void **state)
{
	static const struct {
		const char *path, *container, *pod, *unit;
	} cases[] = {
		{ "/", "", "", "" },
		{ "/docker/" ID, ID, "", "" },
		{ "/system.slice/nginx.service/worker", "", "", "nginx.service" },
		{ "/system.slice/docker-" ID ".scope", ID, "", "docker-" ID ".scope" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "", "",
		  "libpod-conmon-" ID ".scope" },
		{ "/kubepods/burstable/pod11111111-2222-3333-4444-555555555555/" ID, ID,
		  "11111111-2222-3333-4444-555555555555", "" },
		{ "/kubepods.slice/"
		  "kubepods-besteffort-pod11111111_2222_3333_4444_555555555555.slice",
		  "", "11111111-2222-3333-4444-555555555555", "" },
		{ "/podcast/" ID "0", "", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cgroup_owner owner;

		cgroup_owner_of(cases[i].path, &owner);
		assert_string_equal(owner.container_id, cases[i].container);
		assert_string_equal(owner.pod_uid, cases[i].pod);
		assert_string_equal(owner.unit, cases[i].unit);
	}
}

static void paths_are_turned_root_first(UNUSED void **state)
{
	const struct reversed_path path = { .names = "libc.so\0lib\0jail" };
	autofree char *whole = path_text(&path, 17), *in_root = path_text(&path, 12);
	autofree char *root = path_text(&path, 0);

	assert_string_equal(whole, "/jail/lib/libc.so");
	assert_string_equal(in_root, "/lib/libc.so");
	assert_string_equal(root, "/");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escapes_only_what_the_format_cannot_carry),
		cmocka_unit_test(any_name_is_valid_harmless_and_recoverable),
		cmocka_unit_test(values_are_read_exactly_or_refused),
		cmocka_unit_test(durations_keep_three_digits),
		cmocka_unit_test(a_cgroups_path_tells_its_owner),
		cmocka_unit_test(paths_are_turned_root_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
