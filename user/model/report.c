#include "model/report.h"

#include "base/util.h"

void report_init(struct report *report, const char *command, uint64_t start_ns, uint64_t end_ns)
{
	*report = (struct report){
		.command = command,
		.start_ns = start_ns,
		.end_ns = end_ns,
		.fields = json_object(),
	};
}

void report_free(struct report *report)
{
	vec_each(table, &report->tables) {
		json_decref((*table)->rows);
		free((*table)->title);
		free(*table);
	}
	vec_each(remark, &report->remarks)
		free(*remark);
	vec_free(&report->tables);
	vec_free(&report->remarks);
	vec_free(&report->losses);
	json_decref(report->fields);
	report->fields = NULL;
}

void report_add_loss(struct report *report, const struct loss_kind *kind, uint64_t count)
{
	if (!count && !report->lists_zeros)
		return;
	vec_each(loss, &report->losses) {
		if (streq(loss->kind->name, kind->name)) {
			loss->count += count;
			return;
		}
	}
	vec_push(&report->losses, (struct loss){ kind, count });
}

struct table *report_add_table(struct report *report, const char *key, const char *title,
			       const struct column *columns)
{
	struct table *table = xnew(struct table);

	*table = (struct table){ key, title ? xstrdup(title) : NULL, columns, json_array() };
	vec_push(&report->tables, table);
	return table;
}

void report_add_remark(struct report *report, char *sentence)
{
	vec_push(&report->remarks, sentence);
}
