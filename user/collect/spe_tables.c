#include "collect/spe_tables.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "collect/spe_common.h"
#include "spe/sources.h"

#define UNKNOWN "[unknown]"
#define OTHER "[other]"
#define SOURCES_SHOWN 3

const struct spe_sort_key spe_sort_keys[] = {
	{ "symbol", "sym", SPE_BY_SYMBOL | SPE_BY_DSO },
	{ "dso", "file", SPE_BY_DSO },
	{ "line", "srcline", SPE_BY_LINE | SPE_BY_SOURCE_FILE | SPE_BY_SYMBOL | SPE_BY_DSO },
	{ "srcfile", NULL, SPE_BY_SOURCE_FILE },
	{ "pc", "ip", SPE_BY_PC | SPE_BY_SYMBOL | SPE_BY_DSO },
	{ "thread", "tid", SPE_BY_THREAD | SPE_BY_PROCESS | SPE_BY_COMM },
	{ "process", "pid", SPE_BY_PROCESS },
	{ "comm", NULL, SPE_BY_COMM },
	{ "cpu", NULL, SPE_BY_CPU },
	{ "address", "addr", SPE_BY_ADDRESS },
	{ "cacheline", NULL, SPE_BY_CACHE_LINE },
	{ "page", NULL, SPE_BY_PAGE },
	{ "source", "mem", SPE_BY_DATA_SOURCE },
	{},
};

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

static const struct column figure_columns[] = {
	{ "share", "SHARE", COLUMN_SHARE, 0 },	   { "samples", "SAMPLES", COLUMN_COUNT, 0 },
	{ "p50", "P50", COLUMN_COUNT, 0 }, { "p90", "P90", COLUMN_COUNT, 0 },
	{ "p99", "P99", COLUMN_COUNT, 0 }, { "max", "MAX", COLUMN_COUNT, 0 },
};

static const struct loss_kind table_full = {
	"table_full",
	"so many records found no room for a row, and are summed in " OTHER
	"; raise --memory, or sort by something coarser",
};
static const struct loss_kind without_percentiles = {
	"without_percentiles",
	"so many rows found no room for their latencies; raise --memory",
};
static const struct loss_kind without_thread = {
	"without_thread",
	"so many records have neither a context packet nor a time that the switches cover; record "
	"with ts_enable=1",
};
static const struct loss_kind without_names = {
	"without_names",
	"so many records lie outside every mapping, or in a file that is missing or changed; see "
	"--symfs and --kallsyms",
};

static void lay_out(struct spe_tables *tables)
{
	unsigned int keys = tables->analysis->options->keys;
	bool frames = tables->view == SPE_VIEW_ROWS;
	struct column *next = tables->columns;

	if (frames)
		*next++ = (struct column){ .key = "event" };
	else
		next = mempcpy(next, figure_columns, sizeof(figure_columns));
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (keys & key_columns[i].keys)
			*next++ = key_columns[i].column;
	if (frames)
		*next++ = (struct column){ .key = "samples", .kind = COLUMN_COUNT };
	else if (!(keys & SPE_BY_DATA_SOURCE))
		*next++ = (struct column){ .key = "top_sources", .title = "DATA SOURCES" };
	*next = (struct column){};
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

/* A NULL `key` is the row for all the rest. */
static void set_keys(json_t *row, const struct spe_row_key *key, unsigned int keys)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++) {
		const struct column *column = &key_columns[i].column;

		if (!(keys & key_columns[i].keys))
			continue;
		json_object_set_new(row, column->key,
				    key ? value_of(key, key_columns[i].keys) :
					  json_text(column->kind == COLUMN_TEXT ? OTHER : NULL));
	}
	if (!key)
		json_object_set_new(row, "other", json_true());
}

