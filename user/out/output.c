#include "out/output.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/util.h"
#include "out/formats.h"

static const struct {
	const char *name, *extension;
	void (*write)(const struct output *output, const struct report *report);
} formats[FORMAT_COUNT] = {
	[FORMAT_TEXT] = { "text", ".txt", text_write },
	[FORMAT_JSON] = { "json", ".json", json_write },
	[FORMAT_FOLDED] = { "folded", ".folded", folded_write },
};

int format_choose(const char *name, const char *path, unsigned int offered)
{
	const char *names[FORMAT_COUNT + 1] = {};
	int values[FORMAT_COUNT] = {}, count = 0, chosen;

	for (int format = 0; format < FORMAT_COUNT; format++) {
		if (!name && path && has_suffix(path, formats[format].extension))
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
	output->colour =
		output->terminal && !(no_colour && *no_colour) && !(term && streq(term, "dumb"));
	return 0;
}

int output_report(struct output *output, const struct report *report)
{
	int err;

	log_status(NULL);
	formats[output->format].write(output, report);
	err = outfile_flush(&output->file);
	vec_each(loss, &report->losses)
		log_warning("%s=%" PRIu64 ": %s", loss->kind->name, loss->count,
			    loss->kind->advice);
	output->reports++;
	output->flawed |= report->fault || report->losses.len;
	return err;
}

int output_finish(struct output *output, bool strict)
{
	return outfile_commit(&output->file) ?: strict && output->flawed ? STATUS_STRICT : 0;
}

void output_close(struct output *output)
{
	outfile_close(&output->file);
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
	} else {
		text_write_line(output, columns, row);
	}
}
