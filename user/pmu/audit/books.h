/*
 * The audit's verdicts, as a pure function of its records: audit_add() each, then audit_report().
 * books.c keeps the books, verdict.c judges them, and report.c and words.c tell the result.
 */
#pragma once

#include "base/hash.h"
#include "model/report.h"
#include "pmu/actor.h"
#include "pmu/audit/record.h"

#define POLLING_MISSES \
	"that misses stalls, churn, the reasons and culprits of restarts, whatever ends between " \
	"two looks, and the kernel's own events"

enum finding_kind {
	FOUND_MOVED,
	FOUND_CHURN,
	FOUND_MULTIPLEXED,
	FOUND_STARVED,
	FOUND_ERROR_STATE,
	FOUND_STALLED,
};

#define FINDING_KINDS (FOUND_STALLED + 1)

enum severity {
	SEVERITY_INFO,
	SEVERITY_WARNING,
	SEVERITY_FAULT,
};

#define SEVERITIES (SEVERITY_FAULT + 1)

struct audit_finding {
	enum finding_kind kind;
	enum severity severity;
	const struct audit_row *row;
	int32_t idx, from_idx;
	uint64_t start_ns, end_ns; /* an end of 0: it still goes on */
	struct perf_actor culprit;
	enum audit_reason reason;
	bool mixed; /* its restarts had other reasons too */
	uint64_t times; /* how many restarts, or equal reads */
	uint64_t stopped_ns, count;
	double share;
};

typedef VEC(struct audit_finding) finding_list;

struct audit_status {
	uint64_t time_ns, enabled_ns, running_ns;
	enum perf_state state;
	int32_t cpu, idx;
};

struct audit_event {
	uint64_t id;
	int32_t cpu;
	struct audit_declaration is;
	bool declared, has_status, in_error;
	uint64_t seen_ns, closed_ns; /* 0 while it is open */
	struct audit_status first, last; /* in this report */
	VEC(struct audit_row *) rows;
	UT_hash_handle hh;
};

/* Reads that all gave one count. */
struct standstill {
	uint64_t count, reads, since_ns, until_ns;
	uint64_t ran_ns, ran_before_ns;
	int32_t idx;
	struct perf_actor restarter;
};

/* A stop, until the start that follows it. */
struct pause {
	bool open;
	uint64_t since_ns;
	enum audit_reason reason;
	struct perf_actor culprit;
};

/* One event on one CPU. */
struct audit_row {
	struct audit_event *event;
	struct audit_cpu *place;
	int32_t cpu, idx;
	struct audit_tally tally;
	uint64_t slots;
	struct pause pause;
	struct perf_actor restarter;
	bool running;
	uint64_t changed_ns, ran_ns;
	struct standstill still;
	finding_list findings;
	uint64_t omitted; /* findings beyond its room */
};

struct audit_cpu {
	int32_t cpu;
	VEC(struct audit_row *) rows;
	UT_hash_handle hh;
};

struct event_code {
	uint64_t type, config;
};

/* All zeros are empty books. */
struct audit {
	struct audit_event *events;
	struct audit_cpu *cpus;
	uint64_t start_ns, end_ns; /* of the records in this report */
	bool polled, watchdog;
	char arch[AUDIT_TEXT_SIZE];
	VEC(struct event_code) vouched; /* further events that must advance */
};

/* What the records since the last report amount to. It points into the books. */
struct audit_verdict {
	const struct audit *audit;
	VEC(const struct audit_row *) rows; /* by event and CPU */
	VEC(const struct audit_finding *) findings; /* the gravest first */
};

extern const char *const finding_kind_names[FINDING_KINDS], *const severity_names[SEVERITIES];

void audit_add(struct audit *audit, const struct audit_record *record);
/* Judges all since the last report, and gives `report` its times, its fault and its losses. */
struct audit_verdict audit_judge(struct audit *audit, struct report *report);
/* Adds the verdict's tables and sentences. */
void audit_tabulate(const struct audit_verdict *verdict, struct report *report);
/* Frees the verdict, and starts the books afresh. */
void audit_settle(struct audit *audit, struct audit_verdict *verdict);
/* Those three in turn. */
void audit_report(struct audit *audit, struct report *report);
/* Adds the list of who held a counter when the report's time began. */
void audit_report_holders(const struct audit *audit, struct report *report, bool as_text);
void audit_free(struct audit *audit);

/* Between those files. */

/* A process, and how many of its events compete with some other. */
struct audit_rival {
	struct perf_actor owner;
	unsigned int events, pinned;
};

typedef VEC(struct audit_rival) audit_rival_list;

struct audit_row *audit_row_at(struct audit *audit, struct audit_event *event, int32_t cpu);
void audit_forget_reported(struct audit *audit);

void add_finding(struct audit_row *row, const struct audit_finding *finding);
void judge_restart(struct audit_row *row, const struct audit_record *start, int32_t from_idx);
void judge_standstill(const struct audit *audit, struct audit_row *row);
/* Once all of a report's records are in. */
void judge_event(struct audit *audit, struct audit_event *event);
/* The owners of the events that competed with a finding's, those with the most first. */
audit_rival_list rivals_of(const struct audit *audit, const struct audit_finding *finding);
/* The part of its enabled time for which it had a counter; negative if that is not known. */
double running_share(const struct audit *audit, const struct audit_event *event);

/* What happened and what to do about it, and a guess at the hardware's part or NULL. */
char *finding_sentence(const struct audit *audit, const struct audit_finding *finding);
const char *finding_hint(const struct audit *audit, const struct audit_finding *finding);

/* Whether it comes of too many events for too few counters. */
static inline bool finding_is_crowding(const struct audit_finding *finding)
{
	return finding->kind == FOUND_MULTIPLEXED || finding->kind == FOUND_STARVED ||
	       finding->kind == FOUND_ERROR_STATE;
}
