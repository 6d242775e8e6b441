/* The table of kernel work by name and CPU, its summary, and its histograms. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "kwork/ranking.h"
#include "kwork/tables.h"
#include "out/style.h"

#define VIEW(view) (1U << (view))
#define RUNTIMES (VIEW(KWORK_REPORT) | VIEW(KWORK_TIMEHIST))
#define DELAYS VIEW(KWORK_LATENCY)
#define TOP VIEW(KWORK_TOP)
#define ALL (RUNTIMES | DELAYS | TOP)

static const struct {
	unsigned int views;
	const char *only_with; /* a member that some row must have, and not as 0 */
	struct column column;
} row_columns[] = {
	{ ALL, NULL, { "type", "TYPE", COLUMN_TEXT, 0 } },
	{ ALL, NULL, { "name", "KWORK NAME", COLUMN_TEXT, 0 } },
	{ ALL, "irq", { "irq", "IRQ", COLUMN_COUNT, 0 } },
	{ ALL, NULL, { "cpu", "CPU", COLUMN_COUNT, 0 } },
	{ TOP, NULL, { "share", "%CPU", COLUMN_SHARE, 0 } },
	{ RUNTIMES | TOP, NULL, { "total_ns", "TOTAL RUNTIME", COLUMN_DURATION, 0 } },
	{ DELAYS, NULL, { "avg_ns", "AVG DELAY", COLUMN_DURATION, 0 } },
	{ ALL, NULL, { "count", "COUNT", COLUMN_COUNT, 0 } },
	{ RUNTIMES | DELAYS, NULL, { "p50_ns", "P50", COLUMN_DURATION, 0 } },
	{ RUNTIMES | DELAYS, NULL, { "p99_ns", "P99", COLUMN_DURATION, 0 } },
	{ ALL, NULL, { "max_ns", "MAX", COLUMN_DURATION, 0 } },
	{ RUNTIMES | DELAYS, NULL, { "max_start_ns", "MAX START", COLUMN_TIMESTAMP, 0 } },
	{ RUNTIMES | DELAYS, NULL, { "max_end_ns", "MAX END", COLUMN_TIMESTAMP, 0 } },
	{ RUNTIMES, "elapsed_ns", { "elapsed_ns", "ELAPSED", COLUMN_DURATION, 0 } },
	{ DELAYS,
	  "max_active_wait_ns",
	  { "avg_max_active_wait_ns", "FOR MAX_ACTIVE", COLUMN_DURATION, 0 } },
	{ ALL, "unhandled", { "unhandled", "UNHANDLED", COLUMN_COUNT, 0 } },
	{ ALL, "origin", { "origin.name", "QUEUED BY", COLUMN_TEXT, 0 } },
	{ ALL, "origin", { "origin.pid", "PID", COLUMN_COUNT, 0 } },
	{ RUNTIMES | DELAYS, "detail", { "detail", "DETAIL", COLUMN_TEXT, 0 } },
};
_Static_assert(ARRAY_SIZE(row_columns) < KWORK_MAX_COLUMNS, "the chosen columns must fit");

static const struct column runtime_summary[] = {
	{ "type", "TYPE", COLUMN_TEXT, 0 },
	{ "count", "COUNT", COLUMN_COUNT, 0 },
	{ "total_ns", "TOTAL RUNTIME", COLUMN_DURATION, 0 },
	{ "max_ns", "MAX", COLUMN_DURATION, 0 },
	{ "share", "OF ALL CPU TIME", COLUMN_SHARE, 0 },
	{},
};

static const struct column delay_summary[] = {
	{ "type", "TYPE", COLUMN_TEXT, 0 },
	{ "count", "COUNT", COLUMN_COUNT, 0 },
	{ "avg_ns", "AVG DELAY", COLUMN_DURATION, 0 },
	{ "max_ns", "MAX", COLUMN_DURATION, 0 },
	{},
};

