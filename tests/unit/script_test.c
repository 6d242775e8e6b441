/* A live trace does not wait for a slow --script, and counts what the script misses. */
#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/file.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "pmu/throttle/script.h"

#define CALLS 300000

/* It stands still in its first call, until the test lets go of the lock on its own file. */
static const char handlers[] =
	"import fcntl\n"
	"times = []\n"
	"def throttle(time, *rest):\n"
	"    if not times:\n"
	"        fcntl.flock(open(__file__), fcntl.LOCK_EX)\n"
	"    times.append(time)\n"
	"def trace_end():\n"
	"    in_order = times == list(range(len(times)))\n"
	"    print(len(times), in_order, file=open(__file__, 'w'), flush=True)\n";

static void each_call_is_made_in_order_or_counted_as_dropped(UNUSED void **state)
{
	char path[] = "/tmp/bpfprof-script.XXXXXX", said[64] = "";
	autoclose int file = mkostemp(path, O_CLOEXEC);
	cleanup_with(script_close) struct script script = {};
	autofree char *expected = NULL;

	assert_int_equal(write(file, handlers, strlen(handlers)), strlen(handlers));
	assert_int_equal(flock(file, LOCK_EX), 0);
	assert_int_equal(script_start(&script, path, true), 0);
	for (uint64_t time = 0; time < CALLS; time++)
		assert_int_equal(
			script_call(&script, &(struct throttle_edge){ true, .time_ns = time }), 0);
	assert_int_equal(flock(file, LOCK_UN), 0);
	assert_int_equal(script_finish(&script), 0);
	assert_true(pread(file, said, sizeof(said) - 1, 0) > 0);
	unlink(path);
	assert_in_range(script.dropped, 1, CALLS - (1 << 18));
	expected = xasprintf("%" PRIu64 " True\n", CALLS - script.dropped);
	assert_string_equal(said, expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_call_is_made_in_order_or_counted_as_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
