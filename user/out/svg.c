/* A flame graph without any script, so that it shows wherever a picture may stand. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/palette.h"
#include "out/style.h"
#include "out/markup.h"

#define WIDTH 1200
#define MARGIN 16
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define HEADER_HEIGHT 72
#define ROW_HEIGHT 18
#define GLYPH_WIDTH 6.7 /* of 11px monospace */
#define PADDING 4
#define LEAST_WIDTH 0.25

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
	markup_write(out, name, SIZE_MAX);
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
		markup_write(out, name, (size_t)room);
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
	markup_write(out, text, SIZE_MAX);
	fputs("</title>", out);
	markup_write(out, text, (size_t)(GRAPH_WIDTH / 6.3));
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
	char *heading;
	size_t rows = 0, notes = report->losses.len + report->remarks.len, y;
	struct flame flame;

	if (report->causes)
		return svg_write_causes(output, report);
	flame_build(&flame, profile);
	vec_each(node, &flame.nodes)
		if (width_of(&flame, node) >= LEAST_WIDTH)
			rows = MAX(rows, node->depth + 1);
	y = HEADER_HEIGHT + rows * ROW_HEIGHT + MARGIN;
	heading = report_heading(report);
	write_header(out, report, y + (notes + !!heading) * ROW_HEIGHT);
	write_frames(out, &flame, profile->base);
	y += PADDING;
	if (heading)
		write_note(out, &y, "#475467", heading);
	vec_each(loss, &report->losses)
		write_note(out, &y, "#b42318", loss_sentence(loss));
	vec_each(remark, &report->remarks)
		write_note(out, &y, "#475467", xstrdup(*remark));
	fputs("</svg>\n", out);
	flame_free(&flame);
}
