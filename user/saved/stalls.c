#include "saved/stalls.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "out/stall_log.h"
#include "saved/readers.h"

struct replay {
	struct saved *saved;
	struct stall_log log;
	size_t reports;
};

/* Text has each summary in its place. A page or a timeline is of the whole file. */
static int take_summary(struct replay *replay, json_t *object, size_t line)
{
	cleanup_with(report_free) struct report report;
	struct output *output = replay->log.output;
	struct saved *saved = replay->saved;
	uint64_t start_ns = number_in(object, "start_ns");
	int err;

	report_init(&report, "stalls", start_ns, start_ns + number_in(object, "duration_ns"));
	err = saved_provenance(saved, object, line, &report.provenance);
	report.last = ++replay->reports == saved->reports;
	if (err || (output->format != FORMAT_TEXT && !report.last))
		return err;
	if (output->format != FORMAT_TEXT) {
		report.start_ns = saved->report.start_ns;
		report.provenance = saved->report.provenance;
	}
	stall_log_restore(&replay->log, object, &report);
	if (output->format != FORMAT_TEXT && saved->reports > 1)
		report_add_remark(&report,
				  xasprintf("The counts are of the last of %zu reports, and "
					    "the stalls of all.",
					    saved->reports));
	if (report.last)
		vec_each(loss, &saved->report.losses)
			report_add_loss(&report, loss->kind, loss->count);
	report.fault = number_in(object, "stalls") || replay->log.added;
	return output_report(output, &report);
}

static int take_object_of_stalls(json_t *object, size_t line, void *context)
{
	struct replay *replay = context;

	if (is_report(object))
		return take_summary(replay, object, line);
	if (!streq(text_in(object, "event"), "stall") || !number_in(object, "duration_ns") ||
	    !json_is_string(json_object_get(object, "sentence")))
		return infile_error(
			&replay->saved->file, line,
			"this is no stall with a \"duration_ns\" and a \"sentence\"; mend "
			"the line, or remove it");
	stall_log_flush(&replay->log,
			number_in(object, "start_ns") + number_in(object, "duration_ns"));
	stall_log_add(&replay->log, json_incref(object));
	return 0;
}

int saved_write_stalls(struct saved *saved, struct output *output, size_t top)
{
	struct replay replay = { .saved = saved, .log = stall_log_new(output, top, 0) };
	int err = saved_each_object(saved, take_object_of_stalls, &replay);

	stall_log_flush(&replay.log, UINT64_MAX);
	stall_log_free(&replay.log);
	return err;
}
