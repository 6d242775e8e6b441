/* The tables of a history. docs/history.md describes them for those who query it. */
#pragma once

#include "base/util.h"

#define HISTORY_APPLICATION_ID 0x62706670 /* "bpfp" */
#define HISTORY_VERSION 1

/* Creates them all, in one transaction. */
extern const char history_schema[];

enum subject {
	SUBJECT_WAITS,
	SUBJECT_CAUSES,
	SUBJECT_KWORK,
	SUBJECT_LOSSES,
	SUBJECTS,
};

/* A step of each tier from TIER_MINUTES on is the sum of its children, which are one tier lower. */
enum tier {
	TIER_RECENT, /* in all detail; it has no parent */
	TIER_SECONDS,
	TIER_MINUTES,
	TIER_HOUR,
	TIER_HALF_DAY,
	TIERS,
};

/* Unix time, in nanoseconds. */
struct time_span {
	uint64_t from, to;
};

static inline uint64_t span_length(struct time_span span)
{
	return span.to - MIN(span.from, span.to);
}
