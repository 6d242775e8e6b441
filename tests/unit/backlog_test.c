/* What happens to events and messages while nobody reads them. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/output.h"

#define LINES 20000
#define PADDING 1000

/* Stands in for a standard stream, and is read only after start_reading(). */
struct stalled {
	int fd, original, pipe;
	pthread_t reader;
	char *text;
};

static struct stalled stall(int fd)
{
	struct stalled stalled = { .fd = fd, .original = dup(fd) };
	int ends[2];

	fflush(NULL);
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	assert_true(fcntl(ends[1], F_SETPIPE_SZ, 1) > 0);
	dup2(ends[1], fd);
	close(ends[1]);
	stalled.pipe = ends[0];
	return stalled;
}

static void *read_all(void *context)
{
	struct stalled *stalled = context;
	autofclose FILE *in = fdopen(stalled->pipe, "r");
	size_t size = 0;

	return getdelim(&stalled->text, &size, '\0', in) > 0 ? stalled->text : NULL;
}

static void start_reading(struct stalled *stalled)
{
	pthread_create(&stalled->reader, NULL, read_all, stalled);
}

static char *restore(struct stalled *stalled)
{
	void *text;

	dup2(stalled->original, stalled->fd);
	close(stalled->original);
	pthread_join(stalled->reader, &text);
	return text;
}

/* Counts the lines that start with `prefix`, and checks that they are whole and in order. */
static size_t count_numbered(char **rest, const char *prefix, const char *ending)
{
	size_t count = 0;

	while (strncmp(*rest, prefix, strlen(prefix)) == 0) {
		char *end = rawmemchr(*rest, '\n');

		*end = '\0';
		assert_int_equal(strtoul(*rest + strlen(prefix), NULL, 10), count++);
		assert_true(has_suffix(*rest, ending));
		*rest = end + 1;
	}
	return count;
}

static void each_event_is_written_whole_or_counted(UNUSED void **state)
{
	struct stalled stalled = stall(STDOUT_FILENO);
	autofree char *padding = xasprintf("%*s", PADDING, "end"), *text = NULL;
	cleanup_with(report_free) struct report report;
	struct output output;
	size_t pending;
	char *rest;

	report_init(&report, "test", 0, 0);
	assert_int_equal(output_open_queued(&output, NULL, FORMAT_JSON), 0);
	for (int i = 0; i < LINES; i++) {
		json_auto_t *row = json_pack("{s:i, s:s}", "n", i, "padding", padding);

		output_stream_row(&output, NULL, row);
		/* The pipe's own room is taken first, so that none comes free later. */
		while (i == 200 && !outlet_is_stalled(output.file.outlet))
			outlet_wait(output.file.outlet, NS_PER_MS);
	}
	pending = outlet_pending(output.file.outlet);
	output_add_losses(&output, &report);
	start_reading(&stalled);
	output_close(&output);
	log_stop_writer();
	text = restore(&stalled);
	rest = text;

	assert_in_range(pending, 8 << 20, 9 << 20);
	assert_int_equal(report.losses.len, 1);
	assert_string_equal(report.losses.at[0].kind->name, "events_dropped");
	assert_int_equal(count_numbered(&rest, "{\"n\": ", "end\"}") + report.losses.at[0].count,
			 LINES);
	assert_string_equal(rest, "");
}

static void each_message_is_written_whole_or_counted(UNUSED void **state)
{
	struct stalled stalled = stall(STDERR_FILENO);
	autofree char *text = NULL, *notice = NULL;
	size_t pending;
	char *rest;

	assert_int_equal(log_start_writer(), 0);
	for (int i = 0; i < LINES; i++) {
		log_info("message %d %*s", i, PADDING, "end");
		while (i == 200 && !outlet_is_stalled(log_outlet()))
			outlet_wait(log_outlet(), NS_PER_MS);
	}
	pending = outlet_pending(log_outlet());
	start_reading(&stalled);
	while (!outlet_wait(log_outlet(), NS_PER_S))
		continue;
	log_info("again");
	log_stop_writer();
	text = restore(&stalled);
	rest = text;

	assert_in_range(pending, 4 << 20, 5 << 20);
	notice =
		xasprintf("bpfprof: warning: messages_dropped=%zu: " LOG_DROPPED_ADVICE "\nagain\n",
			  LINES - count_numbered(&rest, "message ", "end"));
	assert_string_equal(rest, notice);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_event_is_written_whole_or_counted),
		cmocka_unit_test(each_message_is_written_whole_or_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
