#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/style.h"

#define BAR_WIDTH 40
#define MAX_COLUMNS 32
#define MAX_PADDED_WIDTH 64 /* one very long name should not stretch every line */

static const json_t *value_at(const json_t *row, const char *key)
{
	for (const char *dot; (dot = strchr(key, '.')); key = dot + 1)
		row = json_object_getn(row, key, dot - key);
	return json_object_get(row, key);
}

static char *format_bar(double share)
{
	size_t length = (size_t)(MIN(MAX(share, 0), 1) * BAR_WIDTH + 0.5);

	return memset(xcalloc(length + 1, 1), '#', length);
}

static char *format_number(const json_t *value, enum column_kind kind)
{
	int64_t integer = json_is_integer(value) ? json_integer_value(value) :
						   (int64_t)json_real_value(value);

	switch (kind) {
	case COLUMN_DURATION:
		return xstrdup(format_duration(integer).text);
	case COLUMN_MS:
		return xasprintf("%.3f", (double)integer / NS_PER_MS);
	case COLUMN_TIMESTAMP:
		return xasprintf("%" PRIu64 ".%06" PRIu64, integer / NS_PER_S,
				 integer % NS_PER_S / NS_PER_US);
	case COLUMN_REAL:
		return xasprintf("%g", json_number_value(value));
	case COLUMN_SHARE:
		return xasprintf("%.1f%%", json_number_value(value) * 100);
	case COLUMN_BAR:
		return format_bar(json_number_value(value));
	default:
		return xasprintf("%" PRId64, integer);
	}
}

static char *format_cell(const struct column *column, const json_t *row)
{
	const json_t *value = value_at(row, column->key);

	if (!row)
		return escape(column->title, ESCAPE_TERMINAL);
	if (json_is_string(value))
		return escape(json_string_value(value), ESCAPE_TERMINAL_AGAIN);
	if (json_is_boolean(value))
		return xstrdup(json_is_true(value) ? "yes" : "no");
	return json_is_number(value) ? format_number(value, column->kind) : xstrdup("-");
}

static int characters(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

static void write_line(const struct output *output, const struct column *columns, const int *widths,
		       const json_t *row)
{
	FILE *out = output->file.stream;
	int owed = 0; /* spaces, written only if something follows them */

	fputs(row ? "" : style(output, STYLE_BOLD), out);
	for (size_t i = 0; i < MAX_COLUMNS && columns[i].key; i++) {
		autofree char *cell = format_cell(&columns[i], row);
		bool left = columns[i].kind == COLUMN_TEXT || columns[i].kind == COLUMN_BAR;
		int padding = MAX(MAX(widths[i], columns[i].width) - characters(cell), 0);

		owed += left ? 0 : padding;
		if (*cell) {
			fprintf(out, "%*s%s", owed, "", cell);
			owed = 0;
		}
		owed += (left ? padding : 0) + 2;
	}
	fprintf(out, "%s\n", row ? "" : style(output, STYLE_PLAIN));
}

static void widen(const struct column *columns, const json_t *row, int *widths)
{
	for (size_t i = 0; i < MAX_COLUMNS && columns[i].key; i++) {
		autofree char *cell = format_cell(&columns[i], row);
		int width = characters(cell);

		widths[i] = MAX(widths[i], MIN(width, MAX_PADDED_WIDTH));
	}
}

void text_write_line(const struct output *output, const struct column *columns, const json_t *row)
{
	int widths[MAX_COLUMNS] = {};

	widen(columns, NULL, widths);
	write_line(output, columns, widths, row);
}

void text_write_table(const struct output *output, const struct table *table)
{
	int widths[MAX_COLUMNS] = {};
	const json_t *row;
	size_t index;

	if (table->title) {
		escape_write(output->file.stream, table->title, ESCAPE_TERMINAL);
		fputc('\n', output->file.stream);
	}
	widen(table->columns, NULL, widths);
	json_array_foreach(table->rows, index, row)
		widen(table->columns, row, widths);
	write_line(output, table->columns, widths, NULL);
	json_array_foreach(table->rows, index, row)
		write_line(output, table->columns, widths, row);
}
