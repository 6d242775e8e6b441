/* The ways to spell one event, for the grammar in parse.c. */
#pragma once

#include "perf/event/parse.h"

#define NOT_FOUND 1

struct event_parser {
	const pmu_list *pmus;
	event_list *events;
};

/* Each appends the events that the text stands for. Returns 0, or an error that has been told. */
int spell_name(struct event_parser *parser, const char *name);
int spell_terms(struct event_parser *parser, const char *pmu_pattern, const char *terms);
int spell_on_pmu(struct event_parser *parser, const struct pmu *pmu, const char *terms);
int spell_breakpoint(struct event_parser *parser, const char *text);
/* These may also return NOT_FOUND, silently. */
int spell_tracepoints(struct event_parser *parser, const char *pattern);
int spell_vendor(struct event_parser *parser, const char *name);

/* Appends all tracepoints if `typed` has the form of one. False if it has, but tracefs is shut. */
bool spelling_list_tracepoints(const char *typed, name_list *names);
/* Takes `name`. The result is good until the next event is added. */
struct event_spec *spelling_add(struct event_parser *parser, const struct pmu *pmu, char *name);
/* Tells the nearest of `known`, or else `otherwise`. */
int spelling_refuse(const char *kind, const char *typed, const name_list *known,
		    const char *otherwise);
/* "r1a8". */
bool spelling_raw_code(const char *text, uint64_t *code);
