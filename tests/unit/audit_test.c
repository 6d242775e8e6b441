/* The audit's verdicts on records that no emulated PMU can be made to give. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "pmu/audit/books.h"

#define MS(n) ((n)*NS_PER_MS)

static struct audit audit;
static struct report report;

/* Single quotes stand for double ones. */
PRINTF(1, 2) static void feed(const char *format, ...)
{
	struct audit_record record;
	char line[512], *problem;
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	for (char *quote; (quote = strchr(line, '\''));)
		*quote = '"';
	problem = audit_record_parse(line, strlen(line), &record);
	assert_string_equal(problem ?: "", "");
	free(problem);
	audit_add(&audit, &record);
}

static void declare(int id, int cpu, int pid, const char *more)
{
	feed("{'op':'event','id':%d,'cpu':%d,'type':0,'config':0,'new':true,"
	     "'owner':{'pid':%d,'comm':'p'}%s}",
	     id, cpu, pid, more);
}

static void step(const char *op, int ms, int idx, int count)
{
	feed("{'op':'%s','time_ns':%lu,'id':1,'cpu':0,'idx':%d,'count':%d}", op, MS(ms), idx,
	     count);
}

static void ran(int id, int idx, int running_ms)
{
	feed("{'op':'state','time_ns':%lu,'id':%d,'state':'counting','cpu':0,'idx':%d,"
	     "'enabled_ns':%lu,'running_ns':%lu}",
	     MS(1000), id, idx, MS(1000), MS(running_ms));
}

static json_t *table(const char *key)
{
	vec_each(each, &report.tables)
		if ((*each)->key && streq((*each)->key, key))
			return (*each)->rows;
	return NULL;
}

static void judge(void)
{
	report_free(&report);
	report_init(&report, "test", 0, 0);
	audit_report(&audit, &report);
}

static json_int_t number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* The findings on event 1, as "kind:culprit ...". */
static const char *verdict(void)
{
	static char text[512];
	size_t index, length = 0;
	json_t *finding;

	judge();
	*text = '\0';
	json_array_foreach(table("findings"), index, finding)
		if (number(finding, "id") == 1)
			length += snprintf(text + length, sizeof(text) - length, "%s%s:%lld",
					   length ? " " : "",
					   json_string_value(json_object_get(finding, "kind")),
					   number(json_object_get(finding, "culprit"), "pid"));
	return text;
}

static int reset(UNUSED void **state)
{
	audit_free(&audit);
	audit = (struct audit){};
	report_free(&report);
	return 0;
}

static void a_stall_needs_two_reads(UNUSED void **state)
{
	declare(1, 0, 10, "");
	step("read", 100, 0, 5);
	step("stop", 900, 0, 0);
	step("start", 901, 0, 5);
	assert_string_equal(verdict(), "churn:0");
	step("read", 1000, 0, 5);
	step("read", 1100, 0, 5);
	assert_string_equal(verdict(), "stalled:0");
}

static void time_while_stopped_is_no_stall(UNUSED void **state)
{
	declare(1, 0, 10, "");
	step("read", 100, 0, 5);
	feed("{'op':'stop','time_ns':%lu,'id':1,'cpu':0,'idx':0,'reason':'rotation'}", MS(101));
	step("read", 500, 0, 5);
	step("start", 900, 1, 5);
	step("read", 901, 1, 5);
	assert_string_equal(verdict(), "");
}

static void user_cycles_may_stand_still(UNUSED void **state)
{
	declare(1, 0, 10, ",'exclude_kernel':true");
	step("read", 100, 0, 5);
	step("read", 900, 0, 5);
	assert_string_equal(verdict(), "");
}

/* A task that spends half of its time on the other core type, and is never refused. */
static void a_hybrid_cpu_is_not_multiplexing(UNUSED void **state)
{
	declare(1, -1, 10, ",'pmu':'cpu_core','partial':true");
	ran(1, 0, 500);
	feed("{'op':'tally','time_ns':1,'id':1,'cpu':0,'granted':400}");
	assert_string_equal(verdict(), "");
	declare(2, 0, 20, ",'pmu':'cpu_core'");
	declare(3, 0, 30, ",'pmu':'uncore'");
	declare(4, 0, 30, ",'pmu':'uncore'");
	for (int id = 2; id <= 4; id++)
		ran(id, id, 1000);
	feed("{'op':'tally','time_ns':1,'id':1,'cpu':0,'granted':100,'denied':300}");
	assert_string_equal(verdict(), "multiplexed:20");
}

static void share_out(int own, int others)
{
	reset(NULL);
	for (int id = 1; id <= own + others; id++) {
		declare(id, 0, id <= own ? 10 : 20, "");
		ran(id, id % 4, 500);
	}
}

static void the_owner_is_to_blame_only_for_asking_more_than_there_is(UNUSED void **state)
{
	share_out(4, 1);
	assert_string_equal(verdict(), "multiplexed:20");
	share_out(5, 1);
	assert_string_equal(verdict(), "multiplexed:10");
	share_out(5, 9);
	assert_string_equal(verdict(), "multiplexed:20");
}

