/*
 * The records that the audit judges, and their form as lines of JSON. A live run and a replay feed
 * the same records to the same code. docs/pmu-sched-audit.md describes each field.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "abi/audit.h"

#define AUDIT_SCHEMA 1
#define AUDIT_TEXT_SIZE 128

enum audit_op {
	OP_TRACE, /* opens a live run's records */
	OP_EVENT,
	OP_START,
	OP_STOP,
	OP_READ,
	OP_ERROR,
	OP_TALLY, /* stops and starts since the last tally, that have no records of their own */
	OP_STATE,
	OP_LOSS,
	OP_END, /* of one report */
	OP_UNKNOWN,
};

/* What an OP_EVENT declares. */
struct audit_declaration {
	char name[AUDIT_TEXT_SIZE], pmu[AUDIT_TEXT_SIZE];
	uint64_t type, config, leader;
	struct perf_actor owner, watched;
	bool pinned, software;
	bool user_only; /* or otherwise blind to the kernel code that reads it */
	bool must_advance; /* beyond what its type and config tell */
	bool partial; /* enabled even while its task is on a CPU where it cannot count */
	bool fresh; /* opened during the trace */
	bool hidden; /* outside the filter, and kept only as a rival */
};

/* One shape for all; each op uses a few of the members. */
struct audit_record {
	enum audit_op op;
	uint64_t schema, time_ns, id;
	int32_t cpu, idx; /* -1: none */
	uint64_t count;
	bool has_count;
	uint32_t reason; /* enum audit_reason */
	struct perf_actor culprit;
	struct audit_declaration event;
	uint64_t reads, since_ns, ran_ns; /* a read that stands for a run of equal ones */
	struct audit_tally tally;
	uint64_t slots;
	uint32_t state; /* enum perf_state */
	uint64_t enabled_ns, running_ns;
	char text[AUDIT_TEXT_SIZE]; /* a trace's architecture, or a loss's name */
	bool polled, watchdog, last;
};

static inline struct audit_record audit_record(enum audit_op op, uint64_t time_ns)
{
	return (struct audit_record){ .op = op, .time_ns = time_ns, .cpu = -1, .idx = -1 };
}

extern const char *const audit_reason_names[REASON_COUNT + 1];
extern const char *const audit_state_names[];

json_t *audit_record_to_json(const struct audit_record *record);
/* NULL, or what is wrong with the line, which the caller frees. Unknown ops give OP_UNKNOWN. */
char *audit_record_parse(const char *line, size_t length, struct audit_record *record);
