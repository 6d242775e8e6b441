#include "out/output.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/timeline.h"

enum trait {
	DOCUMENT = 1 << 0,
	BINARY = 1 << 1,
	COMPRESSED = 1 << 2,
};

/* How many bytes may wait for a reader before reports are put off, and before events are dropped.
 */
#define BACKLOG_FOR_REPORTS (1 << 20)
#define BACKLOG_FOR_EVENTS (8 << 20)

static const struct loss_kind events_dropped = {
	"events_dropped",
	"the output was not read as fast as events came, so these are missing from it; write to a "
	"local file with -o, or ask for fewer events",
};

static const struct loss_kind reports_put_off = {
	"reports_put_off",
	"the output was not read in time, so these intervals are merged into this report; read it "
	"faster, or write to a local file with -o",
};

static const struct loss_kind messages_dropped = { "messages_dropped", LOG_DROPPED_ADVICE };

static void perfetto_write(const struct output *output, const struct report *report)
{
	if (report->stalls)
		timeline_write_stalls(output->timeline, report->stalls);
	timeline_add_report(output->timeline, report);
}

static const struct {
	const char *name;
	void (*write)(const struct output *output, const struct report *report);
	unsigned int traits;
	const char *extensions[5]; /* each may be followed by .gz */
} formats[FORMAT_COUNT] = {
	[FORMAT_TEXT] = { "text", text_write, 0, { ".txt", ".text", ".log", ".out" } },
	[FORMAT_JSON] = { "json", json_write, 0, { ".json", ".jsonl", ".ndjson" } },
	[FORMAT_FOLDED] = { "folded", folded_write, 0, { ".folded", ".collapsed" } },
	[FORMAT_HTML] = { "html", html_write, DOCUMENT, { ".html", ".htm" } },
	[FORMAT_SVG] = { "svg", svg_write, DOCUMENT, { ".svg" } },
	[FORMAT_PPROF] = { "pprof",
			   pprof_write,
			   DOCUMENT | BINARY | COMPRESSED,
			   { ".pprof", ".pb" } },
	[FORMAT_PERFETTO] = { "perfetto",
			      perfetto_write,
			      BINARY,
			      { ".pftrace", ".perfetto", ".perfetto-trace" } },
};

const char *format_name(enum format format)
{
	return formats[format].name;
}

const char *format_extension(enum format format)
{
	return format == FORMAT_PPROF ? ".pb.gz" : formats[format].extensions[0];
}

bool format_is_document(enum format format)
{
	return formats[format].traits & DOCUMENT;
}

/* The length of `path` without `extension`, in any letter case; all of it if it has another. */
static size_t length_without(const char *path, size_t length, const char *extension)
{
	size_t tail = strlen(extension);

	return length >= tail && strncasecmp(path + length - tail, extension, tail) == 0 ?
		       length - tail :
		       length;
}

static size_t length_without_gz(const char *path)
{
	return length_without(path, strlen(path), ".gz");
}

static bool has_extension(const char *path, enum format format)
{
	size_t length = length_without_gz(path);

	for (const char *const *extension = formats[format].extensions; *extension; extension++)
		if (length_without(path, length, *extension) < length)
			return true;
	return false;
}

/* Text has only the largest rows and cannot be read back, so it must not come as a surprise. */
static void warn_if_near_miss(const char *path)
{
	const char *name = basename(path);
	bool names_format = false;

	for (int format = FORMAT_TEXT + 1; format < FORMAT_COUNT; format++)
		names_format |= strcasecmp(name, formats[format].name) == 0;
	if (names_format || (*name && strchr(name + 1, '.')))
		log_warning("%s has no extension of a known format, so it gets text; choose with "
			    "--format",
			    path);
}

int format_choose(const char *name, const char *path, unsigned int offered)
{
	const char *names[FORMAT_COUNT + 1] = {};
	int values[FORMAT_COUNT] = {}, count = 0, chosen;

	for (int format = 0; format < FORMAT_COUNT; format++) {
		if (!name && path && has_extension(path, format))
			name = formats[format].name;
		if (offered & FORMAT_BIT(format)) {
			names[count] = formats[format].name;
			values[count++] = format;
		}
	}
	if (!name && path)
		warn_if_near_miss(path);
	if (!name)
		return FORMAT_TEXT;
	chosen = parse_choice("--format", name, names);
	return chosen < 0 ? chosen : values[chosen];
}

static int start_writers(struct output *output)
{
	int err = log_start_writer() ?: outfile_start_writer(&output->file);

	if (err)
		return log_error(err, "cannot start a thread for the output: %m; raise the limit "
				      "on processes, or on memory");
	return 0;
}

