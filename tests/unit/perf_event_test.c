/* Event names against a made-up sysfs of a hybrid machine, and what stat makes of their counts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/name.h"
#include "pmu/stat/counters.h"
#include "pmu/stat/counts.h"

static const char tree[] =
	"put() { mkdir -p ${1%/*}; echo $2 >$1; }\n"
	"put cpu_core/type 4; put cpu_core/cpus 0-3; put cpu_atom/type 10; put cpu_atom/cpus "
	"4-5,7\n"
	"put cpu_core/format/event config:0-7,32-35; put cpu_core/format/umask config:8-15\n"
	"put cpu_core/format/inv config:23; put cpu_core/format/ldlat config1:0-15\n"
	"put cpu_core/events/mem-loads event=0xcd,umask=0x1,ldlat=3\n"
	"put cpu_core/events/slots event=0,umask=0x4; put cpu_core/events/topdown-retiring "
	"event=0,umask=0x80\n"
	"for n in 0 1; do put uncore_imc_$n/type 2$n; put uncore_imc_$n/cpumask 0\n"
	"  put uncore_imc_$n/events/reads config=7; put uncore_imc_$n/events/reads.unit MiB\n"
	"  put uncore_imc_$n/events/reads.scale 0.5; done\n";

static char directory[] = "/tmp/perf-event-test-XXXXXX";
static pmu_list hybrid;
static const pmu_list plain;
static event_list events;
static struct captured_log said;

static int make_tree(UNUSED void **state)
{
	autofree char *command = xasprintf("cd %s || exit\n%s", mkdtemp(directory), tree);
	int status = system(command); // NOLINT(cert-env33-c)

	hybrid = pmus_read(directory);
	return status;
}

static int remove_tree(UNUSED void **state)
{
	autofree char *command = xasprintf("rm -r %s", directory);

	events_free(&events);
	pmus_free(&hybrid);
	return system(command); // NOLINT(cert-env33-c)
}

struct request {
	const pmu_list *pmus;
	const char *text;
};

static int parse_request(void *context)
{
	const struct request *request = context;

	return events_parse(request->text, request->pmus, &events);
}

static int parse(const pmu_list *pmus, const char *text)
{
	events_free(&events);
	return log_collect(&said, parse_request, &(struct request){ pmus, text });
}

/* Each event as "name=type:config", and "@leader" within a group. */
static void assert_parses(const pmu_list *pmus, const char *text, const char *expected)
{
	char got[512] = "";
	size_t length = 0;

	assert_int_equal(parse(pmus, text), 0);
	for (size_t i = 0; i < events.len; i++) {
		const struct event_spec *event = &events.at[i];

		length += snprintf(got + length, sizeof(got) - length, "%s%s=%u:%llx", i ? " " : "",
				   event->name, event->attr.type, event->attr.config);
		if (event->leader != i)
			length +=
				snprintf(got + length, sizeof(got) - length, "@%zu", event->leader);
	}
	assert_string_equal(got, expected);
}

static void perfs_spellings(UNUSED void **state)
{
	assert_parses(&plain, "cpu-cycles, branch-misses,cs,r1a8",
		      "cpu-cycles=0:0 branch-misses=0:5 cs=1:3 r1a8=4:1a8");
	assert_parses(&plain, "L1-dcache-load-misses,LLC-stores,branch-loads,dTLB-misses",
		      "L1-dcache-load-misses=3:10000 LLC-stores=3:102 branch-loads=3:5 "
		      "dTLB-misses=3:10003");
	assert_parses(&plain, "mem:0x1000/8:w,cs", "mem:0x1000/8:w=5:0 cs=1:3");
	assert_parses(&hybrid, "cpu_core/event=0x1c2,umask=3,inv/u,cpu_core/r10,name=ten/",
		      "cpu_core/event=0x1c2,umask=3,inv/u=4:1008003c2 ten=4:10");
	assert_parses(&hybrid, "mem-loads", "mem-loads=4:1cd");
	assert_int_equal(events.at[0].attr.config1, 3);
	assert_parses(&hybrid, "imc/reads/", "uncore_imc_0/reads/=20:7 uncore_imc_1/reads/=21:7");
	assert_string_equal(events.at[1].unit, "MiB");
}

