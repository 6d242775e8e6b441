/* A history that is being written: each piece goes in whole or not at all. */
#pragma once

#include "agent/history/piece.h"
#include "agent/history/upkeep.h"

/* It must not move once it is open. */
struct store {
	struct db db;
	struct dictionary dictionary;
	struct upkeep upkeep;
	int64_t run; /* that the last piece extended; 0 if the next one starts another */
	uint64_t written_to_ns; /* as now_ns() has it */
	struct history_step last; /* its id is 0 unless the next piece is to be added to it */
	uint64_t stalls_paid_to; /* the time up to which the allowance of stalls has been used */
	bool damaged; /* so nothing more is written */
};

/* A NULL `directory` keeps it in memory. It must be closed even if this fails. */
int store_open(struct store *store, const char *directory, struct retention retention);
void store_close(struct store *store);

/* Returns a negative errno if the piece is lost, or the upkeep after it failed, and says why. */
int store_add(struct store *store, struct step_piece *piece, bool *kept);
