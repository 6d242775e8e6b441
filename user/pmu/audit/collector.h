/* pmu-sched-audit: turns what the kernel does with the counters into records, and judges them. */
#pragma once

#include "loader/meter.h"
#include "pmu/audit/books.h"
#include "run/run.h"

struct audit_options {
	const char *save; /* may be NULL */
	uint64_t max_counters; /* 0: to suit the machine */
	bool poll; /* even where hooks would work */
	struct meter *meter; /* may be NULL */
};

/* The first member of its owner's struct. What its functions are given is only lent. */
struct audit_sink {
	/* Optional: the books as counting begins. An error of its own ends the run. */
	int (*take_opening)(struct audit_sink *self, const struct audit *audit, struct run *run);
	void (*take_verdict)(struct audit_sink *self, const struct audit_verdict *verdict,
			     struct report *report);
};

/* It keeps its books in `audit`. All three must outlive it. Free the result after the run. */
struct collector *audit_collector(const struct audit_options *options, struct audit *audit,
				  struct audit_sink *sink);

/* Judges saved records. Returns an exit status, or an error that has been told. */
int audit_replay(const char *path, const struct run_options *options, struct audit *audit);
