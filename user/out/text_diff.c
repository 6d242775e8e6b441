#include "base/cleanup.h"
#include "base/util.h"
#include "out/diff.h"
#include "out/path.h"
#include "model/site.h"
#include "out/formats.h"
#include "out/object_words.h"
#include "out/style.h"

static char *describe_site(const struct party *party)
{
	const struct stack_frame *site = site_of(party);

	return site ? frame_text(site) : xstrdup("");
}

static char *describe_waker(const struct wait_identity *who)
{
	autofree char *label = waker_label(who);
	autofree char *site =
		who->waker_kind == WAKER_TASK ? describe_site(&who->waker) : xstrdup("");

	return xasprintf("%s%s%s", label, *site ? " in " : "", site);
}

static void add_change(struct table *table, const struct change *change)
{
	const struct wait_identity *who = &change->slice.row->who;
	autofree char *site = describe_site(&who->sleeper);
	autofree char *object = who->object ? object_words(who->object) : NULL;
	json_t *row = table_add_row(table);

	row_set_text(row, "change", format_change(change->ns, change->base_ns).text);
	row_set_text(row, "growth", format_growth(change->ns, change->base_ns).text);
	row_set_number(row, "before", (int64_t)change->base_ns);
	row_set_number(row, "after", (int64_t)change->ns);
	row_set_text(row, "comm", who->sleeper.name);
	row_set_text(row, "site", *site ? site : NULL);
	row_set_text(row, "kind", object ?: slice_wait_kind(&change->slice));
	if (change->slice.state != THREAD_OFF_CPU) {
		row_set_text(row, "last", thread_state_name(change->slice.state));
	} else if (has_waker(who)) {
		autofree char *waker = describe_waker(who);

		row_set_text(row, "last", waker);
	}
}

void text_write_diff(const struct output *output, const struct report *report)
{
	const struct column columns[] = {
		{ "change", "CHANGE", COLUMN_COUNT, 0 },
		{ "growth", "", COLUMN_COUNT, 0 },
		{ "before", "BEFORE", COLUMN_DURATION, 0 },
		{ "after", "AFTER", COLUMN_DURATION, 0 },
		{ "comm", "THREAD", COLUMN_TEXT, 0 },
		{ "site", "IN", COLUMN_TEXT, 0 },
		{ "kind", "FOR", COLUMN_TEXT, 0 },
		{ "last", report->profile->wall ? "STATE" : "WOKEN BY", COLUMN_TEXT, 0 },
		{},
	};
	json_auto_t *rows = json_array();
	struct table table = { .columns = columns, .rows = rows };
	autofree char *summary = profile_summary(report);
	FILE *out = output->file.stream;
	size_t left_out;
	change_list changes =
		profile_changes(report->profile, report->profile->top ?: TEXT_TOP, &left_out);

	vec_each(change, &changes)
		add_change(&table, change);
	fprintf(out, "%s\n%s", summary, changes.len ? "\n" : "");
	if (changes.len)
		text_write_table(output, &table);
	if (left_out)
		fprintf(out, "%zu stacks changed less; --top %zu shows them all\n", left_out,
			changes.len + left_out);
	vec_free(&changes);
}
