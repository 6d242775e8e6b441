/* From the models of a piece to facts and their sites. rebuild.h is the way back. */
#pragma once

#include "agent/history/facts.h"
#include "agent/history/piece.h"

/* Adds the piece's facts of one subject. Only the `most` heaviest get sites of their own. */
void describe_piece(struct fact **facts, struct dictionary *dictionary,
		    const struct step_piece *piece, enum subject subject, size_t most);
/* The members, as a list for the detail of a finding. The caller frees it. */
json_t *describe_deadlock(struct dictionary *dictionary, const struct deadlock *deadlock);