static const struct column histogram_columns[] = {
	{ "from_ns", "FROM", COLUMN_DURATION, 8 },
	{ "below_ns", "BELOW", COLUMN_DURATION, 8 },
	{ "count", "COUNT", COLUMN_COUNT, 8 },
	{ "bar", "", COLUMN_BAR, 0 },
	{},
};

/* In powers of two, from the first that has a count to the last. */
static json_t *histogram_json(const struct kwork_total *total)
{
	json_t *list = json_array();
	uint64_t seen = 0;

	for (unsigned int first = 0; first < HISTOGRAM_BUCKETS && seen < total->sums.count;
	     first += HISTOGRAM_STEPS) {
		unsigned int next = first + HISTOGRAM_STEPS;
		uint64_t count = 0, below = histogram_floor(next);
		json_t *entry;

		for (unsigned int i = first; i < next; i++)
			count += total->histogram.counts[i];
		seen += count;
		if (!seen)
			continue;
		if (next == HISTOGRAM_BUCKETS)
			below = MAX(below, total->sums.max_ns + 1);
		entry = json_object();
		row_set_number(entry, "from_ns", (int64_t)histogram_floor(first));
		row_set_number(entry, "below_ns", (int64_t)below);
		row_set_number(entry, "count", (int64_t)count);
		json_array_append_new(list, entry);
	}
	return list;
}

static void set_sums(json_t *row, const struct kwork_sums *sums)
{
	row_set_number(row, "count", (int64_t)sums->count);
	row_set_number(row, "total_ns", (int64_t)sums->total_ns);
	row_set_number(row, "avg_ns", (int64_t)average_of(sums->total_ns, sums->count));
	row_set_number(row, "max_ns", (int64_t)sums->max_ns);
}

static void fill_row(json_t *row, const struct kwork_ranked *ranked,
		     const struct kwork_tables *tables, uint64_t duration_ns)
{
	const struct kwork_name *name = &ranked->total->place.name;
	const struct kwork_sums *sums = &ranked->total->sums;
	bool runtimes = tables->config->runtimes;

	row_set_kwork_name(row, name);
	row_set_number(row, "cpu", (int64_t)ranked->total->place.cpu);
	set_sums(row, sums);
	row_set_number(row, "max_start_ns", (int64_t)sums->max_start_ns);
	row_set_number(row, "max_end_ns", (int64_t)sums->max_end_ns);
	row_set_number(row, "p50_ns", (int64_t)ranked->p50_ns);
	row_set_number(row, "p99_ns", (int64_t)ranked->p99_ns);
	if (runtimes)
		row_set_share(row, "share", sums->total_ns, duration_ns);
	if (name->irq >= 0) {
		row_set_number(row, "handled", (int64_t)(sums->count - sums->unhandled));
		row_set_number(row, "unhandled", (int64_t)sums->unhandled);
	}
	if (name->type == KWORK_WORKQUEUE && runtimes)
		row_set_number(row, "elapsed_ns", (int64_t)sums->elapsed_ns);
	if (name->type == KWORK_WORKQUEUE && !runtimes) {
		row_set_number(row, "max_active_wait_ns", (int64_t)sums->inactive_ns);
		row_set_number(row, "avg_max_active_wait_ns",
			       (int64_t)average_of(sums->inactive_ns, sums->count));
	}
	if (tables->options->histograms)
		json_object_set_new(row, "histogram", histogram_json(ranked->total));
}

static bool some_row_has(const json_t *rows, const char *key)
{
	const json_t *row;
	size_t index;

	json_array_foreach(rows, index, row) {
		const json_t *value = json_object_get(row, key);

		if (value && !(json_is_integer(value) && !json_integer_value(value)))
			return true;
	}
	return false;
}

static void choose_columns(struct kwork_tables *tables, const json_t *rows)
{
	struct column *next = tables->row_columns;

	for (size_t i = 0; i < ARRAY_SIZE(row_columns); i++)
		if ((row_columns[i].views & VIEW(tables->options->view)) &&
		    (!row_columns[i].only_with || some_row_has(rows, row_columns[i].only_with)))
			*next++ = row_columns[i].column;
	*next = (struct column){};
}

