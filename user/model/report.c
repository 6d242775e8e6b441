#include "model/report.h"

#include <pthread.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"

#define SLIGHT_SHARE 0.01

static struct utsname machine;

static void read_machine(void)
{
	uname(&machine);
}

struct provenance provenance_here(const char *target)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_machine);
	return (struct provenance){ clock_unix_offset_ns(), machine.nodename, target };
}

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
	json_decref(take_ptr(report->navigator));
	json_decref(report->fields);
	report->fields = NULL;
}

uint64_t report_start_time(const struct report *report)
{
	int64_t offset = report->provenance.unix_offset_ns;

	return offset ? report->start_ns + offset : 0;
}

static char *describe_span(const struct report *report)
{
	uint64_t start = report_start_time(report), end = start + report->end_ns - report->start_ns;
	struct clock_text from = clock_local(start), to = clock_local(end);
	bool same_day = strncmp(from.text, to.text, strlen("2026-03-01")) == 0;

	if (!start)
		return xstrdup("");
	if (start == end)
		return xstrdup(from.text);
	return xasprintf("%s to %s", from.text,
			 same_day ? clock_time_of_day(end, 3).text : to.text);
}

char *report_heading(const struct report *report)
{
	const char *host = report->provenance.host, *target = report->provenance.target;
	autofree char *span = describe_span(report);

	if (!*span && !host && !target)
		return NULL;
	return xasprintf("%s%s%s%s%s%s", span, *span && host ? ", " : "", host ? "on " : "",
			 host ?: "", target && (*span || host) ? ": " : "", target ?: "");
}

static struct loss *find_loss(const struct report *report, const struct loss_kind *kind)
{
	vec_each(loss, &report->losses)
		if (streq(loss->kind->name, kind->name))
			return loss;
	return NULL;
}

void report_add_loss(struct report *report, const struct loss_kind *kind, uint64_t count)
{
	struct loss *loss = find_loss(report, kind);

	if (loss)
		loss->count += count;
	else if (count || report->lists_zeros)
		vec_push(&report->losses, (struct loss){ kind, count, -1 });
}

uint64_t report_loss_count(const struct report *report, const struct loss_kind *kind)
{
	const struct loss *loss = find_loss(report, kind);

	return loss ? loss->count : 0;
}

void report_weigh_loss(struct report *report, const struct loss_kind *kind, uint64_t part,
		       uint64_t whole)
{
	struct loss *loss = find_loss(report, kind);

	if (loss && whole)
		loss->share = (double)MIN(part, whole) / (double)whole;
}

bool loss_is_slight(const struct loss *loss)
{
	return loss->share >= 0 && loss->share < SLIGHT_SHARE;
}

struct table *report_add_table(struct report *report, const char *key, const char *title,
			       const struct column *columns)
{
	struct table *table = xnew(struct table);

	*table = (struct table){ key, title ? xstrdup(title) : NULL, columns, json_array() };
	vec_push(&report->tables, table);
	return table;
}

void report_open_with(struct report *report, char *sentence)
{
	vec_push(&report->remarks, sentence);
	memmove(report->remarks.at + 1, report->remarks.at,
		(report->remarks.len - 1) * sizeof(sentence));
	report->remarks.at[0] = sentence;
}

void report_add_remark(struct report *report, char *sentence)
{
	vec_push(&report->remarks, sentence);
}
