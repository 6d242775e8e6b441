/* Lists of CPUs, as the kernel and taskset write them: "0-3,8". */
#pragma once

#include "base/parse.h"

/* Appends each CPU of the list. False, and silent, if it is malformed. */
bool cpu_list_read(const char *text, id_list *cpus);

/* The same for the value of `option`, whose CPUs must be online. Otherwise says which are. */
int cpu_list_parse(const char *option, const char *text, id_list *cpus);
