#include "spe/report/tables.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "spe/common.h"
#include "spe/report/rows.h"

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

static const struct column figure_columns[] = {
	{ "share", "SHARE", COLUMN_SHARE, 6 },	   { "samples", "SAMPLES", COLUMN_COUNT, 0 },
	{ "latency.p50", "P50", COLUMN_COUNT, 0 }, { "latency.p90", "P90", COLUMN_COUNT, 0 },
	{ "latency.p99", "P99", COLUMN_COUNT, 0 }, { "latency.max", "MAX", COLUMN_COUNT, 0 },
};

static const struct loss_kind table_full = {
	"table_full",
	"so many records found no room for a row, and are summed in " SPE_OTHER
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
	bool frames = !tables->text;
	struct column *next = tables->columns;

	if (frames)
		*next++ = (struct column){ .key = "event" };
	else
		next = mempcpy(next, figure_columns, sizeof(figure_columns));
	next = spe_key_columns(next, keys);
	if (frames)
		*next++ = (struct column){ .key = "samples", .kind = COLUMN_COUNT };
	else if (!(keys & SPE_BY_DATA_SOURCE))
		*next++ = (struct column){ .key = "top_sources", .title = "DATA SOURCES" };
	*next = (struct column){};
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
	const struct spe_cell *total;
	struct spe_cell rest;
	uint64_t starved;
};

static struct ranking rank(const struct spe_tables *tables, size_t event)
{
	const struct spe_tally *tally = &tables->analysis->tally;
	struct ranking ranking = { .rows = spe_tally_ranked(tally, event),
				   .total = &tally->totals[event] };

	ranking.shown = MIN(ranking.rows.len, tables->top ?: SIZE_MAX);
	spe_tally_sum_overflow(tally, event, &ranking.rest);
	for (size_t i = 0; i < ranking.rows.len; i++) {
		if (i >= ranking.shown)
			spe_row_sum(&ranking.rows.at[i], &ranking.rest);
		ranking.starved += ranking.rows.at[i].starved;
	}
	return ranking;
}

static void ranking_free(struct ranking *ranking)
{
	vec_free(&ranking->rows);
	spe_cell_free(&ranking->rest);
}

static void make_rows(const struct spe_tables *tables, size_t event, const struct ranking *ranking,
		      take_row take, void *to)
{
	json_auto_t *line = json_object();

	for (size_t i = 0; i < ranking->shown + !!ranking->rest.samples; i++) {
		const struct spe_row *summed = i < ranking->shown ? &ranking->rows.at[i] : NULL;
		cleanup_with(spe_cell_free) struct spe_cell sum = {};
		json_auto_t *row = NULL;

		if (summed)
			spe_row_sum(summed, &sum);
		else
			spe_cell_merge(&sum, &ranking->rest);
		if (tables->text)
			spe_row_set_for_text(line, &sum);
		row = tables->text ? json_incref(line) :
				     spe_row_json(&tables->analysis->selections.at[event], &sum);
		spe_row_set_keys(row, summed ? summed->key : NULL, tables->analysis->options->keys);
		json_object_set_new(
			row, "share",
			json_real((double)sum.samples / (double)ranking->total->samples));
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

static int digits(uint64_t number)
{
	return snprintf(NULL, 0, "%" PRIu64, number);
}

/* The rows are too many to hold, so the widths come from their keys and their total. */
static void fit_columns(struct spe_tables *tables, const struct ranking *ranking)
{
	struct column *of_keys = tables->columns + ARRAY_SIZE(figure_columns);
	unsigned int keys = tables->analysis->options->keys;

	lay_out(tables);
	for (struct column *column = tables->columns; column->key; column++) {
		if (streq(column->key, "samples"))
			column->width = digits(ranking->total->samples);
		else if (after_prefix(column->key, "latency."))
			column->width = digits(ranking->total->latency_max);
	}
	for (size_t i = 0; i < ranking->shown; i++)
		spe_key_columns_widen(of_keys, ranking->rows.at[i].key, keys);
	if (ranking->rest.samples)
		spe_key_columns_widen(of_keys, NULL, keys);
}

static void write_row(json_t *row, void *to)
{
	const struct spe_tables *tables = to;

	output_stream_row(tables->text, tables->columns, row);
}

static void write_line(struct output *output, const char *text)
{
	static const struct column whole_line[] = { { "text", "", COLUMN_TEXT, 0 }, {} };
	json_auto_t *row = json_object();

	row_set_text(row, "text", text);
	output_stream_row(output, whole_line, row);
}

static void write_table(struct spe_tables *tables, size_t event, const struct ranking *ranking,
			const char *title)
{
	fit_columns(tables, ranking);
	write_line(tables->text, title);
	output_stream_header(tables->text, tables->columns);
	make_rows(tables, event, ranking, write_row, tables);
	write_line(tables->text, "");
}

static void add_event(struct spe_tables *tables, size_t event, struct table *totals,
		      struct report *report)
{
	const struct spe_selection *selection = &tables->analysis->selections.at[event];
	cleanup_with(ranking_free) struct ranking ranking = rank(tables, event);
	autofree char *title = title_of(selection, ranking.total);

	json_array_append_new(totals->rows, spe_row_json(selection, ranking.total));
	report_add_loss(report, &without_percentiles, ranking.starved);
	if (!ranking.total->samples && tables->analysis->chosen)
		report_add_remark(report, xasprintf("%s.", title));
	if (ranking.total->samples && tables->text)
		write_table(tables, event, &ranking, title);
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
	report->row_source = tables->text ? NULL : &tables->source;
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
