#include "agent/metrics.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"

#define PREFIX "bpfprof_"

struct family {
	const struct metric *metric;
	struct series *series;
};

static uint64_t border_ns(unsigned int bucket)
{
	return UINT64_C(1024) << (2 * bucket);
}

static struct family *family_of(struct metrics *metrics, const struct metric *metric)
{
	struct family *new;

	vec_each(family, &metrics->families)
		if ((*family)->metric == metric)
			return *family;
	new = xnew(struct family);
	new->metric = metric;
	vec_push(&metrics->families, new);
	return new;
}

static void write_quoted(FILE *out, const char *value)
{
	autofree char *printable = escape(value, ESCAPE_TERMINAL_AGAIN);

	fputc('"', out);
	for (const char *at = printable; *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', out);
		fputc(*at, out);
	}
	fputc('"', out);
}

/* What stands between the braces, which is also the series' key. */
static char *join_labels(const struct metric *metric, const char *const *values, size_t kept)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		out_of_memory();
	for (size_t i = 0; values && i < MAX_LABELS && metric->labels[i]; i++) {
		const char *value = i < kept ? values[i] : LABEL_OTHER;

		if (!value || !*value)
			continue;
		fprintf(out, "%s%s=", ftell(out) ? "," : "", metric->labels[i]);
		write_quoted(out, value);
	}
	if (fclose(out))
		out_of_memory();
	return text;
}

static struct series *find_or_add(struct family *family, const char *const *values, size_t kept,
				  bool may_add)
{
	autofree char *labels = join_labels(family->metric, values, kept);
	size_t length = strlen(labels);
	struct series *series;

	HASH_FIND(hh, family->series, labels, length, series);
	if (series || !may_add)
		return series;
	series = xcalloc(1, sizeof(*series) + length + 1);
	series->family = family;
	memcpy(series->labels, labels, length + 1);
	if (family->metric->type == METRIC_HISTOGRAM)
		series->buckets = xcalloc(METRIC_BUCKETS + 1, sizeof(*series->buckets));
	HASH_ADD_KEYPTR(hh, family->series, series->labels, length, series);
	return series;
}

struct series *series_of(struct metrics *metrics, const struct metric *metric,
			 const char *const *values)
{
	struct family *family = family_of(metrics, metric);
	bool has_room = !metric->max_series || HASH_COUNT(family->series) < metric->max_series;

	return find_or_add(family, values, MAX_LABELS, has_room) ?:
		       find_or_add(family, values, metric->kept_labels, true);
}

static void free_series(struct series *series)
{
	free(series->buckets);
	free(series);
}

void series_retire(struct series *series)
{
	if (!series)
		return;
	HASH_DEL(series->family->series, series);
	free_series(series);
}

void series_observe(struct series *series, uint64_t below_ns, uint64_t count)
{
	unsigned int bucket = 0;

	while (bucket < METRIC_BUCKETS && below_ns > border_ns(bucket))
		bucket++;
	series->buckets[bucket] += count;
}

static void write_sample(FILE *out, const struct series *series, const char *suffix, double value)
{
	const char *name = series->family->metric->name;

	if (*series->labels)
		fprintf(out, PREFIX "%s%s{%s} %.15g\n", name, suffix, series->labels, value);
	else
		fprintf(out, PREFIX "%s%s %.15g\n", name, suffix, value);
}

static void write_histogram(FILE *out, const struct series *series)
{
	uint64_t count = 0;

	for (unsigned int bucket = 0; bucket <= METRIC_BUCKETS; bucket++) {
		char border[24] = "+Inf";

		if (bucket < METRIC_BUCKETS)
			snprintf(border, sizeof(border), "%.15g", seconds(border_ns(bucket)));
		count += series->buckets[bucket];
		fprintf(out, PREFIX "%s_bucket{%s%sle=\"%s\"} %" PRIu64 "\n",
			series->family->metric->name, series->labels, *series->labels ? "," : "",
			border, count);
	}
	write_sample(out, series, "_sum", series->value);
	write_sample(out, series, "_count", (double)count);
}

char *metrics_text(const struct metrics *metrics, size_t *size)
{
	static const char *const types[] = { "counter", "gauge", "histogram" };
	char *text = NULL;
	FILE *out = open_memstream(&text, size);

	if (!out)
		out_of_memory();
	vec_each(family, &metrics->families) {
		const struct metric *metric = (*family)->metric;

		fprintf(out, "# HELP " PREFIX "%s %s\n", metric->name, metric->help);
		fprintf(out, "# TYPE " PREFIX "%s %s\n", metric->name, types[metric->type]);
		for (const struct series *series = (*family)->series; series;
		     series = series->hh.next) {
			if (series->buckets)
				write_histogram(out, series);
			else
				write_sample(out, series, "", series->value);
		}
	}
	if (fclose(out))
		out_of_memory();
	return text;
}

void metrics_free(struct metrics *metrics)
{
	vec_each(family, &metrics->families) {
		hash_free((*family)->series, free_series);
		free(*family);
	}
	vec_free(&metrics->families);
}
