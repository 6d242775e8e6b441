#include "spe/report/rows.h"

#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "spe/sources.h"

#define UNKNOWN "[unknown]"
#define SOURCES_SHOWN 3
#define MAX_WIDTH 64 /* one very long name should not stretch every line */

/* Outermost first. */
static const struct {
	unsigned int keys;
	struct column column;
} key_columns[] = {
	{ SPE_BY_CPU, { "cpu", "CPU", COLUMN_COUNT, 0 } },
	{ SPE_BY_PROCESS, { "pid", "PID", COLUMN_COUNT, 0 } },
	{ SPE_BY_THREAD, { "tid", "TID", COLUMN_COUNT, 0 } },
	{ SPE_BY_COMM, { "comm", "COMM", COLUMN_TEXT, 0 } },
	{ SPE_BY_DSO, { "dso", "FILE", COLUMN_TEXT, 0 } },
	{ SPE_BY_SYMBOL, { "symbol", "SYMBOL", COLUMN_TEXT, 0 } },
	{ SPE_BY_SOURCE_FILE, { "srcfile", "SOURCE", COLUMN_TEXT, 0 } },
	{ SPE_BY_LINE, { "line", "LINE", COLUMN_COUNT, 0 } },
	{ SPE_BY_PC, { "pc", "PC", COLUMN_TEXT, 0 } },
	{ SPE_BY_PAGE | SPE_BY_CACHE_LINE | SPE_BY_ADDRESS,
	  { "address", "ADDRESS", COLUMN_TEXT, 0 } },
	{ SPE_BY_DATA_SOURCE, { "source", "DATA SOURCE", COLUMN_TEXT, 0 } },
};

struct column *spe_key_columns(struct column *next, unsigned int keys)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (keys & key_columns[i].keys)
			*next++ = key_columns[i].column;
	return next;
}

static json_t *number_unless(uint32_t number, uint32_t unknown)
{
	return number == unknown ? json_null() : json_integer(number);
}

static json_t *owned_text(char *text)
{
	json_t *value = json_text(text);

	free(text);
	return value;
}

static json_t *symbol_of(const struct spe_row_key *key)
{
	if (key->symbol)
		return json_text(key->symbol);
	if (key->dso && !(key->offset >> 63))
		return owned_text(xasprintf("%s+0x%" PRIx64, key->dso, key->offset));
	return json_sprintf("0x%" PRIx64, key->offset);
}

static json_t *value_of(const struct spe_row_key *key, unsigned int which)
{
	switch (which) {
	case SPE_BY_CPU:
		return number_unless(key->cpu, PERF_UNKNOWN);
	case SPE_BY_PROCESS:
		return number_unless(key->pid, PERF_UNKNOWN);
	case SPE_BY_THREAD:
		return number_unless(key->tid, PERF_UNKNOWN);
	case SPE_BY_COMM:
		return json_text(key->comm ?: UNKNOWN);
	case SPE_BY_DSO:
		return json_text(key->dso ?: UNKNOWN);
	case SPE_BY_SYMBOL:
		return symbol_of(key);
	case SPE_BY_SOURCE_FILE:
		return json_text(key->source);
	case SPE_BY_LINE:
		return number_unless(key->line, 0);
	case SPE_BY_PC:
		return json_sprintf("0x%" PRIx64, key->offset);
	case SPE_BY_DATA_SOURCE:
		return key->data_source ? owned_text(spe_source_name(key->data_source)) :
					  json_null();
	default:
		return key->has_address ? json_sprintf("0x%" PRIx64, key->address) : json_null();
	}
}

static json_t *value_in(size_t column, const struct spe_row_key *key)
{
	if (key)
		return value_of(key, key_columns[column].keys);
	return json_text(key_columns[column].column.kind == COLUMN_TEXT ? SPE_OTHER : NULL);
}