/* The codes are those of Intel's manual for Skylake, which main() has libpfm4 assume. */
static void libpfm4s_spellings(UNUSED void **state)
{
	if (parse(&plain, "skl::INST_RETIRED"))
		skip(); /* this libpfm4 is for another architecture */
	assert_parses(&plain, "INST_RETIRED:ANY_P,skl::br_inst_retired.near_taken:u",
		      "INST_RETIRED:ANY_P=4:c0 skl::br_inst_retired.near_taken:u=4:20c4");
	assert_true(events.at[1].attr.exclude_kernel && !events.at[1].attr.exclude_user);
	assert_parses(&plain, "UOPS_ISSUED:ANY:c=1:e", "UOPS_ISSUED:ANY:c=1:e=4:104010e");
	assert_false(events.at[0].attr.exclusive);
	assert_parses(&plain, "L2_LINES_IN:ALL:D", "L2_LINES_IN:ALL:D=4:1ff1");
	assert_true(events.at[0].attr.pinned);
	assert_int_not_equal(parse(&plain, "INST_RETIERD:ANY_P"), 0);
	assert_non_null(strstr(said.error, "did you mean INST_RETIRED:ANY_P"));
}

static void groups_and_modifiers(UNUSED void **state)
{
	const struct perf_event_attr *leader, *member;

	assert_parses(&plain, "cs,{cycles:k,instructions}:uD,faults",
		      "cs=1:3 cycles:k:uD=0:0 instructions:uD=0:1@1 faults=1:2");
	leader = &events.at[1].attr;
	member = &events.at[2].attr;
	assert_true(leader->pinned && !leader->exclude_user && !leader->exclude_kernel);
	assert_true(!member->pinned && !member->exclude_user && member->exclude_kernel);
}

static void a_hybrid_cpu_gets_an_event_and_a_group_on_each_type(UNUSED void **state)
{
	assert_parses(&hybrid, "{cycles,instructions},cs",
		      "cpu_atom/cycles/=0:a00000000 cpu_core/cycles/=0:400000000 "
		      "cpu_atom/instructions/=0:a00000001@0 cpu_core/instructions/=0:400000001@1 "
		      "cs=1:3");
	assert_true(cpu_list_has(&events.at[0].pmu->cpus, 7));
	assert_false(cpu_list_has(&events.at[0].pmu->cpus, 3));
}

static void mistakes_are_explained(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "instrucions", "did you mean instructions" },
		{ "mem_load", "did you mean mem-loads" },
		{ "cpu_core/umsak=1/", "did you mean umask" },
		{ "cpu_core/umask=256/", "does not fit" },
		{ "cpu_core/umask=-1/", "give a number" },
		{ "cpu_core/umask=1", "write PMU/TERM" },
		{ "cycles,,cs", "empty" },
		{ "{cycles,cs", "does not end in }" },
		{ "{cycles,{cs}}", "brace" },
		{ "cycles:q", "did you mean cycles" },
		{ "mem:zero", "invalid breakpoint" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse(&hybrid, cases[i][0]), -EUSAGE);
		if (!strstr(said.error, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], said.error);
	}
}

static void every_generic_name_leads_back_to_its_event(UNUSED void **state)
{
	cleanup_with(names_free) name_list names = {};

	generic_event_list(&names);
	assert_true(names.len > 60);
	vec_each(name, &names) {
		struct perf_event_attr first = {}, second = {};
		autofree char *again = NULL;

		assert_true(generic_event_find(*name, &first));
		again = perf_event_name(&first, NULL);
		assert_true(generic_event_find(again, &second));
		assert_memory_equal(&first, &second, sizeof(first));
	}
}

