/* One row of an SPE table, as JSON. */
#pragma once

#include "model/table.h"
#include "spe/report/analysis.h"

#define SPE_OTHER "[other]"

/* Writes the columns of these sort keys from `next` on, and returns where they end. */
struct column *spe_key_columns(struct column *next, unsigned int keys);

/* The event's name, and the samples, latency and sources of `cell`. */
json_t *spe_row_json(const struct spe_selection *selection, const struct spe_cell *cell);
/* A NULL `key` is the row for all the rest. */
void spe_row_set_keys(json_t *row, const struct spe_row_key *key, unsigned int keys);
/* Adds "top_sources": the commonest ones, in words. */
void spe_row_summarise_sources(json_t *row);
