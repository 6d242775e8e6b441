/* The verbs of `bpfprof spe`. */
#pragma once

#include "cmd/command.h"

#define SPE_DEFAULT_FILE "perf.data"

int spe_record_main(int argc, char **argv);
int spe_record_probe(const struct run_options *options);
int spe_report_main(int argc, char **argv);
int spe_dump_main(int argc, char **argv);
