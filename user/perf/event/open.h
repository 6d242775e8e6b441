/* perf_event_open(2), and the settings that govern it. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "sys/cpu_list.h"

/* Silent. Returns a descriptor that closes on exec, or a negative errno. */
int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group);

/* Whether the code is one by which the kernel says "not you". */
bool perf_event_is_denial(int err);
/* Finds out what forbids this process to open events, and says what to grant. */
int perf_event_explain_denial(const char *purpose);
/* The same as text, which the caller frees. */
char *perf_event_denial(const char *purpose);

/* The value of /proc/sys/kernel/NAME, or `fallback`. */
long kernel_setting(const char *name, long fallback);
/* The time between two scheduler ticks. */
uint64_t tick_ns(void);

/* The first line of a small file, or NULL. The caller frees it. */
char *read_first_line(const char *format, ...) PRINTF(1, 2);

bool cpu_list_has(const id_list *cpus, uint32_t cpu);
id_list online_cpus(void);
