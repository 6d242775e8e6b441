/* What stat has counted, and how far each count can be believed. */
#pragma once

#include "abi/counters.h"
#include "base/hash.h"
#include "model/report.h"
#include "perf/event/parse.h"

/* Whose counts a row holds. What does not apply is zero, but the CPU -1. */
struct count_key {
	const char *cgroup; /* interned */
	uint64_t thread; /* tells apart threads that had one id */
	uint32_t pid, tid;
	int32_t cpu;
	uint32_t unused;
};

struct count {
	struct reading reading;
	bool opened; /* the event has a counter on this row's CPU */
	bool in_error;
};

struct count_row {
	struct count_key key;
	char comm[COMM_SIZE];
	UT_hash_handle hh;
	struct count counts[]; /* one for each event */
};

struct counts {
	const event_list *events;
	const int *refusals; /* for each event, 0 or the errno with which it could not be opened */
	enum account_kind kind;
	bool per_cpu;
	bool follows_tasks; /* so an event stays enabled on a core type that cannot count it */
	bool hybrid;
	struct count_row *rows;
};

/* Adds the row if it is new. */
struct count_row *counts_row(struct counts *counts, const struct count_key *key);
void count_add(struct count *count, const struct reading *more);

/* Fills in the rows and the remarks, and empties `counts`. */
void counts_report(struct counts *counts, struct report *report);
void counts_clear(struct counts *counts);