void spe_row_set_keys(json_t *row, const struct spe_row_key *key, unsigned int keys)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (keys & key_columns[i].keys)
			json_object_set_new(row, key_columns[i].column.key, value_in(i, key));
	if (!key)
		json_object_set_new(row, "other", json_true());
}

static int width_of(const json_t *value)
{
	if (json_is_integer(value))
		return snprintf(NULL, 0, "%lld", json_integer_value(value));
	return (int)MIN(json_string_length(value), MAX_WIDTH);
}

void spe_key_columns_widen(struct column *first, const struct spe_row_key *key, unsigned int keys)
{
	struct column *column = first;

	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++) {
		json_auto_t *value = NULL;
		int width;

		if (!(keys & key_columns[i].keys))
			continue;
		value = value_in(i, key);
		width = width_of(value);
		column->width = MAX(column->width, width);
		column++;
	}
}

static void set_latency(json_t *row, const struct spe_cell *cell)
{
	static const struct {
		const char *key;
		unsigned int percent;
	} percentiles[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 } };
	json_t *latency = json_object_get(row, "latency");

	if (!json_is_object(latency) || !cell->timed || cell->starved) {
		latency = cell->timed ? json_object() : json_null();
		json_object_set_new(row, "latency", latency);
	}
	if (!cell->timed)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(percentiles) && !cell->starved; i++)
		row_set_number(latency, percentiles[i].key,
			       spe_cell_percentile(cell, percentiles[i].percent));
	row_set_number(latency, "max", cell->latency_max);
	row_set_number(latency, "total", (int64_t)cell->latency_sum);
}

static int commonest_first(const void *left, const void *right)
{
	const struct spe_source_count *a = left, *b = right;

	return compare(b->count, a->count) ?: compare(a->source, b->source);
}

struct sources {
	struct spe_source_count at[SPE_CELL_SOURCES];
};

static struct sources sorted_sources(const struct spe_cell *cell)
{
	struct sources sorted;

	for (size_t i = 0; i < cell->source_count; i++)
		sorted.at[i] = cell->sources[i];
	qsort(sorted.at, cell->source_count, sizeof(*sorted.at), commonest_first);
	return sorted;
}

static char *name_of(const struct spe_source_count *source)
{
	return source->source ? spe_source_name(source->source) : xstrdup(SPE_OTHER);
}

static void set_sources(json_t *row, const struct spe_cell *cell)
{
	const struct sources sorted = sorted_sources(cell);
	json_t *sources = json_object();

	for (size_t i = 0; i < cell->source_count; i++) {
		autofree char *name = name_of(&sorted.at[i]);

		row_set_number(sources, name, (int64_t)sorted.at[i].count);
	}
	json_object_set_new(row, "sources", sources);
}

static void set_top_sources(json_t *row, const struct spe_cell *cell)
{
	const struct sources sorted = sorted_sources(cell);
	char summary[SOURCES_SHOWN * 32];
	size_t length = 0;

	for (size_t i = 0; i < MIN(cell->source_count, SOURCES_SHOWN); i++) {
		autofree char *name = name_of(&sorted.at[i]);

		length += snprintf(summary + length, sizeof(summary) - length, "%s%.20s: %ld%%",
				   i ? ", " : "", name,
				   lrint(100 * (double)sorted.at[i].count / (double)cell->samples));
	}
	row_set_text(row, "top_sources", length ? summary : NULL);
}

json_t *spe_row_json(const struct spe_selection *selection, const struct spe_cell *cell)
{
	json_t *row = json_object();

	row_set_text(row, "event", selection->name);
	row_set_number(row, "samples", (int64_t)cell->samples);
	set_latency(row, cell);
	set_sources(row, cell);
	return row;
}

void spe_row_set_for_text(json_t *row, const struct spe_cell *cell)
{
	row_set_number(row, "samples", (int64_t)cell->samples);
	set_latency(row, cell);
	set_top_sources(row, cell);
}