static void an_error_is_reported_until_it_ends(UNUSED void **state)
{
	declare(1, 0, 10, ",'pinned':true");
	feed("{'op':'error','time_ns':5,'id':1,'cpu':0,'culprit':{'pid':20,'comm':'r'}}");
	feed("{'op':'state','time_ns':9,'id':1,'state':'error','enabled_ns':0,'running_ns':0}");
	assert_string_equal(verdict(), "error_state:20");
	step("start", 7, 0, 0);
	assert_string_equal(verdict(), "error_state:20");
	assert_int_equal(number(json_array_get(table("findings"), 0), "end_ns"), MS(7));
	assert_string_equal(verdict(), "");
}

static uint64_t draw(uint64_t *seed, uint64_t below)
{
	*seed = mix(*seed, 1);
	return *seed % below;
}

static void every_restart_is_counted_once_and_a_moving_count_never_stalls(UNUSED void **state)
{
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		int restarts = 1 + (int)draw(&seed, 100), moves = 0, now = 1, idx = 0, stopped = 0;
		json_int_t found = 0;
		json_t *finding, *row;
		size_t index;

		reset(NULL);
		declare(1, 0, 10, "");
		for (int i = 0; i < restarts; i++) {
			int next = (int)draw(&seed, 3), pause = (int)draw(&seed, 200);

			step("read", now += (int)draw(&seed, 500), idx, 2 * i);
			step("stop", now, idx, 0);
			step("start", now += pause, next, 2 * i + 1);
			moves += next != idx;
			stopped += pause;
			idx = next;
		}
		judge();
		row = json_array_get(table("rows"), 0);
		assert_int_equal(number(row, "stops"), restarts);
		assert_int_equal(number(row, "starts"), restarts);
		assert_int_equal(number(row, "moves"), moves);
		assert_int_equal(number(row, "stopped_ns"), MS(stopped));
		json_array_foreach(table("findings"), index, finding)
			found += number(finding, "times");
		assert_int_equal(found, restarts);
		assert_false(report.fault);
	}
}

static struct audit_record any_record(uint64_t *seed)
{
	struct audit_record record = audit_record(draw(seed, OP_UNKNOWN), draw(seed, MS(500)));

	record.id = draw(seed, 6);
	record.cpu = (int32_t)draw(seed, 4) - 1;
	record.idx = (int32_t)draw(seed, 100) - 1;
	record.count = UINT64_MAX - draw(seed, 2);
	record.has_count = record.op == OP_START || record.op == OP_READ || record.op == OP_LOSS;
	record.reason = draw(seed, REASON_COUNT);
	record.state = draw(seed, STATE_CLOSED + 1);
	record.enabled_ns = draw(seed, UINT64_MAX);
	record.running_ns = draw(seed, UINT64_MAX);
	record.reads = draw(seed, 3);
	record.ran_ns = draw(seed, MS(100));
	record.polled = draw(seed, 2);
	record.event.pinned = draw(seed, 2);
	record.event.leader = draw(seed, 6);
	record.tally.denied = draw(seed, 30);
	record.tally.stops[record.reason] = draw(seed, 9);
	record.culprit.pid = draw(seed, 3);
	for (size_t i = 0; i + 1 < COMM_SIZE; i++)
		record.culprit.comm[i] = "\\x41\"\xff\xc3\xa9\n"[draw(seed, 9)];
	record.event.owner = record.culprit;
	return record;
}

/* Half of the records make no sense, which must do no harm either. */
static void records_judge_the_same_after_a_trip_through_json(UNUSED void **state)
{
	for (uint64_t round = 0, seed = 2; round < 300; round++) {
		cleanup_with(audit_free) struct audit direct = {};
		cleanup_with(report_free) struct report expected;

		reset(NULL);
		for (int i = 0; i < 60; i++) {
			struct audit_record record = any_record(&seed), again;
			json_auto_t *object = audit_record_to_json(&record);
			autofree char *line = json_dumps(object, JSON_ENSURE_ASCII);

			assert_null(audit_record_parse(line, strlen(line), &again));
			record.time_ns *= record.op != OP_LOSS;
			audit_add(&direct, &record);
			audit_add(&audit, &again);
		}
		report_init(&expected, "test", 0, 0);
		audit_report(&direct, &expected);
		judge();
		for (size_t i = 0; i < expected.tables.len; i++)
			assert_true(
				json_equal(expected.tables.at[i]->rows, report.tables.at[i]->rows));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_stall_needs_two_reads, reset),
		cmocka_unit_test_teardown(time_while_stopped_is_no_stall, reset),
		cmocka_unit_test_teardown(user_cycles_may_stand_still, reset),
		cmocka_unit_test_teardown(a_hybrid_cpu_is_not_multiplexing, reset),
		cmocka_unit_test_teardown(the_owner_is_to_blame_only_for_asking_more_than_there_is,
					  reset),
		cmocka_unit_test_teardown(an_error_is_reported_until_it_ends, reset),
		cmocka_unit_test_teardown(
			every_restart_is_counted_once_and_a_moving_count_never_stalls, reset),
		cmocka_unit_test_teardown(records_judge_the_same_after_a_trip_through_json, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