static void draw_histogram(struct report *report, const struct kwork_total *total)
{
	const struct kwork_name *name = &total->place.name;
	autofree char *irq = name->irq < 0 ? xstrdup("") : xasprintf(":%d", name->irq);
	autofree char *title = xasprintf(
		"%s %s%s on CPU %" PRIu64 "%s%s", kwork_type_names[name->type], name->name, irq,
		total->place.cpu, name->origin ? ", queued by " : "", name->origin ?: "");
	struct table *table = report_add_table(report, NULL, title, histogram_columns);
	json_auto_t *buckets = histogram_json(total);
	uint64_t tallest = 0;
	json_t *row;
	size_t index;

	json_array_extend(table->rows, buckets);
	json_array_foreach(table->rows, index, row)
		tallest = MAX(tallest, (uint64_t)json_integer_value(json_object_get(row, "count")));
	json_array_foreach(table->rows, index, row)
		row_set_share(row, "bar", json_integer_value(json_object_get(row, "count")),
			      tallest);
}

static void add_sums(struct kwork_sums *to, const struct kwork_sums *more)
{
	to->count += more->count;
	to->total_ns += more->total_ns;
	to->max_ns = MAX(to->max_ns, more->max_ns);
}

static void add_summary(const struct kwork_tables *tables, const struct kwork_totals *totals,
			const kwork_ranking *rows, struct report *report)
{
	bool runtimes = tables->config->runtimes;
	autofree char *title =
		xasprintf("Summary of %s", format_duration(report->end_ns - report->start_ns).text);
	struct table *table = report_add_table(report, "summary", title,
					       runtimes ? runtime_summary : delay_summary);
	struct kwork_sums sums[KWORK_TYPES + 1] = {};
	uint64_t cpu_ns = 0;

	vec_each(cpu, &totals->cpus)
		cpu_ns += cpu->last.at_ns - cpu->first.at_ns;
	vec_each(row, rows) {
		add_sums(&sums[row->total->place.name.type], &row->total->sums);
		add_sums(&sums[KWORK_TYPES], &row->total->sums);
	}
	for (int type = 0; type <= KWORK_TYPES; type++) {
		json_t *row;

		if (type < KWORK_TYPES && !(tables->config->shown & KWORK_BIT(type)))
			continue;
		row = table_add_row(table);
		row_set_text(row, "type", kwork_type_names[type] ?: "all");
		set_sums(row, &sums[type]);
		if (runtimes)
			row_set_share(row, "share", sums[type].total_ns, cpu_ns);
	}
}

void kwork_add_rows(struct kwork_tables *tables, const struct kwork_totals *totals,
		    struct report *report)
{
	const struct kwork_options *options = tables->options;
	bool in_text = options->view != KWORK_TIMEHIST || options->summary;
	struct table *table =
		report_add_table(report, "rows", NULL, in_text ? tables->row_columns : NULL);
	kwork_ranking rows = kwork_rank(totals, options);
	size_t shown = MIN(rows.len, tables->max_rows ?: SIZE_MAX);

	for (size_t i = 0; i < shown; i++)
		fill_row(table_add_row(table), &rows.at[i], tables,
			 report->end_ns - report->start_ns);
	choose_columns(tables, table->rows);
	for (size_t i = 0; i < shown && options->histograms; i++)
		if (rows.at[i].total->sums.count)
			draw_histogram(report, rows.at[i].total);
	if (options->summary)
		add_summary(tables, totals, &rows, report);
	if (shown < rows.len && options->view != KWORK_TOP)
		report_add_remark(report,
				  xasprintf("--top leaves out %zu rows.", rows.len - shown));
	if (!rows.len && options->name && options->view != KWORK_TOP)
		report_add_remark(report, xasprintf("Nothing named %s ran.", options->name));
	vec_free(&rows);
}
