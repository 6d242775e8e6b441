/* Keeps the past within its budget of memory: drops what is unused, and sums what is old. */
#pragma once

#include "waits/causes/past.h"

bool past_is_full(const struct past *past);
/*
 * Forgets enough to get well within the budget. No wait that is yet to be added, and that counts,
 * may have begun before `horizon`. Pointers into `past` are void afterwards, except to what
 * mark(context) marks. That is called before each of its sweeps, and may be NULL.
 */
void past_tidy(struct past *past, uint64_t horizon, void (*mark)(void *context), void *context);
