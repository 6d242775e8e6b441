/* The thread that writes the history and reads it. Nobody ever waits for it, or for its disk. */
#pragma once

#include "agent/exchange.h"
#include "agent/history/piece.h"
#include "agent/history/upkeep.h"
#include "agent/metrics.h"

struct historian;

/* Opens the store, as store_open() does. It must be closed even if this fails. */
int historian_open(struct historian **historian, const char *directory, struct retention retention);
/* It passes the orders that it has filled on through `exchange`. */
int historian_start(struct historian *self, struct exchange *exchange);
/* Gives it a moment for what is left, and then lets go of the exchange and its orders. */
void historian_stop(struct historian *self);
/* Takes NULL. */
void historian_close(struct historian *self);

/* Takes over the piece. If too many are waiting, it is dropped and counted. */
void historian_add(struct historian *self, struct step_piece *piece);
/* It is answered after the pieces that came before it. */
void historian_ask(struct historian *self, struct order *order);
/* Whether its disk does not answer. */
bool historian_is_stuck(struct historian *self);

void historian_export(struct historian *self, struct metrics *metrics);
