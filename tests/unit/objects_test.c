/* The names of objects, the limit on their number, and the sites that they make. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <arpa/inet.h>
#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/object_ranks.h"
#include "waits/causes/object_sites.h"
#include "waits/objects.h"

#define SEEDS 20
#define STACKS 3

static void assert_named(struct object_record record, const char *name)
{
	struct object_names names = {};
	struct object object;

	record.id = object_id(record.facts.kind, 1);
	object_names_add(&names, &record);
	assert_string_equal(object_names_find(&names, record.id, &object)->name, name);
	object_names_free(&names);
}

static void assert_inet_named(const char *address, uint16_t port, const char *name)
{
	struct object_record record = {
		.facts = { .form = NAME_INET,
			   .inet = { .family = strchr(address, ':') ? AF_INET6 : AF_INET,
				     .protocol = IPPROTO_TCP,
				     .port = port } },
	};

	assert_int_equal(inet_pton(record.facts.inet.family, address, record.facts.inet.address),
			 1);
	assert_named(record, name);
}

static void addresses_read_as_people_write_them(UNUSED void **state)
{
	assert_inet_named("10.0.0.7", 65535, "tcp 10.0.0.7:65535");
	assert_inet_named("2001:db8::1", 443, "tcp [2001:db8::1]:443");
	assert_inet_named("2001:db8::1", 0, "tcp [2001:db8::1]");
	assert_inet_named("::ffff:10.0.0.9", 0, "tcp 10.0.0.9");
	assert_named((struct object_record){ .facts = { .form = NAME_UNIX, .number = 4 },
					     .text = "\0a\0bc" },
		     "unix @a@b");
	assert_named((struct object_record){ .facts = { .form = NAME_UNIX, .number = 108 },
					     .text = "/run/a\0junk" },
		     "unix /run/a");
}

static void a_path_starts_at_the_root_of_its_process(UNUSED void **state)
{
	struct object_record record = { .facts.form = NAME_PATH,
					.text = "./x",
					.path = { 12, 7, "log\0db\0jail" } };

	assert_named(record, "/db/log");
	record.facts.form = NAME_LOOKUP;
	assert_named(record, "/db/log/x");
	record.path.size = record.path.size_in_root = 0;
	assert_named(record, "/x");
}

static void only_unused_names_are_forgotten(UNUSED void **state)
{
	struct object_names names = {};
	struct object object;

	object_names_add(&names, &(struct object_record){ .id = 100 });
	object_names_add(&names, &(struct object_record){ .id = 200 });
	object_names_forget(&names);
	object_names_keep(&names, 200);
	object_names_forget(&names);
	assert_null(object_names_find(&names, 100, &object));
	assert_non_null(object_names_find(&names, 200, &object));
	object_names_free(&names);
}

/* Object N of each stack has the time N + 1, in two rows with different holders. */
static void add_objects(struct profile *profile, struct pool *pool, const struct stack *stack,
			size_t count)
{
	for (size_t i = 0; i < 2 * count; i++) {
		autofree char *name = xasprintf("%zu", i / 2);
		const struct object object = {
			name, NULL, { "holder", 1, 1 + i % 2 }, OBJECT_LOCK, 0
		};
		const struct wait_identity who = { .sleeper.user = stack,
						   .object = object_intern(pool, &object) };

		profile_add(profile, &who,
			    &(struct wait_times){ .count = 1, .blocked_ns = i / 2 + 1 });
	}
}

static void the_largest_objects_keep_their_names_and_no_time_is_lost(UNUSED void **state)
{
	static const struct stack stacks[STACKS];

	for (unsigned int seed = 0, random; seed < SEEDS; seed++) {
		size_t counts[STACKS], named = 0, surplus = 0;
		struct profile profile = {};
		struct pool pool = {};
		uint64_t before_ns;

		random = seed;
		for (size_t i = 0; i < STACKS; i++) {
			counts[i] = MOST_OBJECTS - 4 + rand_r(&random) % 8;
			add_objects(&profile, &pool, &stacks[i], counts[i]);
			named += MIN(counts[i], MOST_OBJECTS);
			surplus += counts[i] - MIN(counts[i], MOST_OBJECTS);
		}
		before_ns = profile_total(&profile).blocked_ns;
		assert_int_equal(profile_limit_objects(&profile, &pool).count, 2 * surplus);
		assert_int_equal(profile_total(&profile).blocked_ns, before_ns);
		named *= 2;
		for (const struct wait_row *row = profile.rows; row; row = row->hh.next) {
			if (is_other_objects(row->who.object))
				continue;
			assert_true(row->times.blocked_ns + MOST_OBJECTS >
				    counts[row->who.sleeper.user - stacks]);
			named--;
		}
		assert_int_equal(named, 0);
		profile_clear(&profile);
		pool_free(&pool);
	}
}

static struct site *site_on(struct cast *cast, enum wait_kind kind, enum object_kind of,
			    const char *name, uint32_t holder)
{
	struct site *plain = cast_site(cast, &(struct site){ .name = "thread", .kind = kind });

	return site_with_object(cast, plain,
				&(struct object){ name, NULL, { "holder", 1, holder }, of, 0 });
}

static void neither_holders_nor_bare_numbers_split_a_site(UNUSED void **state)
{
	struct site *site, *other;
	struct cast cast;

	cast_init(&cast);
	site = site_on(&cast, WAIT_LOCK, OBJECT_LOCK, "config_lock", 1);
	assert_int_equal(site->object->holder.tid, 1);
	assert_ptr_equal(site_on(&cast, WAIT_LOCK, OBJECT_LOCK, "config_lock", 2), site);
	assert_null(site_on(&cast, WAIT_LOCK, OBJECT_LOCK, "config_lock", 1)->object->holder.comm);
	other = site_on(&cast, WAIT_LOCK, OBJECT_LOCK, "0x1000", 1);
	assert_false(sites_agree(site, other));
	assert_true(sites_agree(site, other->plain));

	site = site_on(&cast, WAIT_CONDITION, OBJECT_LOCK, "0x1000", 1);
	assert_ptr_equal(site_on(&cast, WAIT_CONDITION, OBJECT_LOCK, "0x2000", 1), site);
	assert_string_equal(site->object->name, SEVERAL_OBJECTS);

	site_mark(site);
	cast_sweep(&cast);
	assert_int_equal(site->plain->kind, WAIT_CONDITION);
	assert_ptr_equal(site_on(&cast, WAIT_CONDITION, OBJECT_LOCK, "0x3000", 1), site);
	cast_free(&cast);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_read_as_people_write_them),
		cmocka_unit_test(a_path_starts_at_the_root_of_its_process),
		cmocka_unit_test(only_unused_names_are_forgotten),
		cmocka_unit_test(the_largest_objects_keep_their_names_and_no_time_is_lost),
		cmocka_unit_test(neither_holders_nor_bare_numbers_split_a_site),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