static void set_latency(json_t *row, const struct spe_cell *cell)
{
	static const struct {
		const char *key;
		unsigned int percent;
	} percentiles[] = { { "p50", 50 }, { "p90", 90 }, { "p99", 99 } };
	json_t *latency = cell->timed ? json_object() : json_null();

	json_object_set_new(row, "latency", latency);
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

static void set_sources(json_t *row, const struct spe_cell *cell)
{
	struct spe_source_count sorted[SPE_CELL_SOURCES];
	json_t *sources = json_object();

	for (size_t i = 0; i < cell->source_count; i++)
		sorted[i] = cell->sources[i];
	qsort(sorted, cell->source_count, sizeof(*sorted), commonest_first);
	for (size_t i = 0; i < cell->source_count; i++) {
		autofree char *name =
			sorted[i].source ? spe_source_name(sorted[i].source) : xstrdup(OTHER);

		row_set_number(sources, name, (int64_t)sorted[i].count);
	}
	json_object_set_new(row, "sources", sources);
}

static void summarise_sources(json_t *row)
{
	double samples = json_number_value(json_object_get(row, "samples"));
	autofree char *summary = NULL;
	size_t shown = 0;
	const char *name;
	json_t *count;

	json_object_foreach(json_object_get(row, "sources"), name, count) {
		autofree char *before = take_ptr(summary);

		summary = xasprintf("%s%s%s: %.0f%%", before ?: "", before ? ", " : "", name,
				    100 * json_number_value(count) / samples);
		if (++shown == SOURCES_SHOWN)
			break;
	}
	row_set_text(row, "top_sources", summary);
}

static json_t *new_row(const struct spe_selection *selection, const struct spe_cell *cell)
{
	json_t *row = json_object();

	row_set_text(row, "event", selection->name);
	row_set_number(row, "samples", (int64_t)cell->samples);
	set_latency(row, cell);
	set_sources(row, cell);
	return row;
}

static char *title_of(const struct spe_selection *selection, const struct spe_cell *total)
{
	if (!total->timed || total->starved)
		return xasprintf("%s: %" PRIu64 " samples", selection->name, total->samples);
	return xasprintf("%s: %" PRIu64 " samples, latency in cycles p50 %d, p90 %d, p99 %d",
			 selection->name, total->samples, spe_cell_percentile(total, 50),
			 spe_cell_percentile(total, 90), spe_cell_percentile(total, 99));
}

/* One event's rows, and the sums of all of them and of those that are not shown. */
struct ranking {
	spe_rows rows;
	size_t shown;
	struct spe_cell total, rest;
	uint64_t starved;
};

static struct ranking rank(const struct spe_tables *tables, size_t event)
{
	const struct spe_tally *tally = &tables->analysis->tally;
	const struct spe_row overflow = spe_tally_overflow(tally, event);
	struct ranking ranking = { .rows = spe_tally_ranked(tally, event) };

	ranking.shown = MIN(ranking.rows.len, tables->top ?: SIZE_MAX);
	spe_row_sum(&overflow, &ranking.rest);
	for (size_t i = 0; i < ranking.rows.len; i++) {
		spe_row_sum(&ranking.rows.at[i],
			    i < ranking.shown ? &ranking.total : &ranking.rest);
		ranking.starved += ranking.rows.at[i].starved;
	}
	spe_cell_merge(&ranking.total, &ranking.rest);
	return ranking;
}

static void ranking_free(struct ranking *ranking)
{
	vec_free(&ranking->rows);
	spe_cell_free(&ranking->total);
	spe_cell_free(&ranking->rest);
}

static void make_rows(const struct spe_tables *tables, size_t event, const struct ranking *ranking,
		      take_row take, void *to)
{
	for (size_t i = 0; i < ranking->shown + !!ranking->rest.samples; i++) {
		const struct spe_row *summed = i < ranking->shown ? &ranking->rows.at[i] : NULL;
		cleanup_with(spe_cell_free) struct spe_cell sum = {};
		json_auto_t *row = NULL;

		if (summed)
			spe_row_sum(summed, &sum);
		else
			spe_cell_merge(&sum, &ranking->rest);
		row = new_row(&tables->analysis->selections.at[event], &sum);
		set_keys(row, summed ? summed->key : NULL, tables->analysis->options->keys);
		json_object_set_new(
			row, "share",
			json_real((double)sum.samples / (double)ranking->total.samples));
		take(row, to);
	}
}

static void each_row(const struct row_source *source, take_row take, void *to)
{
	const struct spe_tables *tables = (const struct spe_tables *)source;

	for (size_t event = 0; event < tables->analysis->selections.len; event++) {
		cleanup_with(ranking_free) struct ranking ranking = rank(tables, event);

		make_rows(tables, event, &ranking, take, to);
	}
}

/* A table holds all its rows at once, so they keep only what its columns show. */
static void keep_row(json_t *row, void *to)
{
	struct table *table = to;
	json_t *kept = table_add_row(table);

	summarise_sources(row);
	json_object_update(row, json_object_get(row, "latency"));
	for (const struct column *column = table->columns; column->key; column++)
		json_object_set(kept, column->key, json_object_get(row, column->key));
}

static void add_event(const struct spe_tables *tables, size_t event, struct table *totals,
		      struct report *report)
{
	const struct spe_selection *selection = &tables->analysis->selections.at[event];
	cleanup_with(ranking_free) struct ranking ranking = rank(tables, event);
	autofree char *title = title_of(selection, &ranking.total);

	json_array_append_new(totals->rows, new_row(selection, &ranking.total));
	report_add_loss(report, &without_percentiles, ranking.starved);
	if (!ranking.total.samples && tables->analysis->chosen)
		report_add_remark(report, xasprintf("%s.", title));
	if (ranking.total.samples && tables->view == SPE_VIEW_TABLES)
		make_rows(tables, event, &ranking, keep_row,
			  report_add_table(report, NULL, title, tables->columns));
}

/* The driver has never moved these bits, and a file does not say where they are. */
static struct spe_filter recorded_filter(const struct perf_event_attr *attr)
{
	return (struct spe_filter){
		.all_of = attr->config1,
		.min_latency = attr->config2 & UINT16_MAX,
		.types = attr->config >> 32 & (SPE_BRANCH | SPE_LOAD | SPE_STORE),
	};
}

/* A table that the hardware's filter has thinned out would otherwise pass for a whole one. */
static void warn_of_filter(const struct spe_analysis *analysis)
{
	const struct spe_filter kept = recorded_filter(&analysis->recording.event->attr);
	autofree char *thinned = NULL;

	for (size_t i = 0; i < analysis->selections.len; i++) {
		const struct spe_selection *selection = &analysis->selections.at[i];
		const struct spe_named_event *named = spe_named_event(selection->name);
		struct spe_filter wanted = selection->filter, both;

		wanted.types = named ? named->types : wanted.types;
		both = spe_filter_join(kept, wanted);
		if (both.all_of != kept.all_of || both.min_latency != kept.min_latency ||
		    both.types != kept.types) {
			autofree char *before = thinned;

			thinned = xasprintf("%s%s%s", before ?: "", before ? ", " : "",
					    selection->name);
		}
	}
	if (thinned)
		log_warning("the recording's filter left out some or all of %s; to see all of an "
			    "event, name it to spe record",
			    thinned);
}

static char *remark_on_records(const struct spe_analysis *analysis)
{
	uint64_t count = analysis->recording.decoder.records;
	bool tabled = analysis->tally.entries.len || analysis->tally.overflowed;

	return xasprintf("%" PRIu64 " record%s. %s", count, count == 1 ? "" : "s",
			 tabled || !count ?
				 "Each counts in every event that it has." :
				 "None has any of these events; --events instructions shows all.");
}

void spe_report_tables(struct spe_tables *tables, struct report *report)
{
	const struct spe_analysis *analysis = tables->analysis;
	const struct spe_recording *recording = &analysis->recording;
	struct table *totals = report_add_table(report, "events", NULL, NULL);

	lay_out(tables);
	tables->source = (struct row_source){ tables->columns, each_row };
	report->row_source = tables->view == SPE_VIEW_TABLES ? NULL : &tables->source;
	for (size_t event = 0; event < analysis->selections.len; event++)
		add_event(tables, event, totals, report);
	report_add_remark(report, remark_on_records(analysis));
	if (recording->event) {
		row_set_number(report->fields, "period",
			       (int64_t)recording->event->attr.sample_period);
		warn_of_filter(analysis);
	}
	spe_report_recording(report, recording);
	report_add_loss(report, &table_full, analysis->tally.overflowed);
	report_add_loss(report, &without_thread, analysis->without_thread);
	report_add_loss(report, &without_names, analysis->without_names);
}
