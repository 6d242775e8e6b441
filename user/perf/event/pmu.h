/* The PMUs that sysfs lists: their types, their CPUs, and the words that they understand. */
#pragma once

#include "perf/event/open.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct pmu {
	char *name, *path;
	uint32_t type;
	bool core; /* counts what a CPU executes; a hybrid machine has several */
	bool shared; /* counts for a package or device, so never for a task */
	id_list cpus; /* where its events are opened; empty: anywhere */
};

typedef VEC(struct pmu) pmu_list;
typedef VEC(char *) name_list;

/* Sorted by name. Empty if `directory` cannot be read. */
pmu_list pmus_read(const char *directory);
void pmus_free(pmu_list *pmus);
const struct pmu *pmus_find(const pmu_list *pmus, const char *name);
size_t pmus_count_core(const pmu_list *pmus);

/* Sets the bits that format/TERM names. Silent: -ENOENT, -ERANGE, or -EINVAL for a bad file. */
int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
		 struct perf_event_attr *attr);

/* Appends the names in its "events" or "format" directory. */
void pmu_list_words(const struct pmu *pmu, const char *kind, name_list *names);
/* How events/ spells `name`, ignoring case, or NULL. The caller frees it. */
char *pmu_find_event(const struct pmu *pmu, const char *name);

void names_free(name_list *names);
