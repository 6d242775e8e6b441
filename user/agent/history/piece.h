/* What the agent found in one stretch of time, on its way from the collectors into the history. */
#pragma once

#include "agent/kept.h"
#include "waits/collector.h"

/* Kernel work of one type and name, or a loss of one collector. */
struct count_note {
	const char *kind, *name;
	const char *advice; /* NULL unless it is a loss */
	uint64_t count, ns, max_ns;
};

struct finding_note {
	const char *kind, *severity, *sentence;
};

/* Empty notes are all zeroes. */
struct notes {
	VEC(struct count_note) counts;
	VEC(struct finding_note) findings;
	struct pool pool;
};

/* These copy what they are given. */
void notes_add_count(struct notes *notes, struct count_note note);
void notes_add_losses(struct notes *notes, const char *collector, const struct report *report);
void notes_add_finding(struct notes *notes, struct finding_note note);
void notes_free(struct notes *notes);

/* It owns all that it points to. */
struct step_piece {
	uint64_t from_ns, to_ns; /* as now_ns() has them */
	struct provenance provenance; /* its texts are in the pool of the notes */
	uint64_t trace; /* tells this agent's stalls from those that others gave the same id */
	uint64_t min_stall_ns;
	bool ends_step; /* else the next piece is added to the same step */
	struct kept *waits; /* may be NULL */
	struct explanation found;
	struct notes notes;
	struct step_piece *next;
};

size_t piece_bytes(const struct step_piece *piece);
/* Takes NULL. */
void piece_free(struct step_piece *piece);