static int open_output(struct output *output, const char *path, enum format format, bool queued)
{
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
	int err;

	*output = (struct output){ .format = format };
	err = outfile_open(&output->file, path);
	if (!err && path && path[length_without_gz(path)] && !(formats[format].traits & COMPRESSED))
		err = outfile_compress(&output->file);
	if (!err && queued)
		err = start_writers(output);
	if (err)
		return err;
	output->terminal = isatty(outfile_descriptor(&output->file));
	if (output->terminal && formats[format].traits & BINARY)
		return log_usage("%s is binary, and would garble the terminal; add -o FILE%s",
				 formats[format].name, formats[format].extensions[0]);
	if (format == FORMAT_PERFETTO) {
		output->timeline = timeline_new(output->file.stream);
		timeline_heed_backlog(output->timeline, output);
	}
	output->colour =
		output->terminal && !(no_colour && *no_colour) && !(term && streq(term, "dumb"));
	return 0;
}

int output_open(struct output *output, const char *path, enum format format)
{
	return open_output(output, path, format, false);
}

int output_open_queued(struct output *output, const char *path, enum format format)
{
	return open_output(output, path, format, true);
}

static bool admits(const struct output *output, size_t backlog, uint64_t *refused,
		   const char *effect)
{
	if (!output->file.outlet || outlet_pending(output->file.outlet) <= backlog)
		return true;
	if (!(*refused)++)
		log_info("Writing %s is falling behind, so %s.", output->file.name, effect);
	return false;
}

bool output_admits_event(struct output *output)
{
	return admits(output, BACKLOG_FOR_EVENTS, &output->events_dropped, "events are dropped");
}

bool output_admits_report(struct output *output)
{
	return admits(output, BACKLOG_FOR_REPORTS, &output->reports_put_off, "reports are put off");
}

static void move_loss(struct report *report, const struct loss_kind *kind, uint64_t *count)
{
	if (*count)
		report_add_loss(report, kind, *count);
	*count = 0;
}

void output_add_losses(struct output *output, struct report *report)
{
	uint64_t messages = log_dropped() - output->messages_counted;

	output->messages_counted += messages;
	move_loss(report, &messages_dropped, &messages);
	move_loss(report, &events_dropped, &output->events_dropped);
	move_loss(report, &reports_put_off, &output->reports_put_off);
}

static void tell_loss(const struct loss *loss)
{
	char share[32] = "";

	if (loss->share >= 0)
		snprintf(share, sizeof(share), " (%.*f%% of the whole)",
			 loss_is_slight(loss) ? 2 : 0, 100 * loss->share);
	(loss_is_slight(loss) ? log_debug : log_warning)("%s=%" PRIu64 "%s: %s", loss->kind->name,
							 loss->count, share, loss->kind->advice);
}

void output_tell_losses(struct output *output, const struct report *report)
{
	vec_each(loss, &report->losses)
		tell_loss(loss);
	output->flawed |= report->fault || report->losses.len;
}

int output_report(struct output *output, const struct report *report)
{
	int err;

	log_status(NULL);
	formats[output->format].write(output, report);
	err = outfile_flush(&output->file);
	output_tell_losses(output, report);
	output->reports++;
	return err;
}

int output_finish(struct output *output, bool strict)
{
	return outfile_commit(&output->file) ?: strict && output->flawed ? STATUS_STRICT : 0;
}

void output_close(struct output *output)
{
	timeline_free(take_ptr(output->timeline));
	outfile_close(&output->file);
}

void output_open_memory(struct output *output, enum format format, char **data, size_t *size)
{
	*output = (struct output){ .file.stream = open_memstream(data, size), .format = format };
	if (!output->file.stream)
		out_of_memory();
	if (format == FORMAT_PERFETTO)
		output->timeline = timeline_new(output->file.stream);
}

int output_write(struct output *output, const struct report *report)
{
	formats[output->format].write(output, report);
	if (ferror(output->file.stream))
		out_of_memory();
	return 0;
}

char *output_render(enum format format, const struct report *report, size_t *size)
{
	struct output output;
	char *data = NULL;

	output_open_memory(&output, format, &data, size);
	output_write(&output, report);
	output_close(&output);
	return data;
}

void output_stream_header(struct output *output, const struct column *columns)
{
	log_status(NULL);
	if (output->format == FORMAT_TEXT)
		text_write_line(output, columns, NULL);
}

void output_stream_row(struct output *output, const struct column *columns, const json_t *row)
{
	if (!output_admits_event(output))
		return;
	log_status(NULL);
	if (output->format == FORMAT_JSON) {
		json_dumpf(row, output->file.stream, JSON_LINE);
		fputc('\n', output->file.stream);
	} else if (output->format == FORMAT_TEXT) {
		text_write_line(output, columns, row);
	}
}
