#include "base/cleanup.h"
#include "base/intern.h"
#include "base/util.h"
#include "pmu/audit/collector.h"
#include "sys/infile.h"

#define MAX_RECORD 65536

struct replay {
	struct infile file;
	struct audit *audit;
	struct output output;
	struct report report;
	struct pool losses; /* their names and kinds */
	size_t line; /* of the last record */
	size_t records;
	bool unreported; /* records have come since the last report */
	bool needs_end; /* a live run wrote them, and its last record is yet to come */
};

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
	replay->file.remedy = "take the report as it is: it covers the lines before this one";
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
	return infile_error(&replay->file, replay->line, "%s; %s", what, replay->file.remedy);
}

static int take_object(struct replay *replay, const struct json_piece *piece)
{
	autofree char *problem = NULL;
	struct audit_record record;

	replay->line = piece->line;
	/* One that was cut short runs on into the next lines, and the parser says so. */
	if (piece->size > MAX_RECORD && !memchr(piece->text, '\n', piece->size))
		return refuse(replay, "it is longer than 64 KiB");
	problem = audit_record_parse(piece->text, piece->size, &record);
	if (!problem && record.op == OP_LOSS && replay->report.losses.len == MAX_LOSS_KINDS)
		return refuse(replay, "one report has more than 256 kinds of loss");
	return problem ? refuse(replay, problem) : take_record(replay, &record);
}

static int read_records(struct replay *replay)
{
	struct json_piece piece;
	int found;

	while ((found = infile_next_object(&replay->file, MAX_RECORD, &piece)) > 0) {
		int err = take_object(replay, &piece);

		if (err)
			return err;
	}
	if (found < 0)
		return found;
	if (!replay->records)
		return log_error(-ENODATA, "%s holds no records; %s", replay->file.name,
				 replay->file.remedy);
	replay->line++;
	return replay->needs_end ? refuse(replay, "the file is cut off before its end record") : 0;
}

int audit_replay(const char *path, const struct run_options *options, struct audit *audit)
{
	struct replay replay = { .audit = audit };
	int damage = 0, result;

	report_init(&replay.report, "pmu-sched-audit", 0, 0);
	result = infile_open(&replay.file, path, "give a file of pmu-sched-audit --save");
	result = result ?: output_open(&replay.output, options->output, options->format);
	if (!result)
		damage = read_records(&replay);
	if (!result && replay.unreported)
		result = write_report(&replay);
	if (!result && replay.output.reports)
		result = output_finish(&replay.output, options->strict);
	report_free(&replay.report);
	output_close(&replay.output);
	infile_close(&replay.file);
	pool_free(&replay.losses);
	return damage ?: result;
}
