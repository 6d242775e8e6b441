#include "base/cleanup.h"
#include "base/escape.h"
#include "out/formats.h"
#include "out/style.h"

bool text_write_heading(const struct output *output, const struct report *report, bool gap)
{
	autofree char *heading = report_heading(report);
	FILE *out = output->file.stream;

	if (!heading)
		return false;
	fprintf(out, "%s%s", gap ? "\n" : "", style(output, STYLE_DIM));
	escape_write(out, heading, ESCAPE_TERMINAL);
	fprintf(out, "%s\n", style(output, STYLE_PLAIN));
	return true;
}

void text_write(const struct output *output, const struct report *report)
{
	FILE *out = output->file.stream;
	bool gap = output->reports || report->stalls;

	if (text_write_heading(output, report, gap))
		gap = false;
	if (report->profile || report->causes) {
		fputs(gap ? "\n" : "", out);
		if (report->causes)
			text_write_causes(output, report);
		else
			(report->profile->base ? text_write_diff : text_write_profile)(output,
										       report);
		gap = true;
	}
	vec_each(table, &report->tables) {
		if (!(*table)->columns)
			continue;
		fputs(gap ? "\n" : "", out);
		text_write_table(output, *table);
		gap = true;
	}
	fputs(gap && report->remarks.len ? "\n" : "", out);
	vec_each(remark, &report->remarks) {
		escape_write(out, *remark, ESCAPE_TERMINAL);
		fputc('\n', out);
	}
}