static void any_text_is_taken_or_explained(UNUSED void **state)
{
	static const char *const pieces[] = { "cycles", "cpu_core", "imc", "event", "name", "mem:",
					      "r",	"1",	    "u",   "=",	    "/",    ":",
					      ",",	"{",	    "}",   " " };

	for (uint64_t round = 0, seed = 3; round < 400; round++) {
		char text[128], *end = text;

		for (uint64_t i = 0; i <= round % 8; i++) {
			seed = mix(seed, 1);
			end = stpcpy(end, pieces[seed % ARRAY_SIZE(pieces)]);
		}
		if (parse(&hybrid, text))
			assert_non_null(strstr(said.error, "; "));
		else
			assert_true(events.len > 0);
	}
}

/* "status:scaled" of each core type's cycles, for a task that was enabled for 1000 ns. */
static const char *report_on(uint64_t atom_ns, uint64_t core_ns)
{
	static char text[64];
	const int refusals[2] = {};
	struct counts counts = { &events, refusals, .follows_tasks = true, .hybrid = true };
	cleanup_with(report_free) struct report report;
	struct count_row *row;
	size_t index, length = 0;
	json_t *each;

	assert_int_equal(parse(&hybrid, "cycles"), 0);
	row = counts_row(&counts, &(struct count_key){ .cpu = -1 });
	count_add(&row->counts[0], &(struct reading){ atom_ns * 2, 1000, atom_ns });
	count_add(&row->counts[1], &(struct reading){ core_ns * 3, 1000, core_ns });
	report_init(&report, "test", 0, 0);
	counts_report(&counts, &report);
	json_array_foreach(report.tables.at[0]->rows, index, each) {
		autofree char *scaled =
			json_dumps(json_object_get(each, "scaled"), JSON_ENCODE_ANY);

		length += snprintf(text + length, sizeof(text) - length, "%s:%s ",
				   json_string_value(json_object_get(each, "status")), scaled);
	}
	snprintf(text + length, sizeof(text) - length, "%s", report.fault ? "fault" : "sound");
	return text;
}

static void time_on_the_other_core_type_is_not_scaled_for(UNUSED void **state)
{
	assert_string_equal(report_on(400, 600), "counted:800 counted:1800 sound");
	assert_string_equal(report_on(0, 1000), "not_counted:null counted:3000 sound");
	assert_string_equal(report_on(200, 300), "scaled:800 scaled:1800 sound");
	assert_string_equal(report_on(0, 0), "not_counted:null not_counted:null fault");
}

static int check_refused(void *refusals)
{
	return counters_check(&(struct counters){ .events = &events, .refusals = refusals });
}

/* What stat says if the kernel refuses the last of the events as invalid. */
static const char *advice_on_last(const char *text)
{
	int refusals[2] = {};

	assert_int_equal(parse(&hybrid, text), 0);
	assert_in_range(events.len, 1, ARRAY_SIZE(refusals));
	refusals[events.len - 1] = -EINVAL;
	return log_collect(&said, check_refused, refusals) ? said.error : said.warning;
}

static void a_topdown_metric_is_advised_to_follow_slots(UNUSED void **state)
{
	assert_non_null(strstr(advice_on_last("topdown-retiring"), "{slots,"));
	assert_non_null(strstr(advice_on_last("slots,topdown-retiring"), "{slots,"));
	assert_non_null(strstr(advice_on_last("{mem-loads,topdown-retiring}"), "{slots,"));
	assert_non_null(strstr(advice_on_last("{slots,topdown-retiring}"), "split the group"));
	assert_non_null(strstr(advice_on_last("mem-loads"), "check them against perf list"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(perfs_spellings),
		cmocka_unit_test(libpfm4s_spellings),
		cmocka_unit_test(groups_and_modifiers),
		cmocka_unit_test(a_hybrid_cpu_gets_an_event_and_a_group_on_each_type),
		cmocka_unit_test(a_topdown_metric_is_advised_to_follow_slots),
		cmocka_unit_test(mistakes_are_explained),
		cmocka_unit_test(every_generic_name_leads_back_to_its_event),
		cmocka_unit_test(any_text_is_taken_or_explained),
		cmocka_unit_test(time_on_the_other_core_type_is_not_scaled_for),
	};

	setenv("LIBPFM_FORCE_PMU", "skl", true);
	return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
