/* Rows in the folded form: each column but the last is a frame, and the last is the count. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "out/formats.h"

/* The text is valid UTF-8 and has its escapes already, which must not be escaped again. */
static void write_name(FILE *out, const char *name)
{
	autofree char *safe = escape(*name ? name : "[unnamed]", ESCAPE_TERMINAL_AGAIN);

	for (const char *at = safe; *at; at++) {
		if (*at == ';')
			fputs("\\x3b", out);
		else
			fputc(*at, out);
	}
}

struct sink {
	FILE *out;
	const struct column *columns;
};

static void write_row(json_t *row, void *to)
{
	const struct column *columns = ((struct sink *)to)->columns;
	FILE *out = ((struct sink *)to)->out;
	const struct column *column = columns;

	for (; column[1].key; column++) {
		const json_t *value = json_object_get(row, column->key);

		fputs(column == columns ? "" : ";", out);
		if (json_is_integer(value))
			fprintf(out, "%s %" PRId64, column->key,
				(int64_t)json_integer_value(value));
		else
			write_name(out, json_string_value(value) ?: "[none]");
	}
	fprintf(out, " %" PRId64 "\n",
		(int64_t)json_integer_value(json_object_get(row, column->key)));
}

void folded_write_rows(const struct output *output, const struct row_source *source)
{
	source->each(source, write_row, &(struct sink){ output->file.stream, source->columns });
}
