/* What the kernel's ids of runs are called. */
#pragma once

#include "base/intern.h"
#include "kwork/collector.h"
#include "loader/ksyms.h"

#define KWORK_OVERFLOW "[overflow]"

/* Strings are interned or constant, so this can be compared bytewise. */
struct kwork_name {
	const char *name;
	const char *detail; /* may be NULL */
	const char *origin; /* NULL without --by-origin */
	uint64_t handler; /* tells apart handlers of one line that have one name */
	int32_t irq, origin_pid; /* -1 without one */
	uint64_t type; /* so wide as to leave no padding */
};

struct kwork_names {
	const struct kwork_options *options;
	struct ksyms *ksyms;
	struct pool pool;
};

/* Its strings last until the pool is freed. */
struct kwork_name kwork_name_of(struct kwork_names *names, const struct kwork_id *id,
				const char label[KWORK_LABEL_SIZE]);
struct kwork_name kwork_overflow_name(enum kwork_type type);
/* Whether -n lets it through. */
bool kwork_name_matches(const char *name, const char *pattern);
/* Sets "type", "name", and those of "irq", "detail" and "origin" that it has. */
void row_set_kwork_name(json_t *row, const struct kwork_name *name);
