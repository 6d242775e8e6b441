#include "spe/record/dry_run.h"

#include <inttypes.h>

#include "base/cleanup.h"

static const struct column columns[] = {
	{ .key = "pmu", .title = "PMU" },
	{ .key = "type", .title = "TYPE", .kind = COLUMN_COUNT },
	{ .key = "cpus", .title = "CPUS" },
	{ .key = "sample_period", .title = "PERIOD", .kind = COLUMN_COUNT },
	{ .key = "config", .title = "CONFIG" },
	{ .key = "config1", .title = "CONFIG1" },
	{ .key = "config2", .title = "CONFIG2" },
	{ .key = "config3", .title = "CONFIG3" },
	{ .key = "event", .title = "AS PERF WOULD TAKE IT" },
	{},
};

static void set_hex(json_t *row, const char *key, uint64_t value)
{
	json_object_set_new(row, key, json_sprintf("0x%" PRIx64, value));
}

static void write_cpus(FILE *out, const struct spe_unit *unit)
{
	const id_list *cpus = &unit->cpus;

	for (size_t i = 0; i < cpus->len; i++) {
		bool follows = i && cpus->at[i - 1] + 1 == cpus->at[i];

		if (!follows)
			fprintf(out, "%s%u", i ? "," : "", cpus->at[i]);
		else if (i + 1 == cpus->len || cpus->at[i] + 1 != cpus->at[i + 1])
			fprintf(out, "-%u", cpus->at[i]);
	}
}

static void write_event(FILE *out, const struct spe_unit *unit)
{
	const struct perf_event_attr *attr = &unit->event.attr;
	const char *comma = "";

	fprintf(out, "%s/", unit->pmu->name);
	vec_each(term, &unit->terms) {
		if (!term->value && !streq(term->name, "event_filter"))
			continue;
		fprintf(out,
			has_suffix(term->name, "event_filter") ? "%s%s=%#" PRIx64 : "%s%s=%" PRIu64,
			comma, term->name, term->value);
		comma = ",";
	}
	fputs(attr->exclude_kernel ? "/u" : attr->exclude_user ? "/k" : "/", out);
}

static void set_written(json_t *row, const char *key, const struct spe_unit *unit,
			void (*write)(FILE *, const struct spe_unit *))
{
	autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		out_of_memory();
	write(out, unit);
	if (fclose(out))
		out_of_memory();
	row_set_text(row, key, text);
}

void spe_report_plan(const struct spe_plan *plan, struct report *report)
{
	struct table *table = report_add_table(report, "rows", NULL, columns);

	vec_each(unit, &plan->units) {
		const struct perf_event_attr *attr = &unit->event.attr;
		json_t *row = table_add_row(table);

		row_set_text(row, "pmu", unit->pmu->name);
		row_set_number(row, "type", attr->type);
		set_written(row, "cpus", unit, write_cpus);
		row_set_number(row, "sample_period", (int64_t)attr->sample_period);
		set_hex(row, "config", attr->config);
		set_hex(row, "config1", attr->config1);
		set_hex(row, "config2", attr->config2);
		set_hex(row, "config3", unit->event.words[SPE_CONFIG3_WORD]);
		set_written(row, "event", unit, write_event);
		vec_each(term, &unit->terms)
			row_set_number(row, term->name, (int64_t)term->value);
	}
}
