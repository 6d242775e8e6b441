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

/* A value as text. Few need memory of their own. */
struct cell {
	const char *text;
	char *escaped;
	char figure[BAR_WIDTH + 1];
};

static void cell_free(struct cell *cell)
{
	free(cell->escaped);
}

static void format_figure(struct cell *cell, const json_t *value, enum column_kind kind)
{
	int64_t integer = json_is_integer(value) ? json_integer_value(value) :
						   (int64_t)json_real_value(value);
	const size_t size = sizeof(cell->figure);
	double real = json_number_value(value);
	char *to = cell->figure;

	cell->text = to;
	switch (kind) {
	case COLUMN_DURATION:
		snprintf(to, size, "%s", format_duration(integer).text);
		break;
	case COLUMN_MS:
		snprintf(to, size, "%.3f", (double)integer / NS_PER_MS);
		break;
	case COLUMN_TIMESTAMP:
		snprintf(to, size, "%" PRIu64 ".%06" PRIu64, integer / NS_PER_S,
			 integer % NS_PER_S / NS_PER_US);
		break;
	case COLUMN_REAL:
		snprintf(to, size, "%g", real);
		break;
	case COLUMN_SHARE:
		snprintf(to, size, "%.1f%%", real * 100);
		break;
	case COLUMN_BAR:
		memset(to, 0, size);
		memset(to, '#', (size_t)(MIN(MAX(real, 0), 1) * BAR_WIDTH + 0.5));
		break;
	default:
		snprintf(to, size, "%" PRId64, integer);
	}
}

static void format_text(struct cell *cell, const char *text, enum escape_for target)
{
	cell->escaped = escape_changes(text, target) ? escape(text, target) : NULL;
	cell->text = cell->escaped ?: text;
}

/* The title, if there is no row. */
static void format_cell(struct cell *cell, const struct column *column, const json_t *row)
{
	const json_t *value = row ? value_at(row, column->key) : NULL;

	if (!row)
		format_text(cell, column->title, ESCAPE_TERMINAL);
	else if (json_is_string(value))
		format_text(cell, json_string_value(value), ESCAPE_TERMINAL_AGAIN);
	else if (json_is_number(value))
		format_figure(cell, value, column->kind);
	else
		cell->text = json_is_true(value) ? "yes" : json_is_false(value) ? "no" : "-";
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

	flockfile(out);
	fputs_unlocked(row ? "" : style(output, STYLE_BOLD), out);
	for (size_t i = 0; i < MAX_COLUMNS && columns[i].key; i++) {
		bool left = columns[i].kind == COLUMN_TEXT || columns[i].kind == COLUMN_BAR;
		cleanup_with(cell_free) struct cell cell = {};
		int padding;

		format_cell(&cell, &columns[i], row);
		padding = MAX(MAX(widths[i], columns[i].width) - characters(cell.text), 0);
		owed += left ? 0 : padding;
		for (; *cell.text && owed; owed--)
			putc_unlocked(' ', out);
		fputs_unlocked(cell.text, out);
		owed += (left ? padding : 0) + 2;
	}
	fputs_unlocked(row ? "" : style(output, STYLE_PLAIN), out);
	putc_unlocked('\n', out);
	funlockfile(out);
}

static void widen(const struct column *columns, const json_t *row, int *widths)
{
	for (size_t i = 0; i < MAX_COLUMNS && columns[i].key; i++) {
		cleanup_with(cell_free) struct cell cell = {};
		int width;

		format_cell(&cell, &columns[i], row);
		width = characters(cell.text);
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
