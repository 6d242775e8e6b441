/* A flame graph without any script, so that it shows wherever a picture may stand. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/palette.h"
#include "out/style.h"

#define WIDTH 1200
#define MARGIN 16
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define HEADER_HEIGHT 72
#define ROW_HEIGHT 18
#define GLYPH_WIDTH 6.7 /* of 11px monospace */
#define PADDING 4
#define LEAST_WIDTH 0.25

/* Writes at most `columns` of it. A character of three bytes or more may well be two wide. */
static void write_text(FILE *out, const char *text, size_t columns)
{
	autofree char *safe = escape(text, ESCAPE_TERMINAL);
	size_t needed = 0;

	for (const char *at = safe; *at; at++)
		needed += ((*at & 0xc0) != 0x80) + ((*at & 0xe0) == 0xe0);
	for (size_t at = 0, used = 0; safe[at]; at++) {
		used += ((safe[at] & 0xc0) != 0x80) + ((safe[at] & 0xe0) == 0xe0);
		if (needed > columns && used >= columns) {
			fputs("&#8230;", out);
			return;
		}
		if (strchr("<>&", safe[at])) {
			fprintf(out, "&#%d;", safe[at]);
		} else if (after_prefix(safe + at, "\uFFFE") || after_prefix(safe + at, "\uFFFF")) {
			/* XML has no way to hold these two. */
			fprintf(out, "\\xef\\xbf\\x%02x", (unsigned char)safe[at + 2]);
			at += 2;
		} else {
			fputc(safe[at], out);
		}
	}
}

static double width_of(const struct flame *flame, const struct flame_node *node)
{
	return GRAPH_WIDTH * (double)node->ns / (double)MAX(flame->nodes.at[0].ns, 1);
}

static void write_frame(FILE *out, const struct flame *flame, const struct flame_node *node,
			double x, bool diff)
{
	struct paint paint =
		diff ? paint_of_change(node->ns, node->base_ns) : paint_of(node->side, node->kind);
	const char *name = flame->names.at[node->name];
	unsigned int y = HEADER_HEIGHT + node->depth * ROW_HEIGHT;
	double width = width_of(flame, node), room = (width - 2 * PADDING) / GLYPH_WIDTH;

	fputs("<g><title>", out);
	write_text(out, name, SIZE_MAX);
	fprintf(out, ": %s, %.1f%%", format_duration(node->ns).text, 100 * width / GRAPH_WIDTH);
	if (diff)
		fprintf(out, ", %s", format_change(node->ns, node->base_ns).text);
	fprintf(out,
		"</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
		"fill=\"#%06" PRIx32 "\"/>",
		x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1, paint.fill);
	if (room >= 3) {
		fprintf(out, "<text x=\"%.2f\" y=\"%u\" fill=\"#%06" PRIx32 "\">", x + PADDING,
			y + ROW_HEIGHT - 6, paint.ink);
		write_text(out, name, (size_t)room);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static void write_frames(FILE *out, const struct flame *flame, bool diff)
{
	/* For each node, where its next child starts. */
	autofree double *next = xcalloc(flame->nodes.len, sizeof(*next));

	fputs("<g font-family=\"ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace\" "
	      "font-size=\"11\">\n",
	      out);
	next[0] = MARGIN;
	for (size_t i = 0; i < flame->nodes.len; i++) {
		const struct flame_node *node = &flame->nodes.at[i];

		next[i] = next[node->parent];
		if (i)
			next[node->parent] += width_of(flame, node);
		if (width_of(flame, node) >= LEAST_WIDTH)
			write_frame(out, flame, node, i ? next[i] : MARGIN, diff);
	}
	fputs("</g>\n", out);
}

static void write_legend(FILE *out, const struct profile *profile)
{
	struct legend_entry legend[MAX_LEGEND];
	size_t count = 0, x = WIDTH - MARGIN;

	legend_of(profile, legend);
	while (legend[count].label)
		count++;
	while (count--) {
		x -= 34 + 6 * strlen(legend[count].label);
		fprintf(out,
			"<rect x=\"%zu\" y=\"20\" width=\"12\" height=\"12\" rx=\"2\" "
			"fill=\"#%06" PRIx32 "\"/><text x=\"%zu\" y=\"30\">%s</text>\n",
			x, legend[count].fill, x + 17, legend[count].label);
	}
}

/* Takes over `text`. */
static void write_note(FILE *out, size_t *y, const char *colour, char *text)
{
	fprintf(out, "<text x=\"%d\" y=\"%zu\" fill=\"%s\"><title>", MARGIN, *y, colour);
	write_text(out, text, SIZE_MAX);
	fputs("</title>", out);
	write_text(out, text, (size_t)(GRAPH_WIDTH / 6.3));
	fputs("</text>\n", out);
	*y += ROW_HEIGHT;
	free(text);
}

static void write_header(FILE *out, const struct report *report, size_t height)
{
	autofree char *summary = profile_summary(report);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"viewBox=\"0 0 %d %zu\" font-family=\"system-ui,sans-serif\" font-size=\"12\" "
		"fill=\"#475467\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"32\" font-size=\"18\" font-weight=\"600\" "
		"fill=\"#16202c\">%s</text>\n"
		"<text x=\"%d\" y=\"56\" font-size=\"13\">%s</text>\n",
		WIDTH, height, WIDTH, height, MARGIN, profile_title(report->profile), MARGIN,
		summary);
	write_legend(out, report->profile);
}

void svg_write(const struct output *output, const struct report *report)
{
	const struct profile *profile = report->profile;
	FILE *out = output->file.stream;
	size_t rows = 0, y;
	struct flame flame;

	flame_build(&flame, profile);
	vec_each(node, &flame.nodes)
		if (width_of(&flame, node) >= LEAST_WIDTH)
			rows = MAX(rows, node->depth + 1);
	y = HEADER_HEIGHT + rows * ROW_HEIGHT + MARGIN;
	write_header(out, report, y + (report->losses.len + report->remarks.len) * ROW_HEIGHT);
	write_frames(out, &flame, profile->base);
	y += PADDING;
	vec_each(loss, &report->losses)
		write_note(out, &y, "#b42318", loss_sentence(loss));
	vec_each(remark, &report->remarks)
		write_note(out, &y, "#475467", xstrdup(*remark));
	fputs("</svg>\n", out);
	flame_free(&flame);
}
