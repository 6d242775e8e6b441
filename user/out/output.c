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
};

static void perfetto_write(const struct output *output, const struct report *report)
{
	timeline_add_report(output->timeline, report);
}

static const struct {
	const char *name;
	void (*write)(const struct output *output, const struct report *report);
	unsigned int traits;
	const char *extensions[4];
} formats[FORMAT_COUNT] = {
	[FORMAT_TEXT] = { "text", text_write, 0, { ".txt" } },
	[FORMAT_JSON] = { "json", json_write, 0, { ".json" } },
	[FORMAT_FOLDED] = { "folded", folded_write, 0, { ".folded" } },
	[FORMAT_HTML] = { "html", html_write, DOCUMENT, { ".html", ".htm" } },
	[FORMAT_SVG] = { "svg", svg_write, DOCUMENT, { ".svg" } },
	[FORMAT_PPROF] = { "pprof",
			   pprof_write,
			   DOCUMENT | BINARY,
			   { ".pprof", ".pb.gz", ".pprof.gz" } },
	[FORMAT_PERFETTO] = { "perfetto",
			      perfetto_write,
			      BINARY,
			      { ".pftrace", ".perfetto", ".perfetto-trace" } },
};

const char *format_name(enum format format)
{
	return formats[format].name;
}

bool format_is_document(enum format format)
{
	return formats[format].traits & DOCUMENT;
}

static bool has_extension(const char *path, enum format format)
{
	for (const char *const *extension = formats[format].extensions; *extension; extension++)
		if (has_suffix(path, *extension))
			return true;
	return false;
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
	if (!name)
		return FORMAT_TEXT;
	chosen = parse_choice("--format", name, names);
	return chosen < 0 ? chosen : values[chosen];
}

int output_open(struct output *output, const char *path, enum format format)
{
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
	int err;

	*output = (struct output){ .format = format };
	err = outfile_open(&output->file, path);
	if (err)
		return err;
	output->terminal = isatty(fileno(output->file.stream));
	if (output->terminal && formats[format].traits & BINARY)
		return log_usage("%s is binary, and would garble the terminal; add -o FILE%s",
				 formats[format].name, formats[format].extensions[0]);
	if (format == FORMAT_PERFETTO)
		output->timeline = timeline_new(output->file.stream);
	output->colour =
		output->terminal && !(no_colour && *no_colour) && !(term && streq(term, "dumb"));
	return 0;
}

void output_tell_losses(struct output *output, const struct report *report)
{
	vec_each(loss, &report->losses)
		log_warning("%s=%" PRIu64 ": %s", loss->kind->name, loss->count,
			    loss->kind->advice);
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

char *output_render(enum format format, const struct report *report, size_t *size)
{
	char *data = NULL;
	struct output output = { .file.stream = open_memstream(&data, size), .format = format };

	if (!output.file.stream)
		out_of_memory();
	if (format == FORMAT_PERFETTO)
		output.timeline = timeline_new(output.file.stream);
	formats[format].write(&output, report);
	if (ferror(output.file.stream))
		out_of_memory();
	output_close(&output);
	return data;
}

void output_stream_header(struct output *output, const struct column *columns)
{
	if (output->format == FORMAT_TEXT)
		output_stream_row(output, columns, NULL);
}

void output_stream_row(struct output *output, const struct column *columns, const json_t *row)
{
	log_status(NULL);
	if (output->format == FORMAT_JSON) {
		json_dumpf(row, output->file.stream, JSON_LINE);
		fputc('\n', output->file.stream);
	} else if (output->format == FORMAT_TEXT) {
		text_write_line(output, columns, row);
	}
}
