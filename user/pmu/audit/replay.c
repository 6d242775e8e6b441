#include <ctype.h>

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/util.h"
#include "pmu/audit/collector.h"

#define MAX_LINE 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct replay {
	const char *name;
	FILE *file;
	struct audit *audit;
	struct output output;
	struct report report;
	struct pool losses; /* their names and kinds */
	unsigned long line, records;
	bool unreported; /* records have come since the last report */
	bool needs_end; /* a live run wrote them, and its last record is yet to come */
};

/* Returns the line's length, MAX_LINE + 1 as soon as it is too long, or -1 at the end. */
static long read_line(FILE *file, char *line)
{
	long length = 0;
	int byte = 0;

	while (length <= MAX_LINE && (byte = getc_unlocked(file)) != EOF && byte != '\n')
		line[length++] = (char)byte;
	line[length] = '\0';
	return byte == EOF && !length ? -1 : length;
}

static int write_report(struct replay *replay)
{
	int err;

	audit_report(replay->audit, &replay->report);
	err = output_report(&replay->output, &replay->report);
	report_free(&replay->report);
	report_init(&replay->report, replay->report.command, 0, 0);
	replay->unreported = false;
	return err;
}

static void add_loss(struct replay *replay, const struct audit_record *record)
{
	const struct loss_kind kind = {
		intern(&replay->losses, record->text),
		"this was lost when the records were made; the verdicts may miss something",
	};

	report_add_loss(&replay->report, intern_bytes(&replay->losses, &kind, sizeof(kind)),
			record->count);
}

static int take_record(struct replay *replay, const struct audit_record *record)
{
	if (record->op == OP_UNKNOWN)
		return 0;
	replay->records++;
	replay->unreported = true;
	audit_add(replay->audit, record);
	if (record->op == OP_TRACE || record->op == OP_END)
		replay->needs_end = !record->last;
	if (record->op == OP_LOSS)
		add_loss(replay, record);
	return record->op == OP_END ? write_report(replay) : 0;
}

static int refuse(const struct replay *replay, const char *what)
{
	return log_error(-EBADMSG, "%s, line %lu: %s; %s", replay->name, replay->line, what,
			 replay->records ? "the report covers the lines before it" :
					   "give a file of pmu-sched-audit --save");
}

static int take_line(struct replay *replay, const char *line, size_t length)
{
	const char *text = after_prefix(line, BYTE_ORDER_MARK) ?: line;
	autofree char *problem = NULL;
	struct audit_record record;

	if (length > MAX_LINE)
		return refuse(replay, "it is longer than 64 KiB");
	while (isspace((unsigned char)*text))
		text++;
	if (text == line + length)
		return 0;
	problem = audit_record_parse(text, line + length - text, &record);
	if (!problem && record.op == OP_LOSS && replay->report.losses.len == MAX_LOSS_KINDS)
		return refuse(replay, "one report has more than 256 kinds of loss");
	return problem ? refuse(replay, problem) : take_record(replay, &record);
}

static int read_records(struct replay *replay)
{
	autofree char *line = xcalloc(MAX_LINE + 2, 1);

	for (long length; (length = read_line(replay->file, line)) >= 0;) {
		int err;

		replay->line++;
		err = take_line(replay, line, length);
		if (err)
			return err;
	}
	if (ferror(replay->file))
		return log_error(-errno,
				 "cannot read %s: %m; give a file of pmu-sched-audit --save",
				 replay->name);
	if (!replay->records)
		return log_error(-ENODATA,
				 "%s holds no records; give a file of pmu-sched-audit "
				 "--save",
				 replay->name);
	replay->line++;
	return replay->needs_end ? refuse(replay, "the file is cut off before its end record") : 0;
}

int audit_replay(const char *path, const struct run_options *options, struct audit *audit)
{
	bool from_stdin = streq(path, "-");
	autofclose FILE *file = from_stdin ? NULL : fopen(path, "re");
	struct replay replay = { from_stdin ? "stdin" : path, file ?: stdin, .audit = audit };
	int damage = 0, result;

	if (!from_stdin && !file)
		return log_error(-errno, "cannot open %s: %m; check the path", path);
	report_init(&replay.report, "pmu-sched-audit", 0, 0);
	result = output_open(&replay.output, options->output, options->format);
	if (!result)
		damage = read_records(&replay);
	if (!result && replay.unreported)
		result = write_report(&replay);
	if (!result && replay.output.reports)
		result = output_finish(&replay.output, options->strict);
	report_free(&replay.report);
	output_close(&replay.output);
	pool_free(&replay.losses);
	return damage ?: result;
}
