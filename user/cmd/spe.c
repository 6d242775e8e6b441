#include "cmd/spe.h"

#include "base/util.h"

static const struct command verbs[] = {
	{ "record", "Sample several SPE events at once into a perf.data file", spe_record_main,
	  NULL },
	{ "report", "Show a table for each event of a recording", spe_report_main, NULL },
	{ "dump", "Print the packets of a recording", spe_dump_main, NULL },
};

static int show_help(void)
{
	puts("Usage: bpfprof spe record|report|dump [OPTION...]\n"
	     "Precise cache, TLB and branch misses from Arm's Statistical Profiling Extension.\n");
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		printf("  %-9s%s\n", verbs[i].name, verbs[i].summary);
	puts("\nbpfprof spe VERB --help shows a verb's options.");
	return 0;
}

static int spe_main(int argc, char **argv)
{
	if (argc > 1 && (streq(argv[1], "--help") || streq(argv[1], "-h")))
		return show_help();
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(verbs); i++)
		if (streq(argv[1], verbs[i].name))
			return verbs[i].main(argc - 1, argv + 1);
	if (argc > 1)
		return log_usage("spe has no verb '%s'; choose record, report or dump", argv[1]);
	return log_usage("spe needs a verb; choose record, report or dump");
}

const struct command spe_command = {
	.name = "spe",
	.summary = "Record and report Arm SPE: precise cache, TLB and branch misses",
	.main = spe_main,
	.probe = spe_record_probe,
};
