/* One row of an SPE table, as JSON. */
#pragma once

#include "model/table.h"
#include "spe/report/analysis.h"

#define SPE_OTHER "[other]"

/* Writes the columns of these sort keys from `next` on, and returns where they end. */
struct column *spe_key_columns(struct column *next, unsigned int keys);
/* Makes those columns wide enough for a row's key, or with NULL for the row of all the rest. */
void spe_key_columns_widen(struct column *first, const struct spe_row_key *key, unsigned int keys);

/* The event's name, and the samples, latency and sources of `cell`. */
json_t *spe_row_json(const struct spe_selection *selection, const struct spe_cell *cell);
/* The same figures, with only "top_sources" in words. One object can serve for row after row. */
void spe_row_set_for_text(json_t *row, const struct spe_cell *cell);
/* A NULL `key` is the row for all the rest. */
void spe_row_set_keys(json_t *row, const struct spe_row_key *key, unsigned int keys);
