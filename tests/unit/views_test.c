/* Properties of the writers and readers, on seeded random profiles with awkward names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/diff.h"
#include "out/flame.h"
#include "out/output.h"
#include "saved/saved.h"
#include "saved/frames.h"

#define ROUNDS 100

static struct pool pool;

static size_t below(size_t limit)
{
	return random() % limit;
}

static const char *any_name(void)
{
	static const char *const parts[] = { "a",    "b",	  ";",	 "-",	 "\n",
					     " 7",   "\\",	  "x3b", "\xff", "\xc3\xa9",
					     "\033", "</script>", "\"",	 "{",	 "\r" };
	char name[64] = "", *end = name;

	for (size_t count = 1 + below(3); count; count--)
		end = stpcpy(end, parts[below(below(2) ? 2 : ARRAY_SIZE(parts))]);
	return intern(&pool, name);
}

static const struct stack *any_stack(bool kernel)
{
	const char *names[] = { any_name(), any_name(), any_name() };

	return stack_parse(&pool, names, below(ARRAY_SIZE(names) + 1), kernel);
}

static struct party any_party(void)
{
	return (struct party){ any_name(), any_stack(false), any_stack(true), below(2), below(3) };
}

/* Times are whole microseconds, which is all that the folded form keeps. */
static void fill(struct profile *profile)
{
	for (size_t rows = 1 + below(30); rows; rows--) {
		const struct stack *none = stack_intern(&pool, NULL, 0);
		struct wait_identity who = { .sleeper = any_party(),
					     .waker = { intern(&pool, ""), none, none, 0, 0 } };
		struct wait_times times = { .blocked_ns = (1 + random()) * NS_PER_US,
					    .runq_ns = below(2) * random() * NS_PER_US };

		if (profile->wall) {
			times.running_ns = below(2) * random() * NS_PER_US;
		} else {
			who.waker = any_party();
			who.waker_kind = WAKER_TASK;
		}
		while (!profile->wall && !below(3))
			who.chain = intern_bytes(
				&pool, &(struct hop){ any_party(), who.chain, WAKER_TASK },
				sizeof(struct hop));
		profile_add(profile, &who, &times);
	}
}

static char *render(const struct profile *profile, enum format format, size_t *size)
{
	cleanup_with(report_free) struct report report;

	report_init(&report, profile->wall ? "wall" : "offwake", 1, 2);
	report.profile = profile;
	return output_render(format, &report, size);
}

static struct captured_log said; /* by the last read_back() */

static int read_saved(void *saved)
{
	return saved_read(saved);
}

static int read_back(struct saved *saved, const char *data, size_t size)
{
	autoclose int fd = memfd_create("saved", 0);
	autofree char *path = xasprintf("/proc/self/fd/%d", fd);

	assert_int_equal(write(fd, data, size), size);
	*saved = (struct saved){ .path = intern(&pool, path), .pool = &pool, .unit_ns = NS_PER_US };
	return log_collect(&said, read_saved, saved);
}

static uint64_t all_ns(const struct profile *profile)
{
	struct wait_times total = profile_total(profile);

	return total_ns(&total);
}

static void saved_files_read_back_unchanged(void **state UNUSED)
{
	for (int seed = 0; seed < 2 * ROUNDS; seed++) {
		cleanup_with(profile_clear) struct profile profile = { .wall = seed & 1,
								       .delimit = seed & 4 };
		cleanup_with(saved_free) struct saved saved = {};
		autofree char *file = NULL;
		change_list changes;
		size_t size;

		srandom(seed);
		fill(&profile);
		file = render(&profile, seed & 2 ? FORMAT_JSON : FORMAT_FOLDED, &size);
		assert_int_equal(read_back(&saved, file, size), 0);
		assert_int_equal(saved.profile.wall, profile.wall);
		assert_int_equal(all_ns(&saved.profile), all_ns(&profile));
		saved.profile.base = &profile;
		changes = profile_changes(&saved.profile, 0, &size);
		assert_true(changes.len > 0);
		vec_each(change, &changes)
			assert_int_equal(change->ns, change->base_ns);
		vec_free(&changes);
	}
}

static void a_frame_is_its_own_time_and_its_children(void **state UNUSED)
{
	for (int seed = 0; seed < ROUNDS; seed++) {
		cleanup_with(profile_clear) struct profile profile = { .wall = seed & 1 };
		cleanup_with(flame_free) struct flame flame = {};
		autofree uint64_t *sums = NULL;
		autofree const char **last_child = NULL;

		srandom(seed);
		fill(&profile);
		flame_build(&flame, &profile);
		sums = xcalloc(flame.nodes.len, sizeof(*sums));
		last_child = xcalloc(flame.nodes.len, sizeof(*last_child));
		vec_each(sample, &flame.samples)
			sums[sample->node] += sample->slice.ns;
		for (size_t i = 1; i < flame.nodes.len; i++) {
			const struct flame_node *node = &flame.nodes.at[i];

			sums[node->parent] += node->ns;
			assert_true(strcmp(last_child[node->parent] ?: "",
					   flame.names.at[node->name]) < 0);
			last_child[node->parent] = flame.names.at[node->name];
		}
		for (size_t i = 0; i < flame.nodes.len; i++)
			assert_int_equal(sums[i], flame.nodes.at[i].ns);
		assert_int_equal(sums[0], all_ns(&profile));
	}
}

static void damage(char *file, size_t *size)
{
	static const char bytes[] = ";- \n\\\"[]{}:,0919xe.\xff";

	for (size_t count = 1 + below(3); count; count--)
		file[below(*size)] = bytes[below(sizeof(bytes))];
	if (!below(8))
		*size = below(*size);
}

static void damaged_files_are_refused_or_shown(void **state UNUSED)
{
	int refused = 0;

	for (int seed = 0; seed < 5 * ROUNDS; seed++) {
		cleanup_with(profile_clear) struct profile profile = { .wall = seed & 1 };
		cleanup_with(saved_free) struct saved saved = {};
		autofree char *file = NULL;
		size_t size;
		int err;

		srandom(seed);
		fill(&profile);
		file = render(&profile, seed & 2 ? FORMAT_JSON : FORMAT_FOLDED, &size);
		damage(file, &size);
		err = read_back(&saved, file, size);
		assert_int_equal(err != 0, strstr(said.error, ", line ") != NULL);
		refused += err != 0;
		for (enum format format = 0; !err && format < FORMAT_COUNT; format++)
			free(render(&saved.profile, format, &size));
	}
	assert_in_range(refused, ROUNDS, 4 * ROUNDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(saved_files_read_back_unchanged),
		cmocka_unit_test(a_frame_is_its_own_time_and_its_children),
		cmocka_unit_test(damaged_files_are_refused_or_shown),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	pool_free(&pool);
	return failed;
}
