/* `why` as a picture of who waits for whom, and as a page that adds the ranking with its stacks. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/frames.h"
#include "out/graph_picture.h"
#include "out/hang_words.h"
#include "out/markup.h"
#include "out/page_frame.h"
#include "out/sentence.h"
#include "out/style.h"

#define TITLE "Who waits for whom"
#define DEFAULT_TOP 20
#define MARGIN 16
#define LINE_HEIGHT 18
#define LEAST_WIDTH 900
#define GLYPH_WIDTH 6.6
/* A graph that is wider than the page shrinks this far, and then scrolls. */
#define LEAST_SCALE 0.75

/* Sentences that it owns. */
typedef VEC(char *) line_list;

static void lines_free(line_list *lines)
{
	vec_each(line, lines)
		free(*line);
	vec_free(lines);
}

static line_list opening_of(const struct report *report, const struct wait_graph *graph)
{
	uint64_t idle_ns = report->causes->idle_ns;
	char *heading = report_heading(report);
	line_list lines = {};

	if (heading)
		vec_push(&lines, heading);
	vec_each(deadlock, &report->causes->deadlocks)
		vec_push(&lines, deadlock_heading(deadlock));
	vec_push(&lines, xasprintf("In %s, threads waited %s%s%s%s.",
				   format_duration(report->end_ns - report->start_ns).text,
				   format_duration(graph->total_ns).text,
				   idle_ns ? ", and were idle for " : "",
				   idle_ns ? format_duration(idle_ns).text : "",
				   idle_ns ? " more, which is not drawn" : ""));
	return lines;
}

static line_list caption_of(const struct wait_graph *graph)
{
	line_list lines = {};
	bool has_cycle = false;

	vec_each(edge, &graph->edges)
		has_cycle |= edge->backward;
	if (graph->edges.len)
		vec_push(&lines,
			 xstrdup("An arrow leads to what was waited for. Its time is that of "
				 "all the threads that were held up behind it, added up."));
	if (has_cycle)
		vec_push(&lines, xstrdup("A dashed arrow leads back: those threads wait for each "
					 "other in turn."));
	if (graph->left_out)
		vec_push(&lines, xasprintf("Not drawn: %s (%.1f%%) in %zu smaller cause%s.",
					   format_duration(graph->left_out_ns).text,
					   100 * (double)graph->left_out_ns /
						   (double)MAX(graph->total_ns, 1),
					   graph->left_out, graph->left_out == 1 ? "" : "s"));
	return lines;
}

static line_list losses_of(const struct report *report)
{
	line_list lines = {};

	vec_each(loss, &report->losses)
		vec_push(&lines, loss_sentence(loss));
	return lines;
}

/* Returns where the next line goes. */
static double write_svg_lines(FILE *out, const char *class, char *const *lines, size_t count,
			      double y, double width)
{
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%.0f\">", class, MARGIN, y);
		markup_element(out, "title", "", lines[i]);
		markup_write(out, lines[i], (size_t)((width - 2 * MARGIN) / GLYPH_WIDTH));
		fputs("</text>\n", out);
		y += LINE_HEIGHT;
	}
	return y;
}

void svg_write_causes(const struct output *output, const struct report *report)
{
	cleanup_with(wait_graph_free) struct wait_graph graph = wait_graph_of(report->causes);
	cleanup_with(graph_layout_free) struct graph_layout layout = graph_layout_of(&graph);
	cleanup_with(lines_free) line_list opening = opening_of(report, &graph);
	cleanup_with(lines_free) line_list caption = caption_of(&graph);
	cleanup_with(lines_free) line_list losses = losses_of(report);
	const double width = MAX(LEAST_WIDTH, graph_picture_width(&graph) + 2 * MARGIN);
	const double top = 54 + (double)opening.len * LINE_HEIGHT;
	double y = top + graph_picture_height(&layout) + MARGIN + 12;
	const double height =
		y + (double)(caption.len + losses.len + report->remarks.len) * LINE_HEIGHT;
	FILE *out = output->file.stream;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
		"viewBox=\"0 0 %.0f %.0f\">\n"
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
		"<text class=\"title\" x=\"%d\" y=\"32\">" TITLE "</text>\n",
		width, height, width, height, MARGIN);
	write_svg_lines(out, "note", opening.at, opening.len, 54, width);
	fprintf(out, "<g transform=\"translate(%d %.0f)\">\n", MARGIN, top);
	graph_picture_write(out, &graph, &layout);
	fputs("</g>\n", out);
	y = write_svg_lines(out, "note", caption.at, caption.len, y, width);
	y = write_svg_lines(out, "loss", losses.at, losses.len, y, width);
	write_svg_lines(out, "note", report->remarks.at, report->remarks.len, y, width);
	fputs("</svg>\n", out);
}

static void write_paragraphs(FILE *out, const char *attributes, char *const *lines, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		markup_element(out, "p", attributes, lines[i]);
		fputc('\n', out);
	}
}

/* From the root down, as in the text. */
static void write_frames(FILE *out, const struct stack *stack, const char *attributes)
{
	for (size_t left = stack ? stack->depth : 0; left; left--) {
		autofree char *text = frame_text(stack->frames[left - 1]);

		markup_element(out, "li", attributes, text);
	}
}

static void write_thread(FILE *out, const struct standpoint *point, const struct example *example,
			 bool with_kernel)
{
	autofree char *heading = xasprintf("%s, pid %" PRIu32 ": %s", point->comm, example->pid,
					   standpoint_words(point));

	fputs("<div>", out);
	markup_element(out, "h3", "", heading);
	if (example->title)
		markup_element(out, "p", "", example->title);
	fputs("<ul>", out);
	write_frames(out, example->user, "");
	write_frames(out, with_kernel ? example->kernel : NULL, "class=\"kernel\"");
	fputs("</ul></div>\n", out);
}

static void write_story(FILE *out, const struct story *story, bool open)
{
	const struct cause *cause = story->causes.at[0];
	autofree char *sentence = story_sentence(story);

	fprintf(out, "<li><details%s>", open ? " open" : "");
	markup_element(out, "summary", "", sentence);
	fputs("<div class=\"stacks\">\n", out);
	write_thread(out, &cause->key.sleeper, &cause->sleeper, true);
	for (size_t i = 0; i < cause->key.hop_count; i++)
		write_thread(out, &cause->key.hops[i], &cause->hops[i],
			     i + 1 == cause->key.hop_count);
	fputs("</div></details></li>\n", out);
}

static void write_deadlock(FILE *out, const struct deadlock *deadlock)
{
	autofree char *heading = deadlock_heading(deadlock);

	fputs("<section class=\"deadlock\">", out);
	markup_element(out, "h2", "", heading);
	fputs("<ol>\n", out);
	for (size_t i = 0; i < deadlock->members.len; i++) {
		const struct deadlocked *member = &deadlock->members.at[i];
		autofree char *sentence = deadlock_sentence(deadlock, i);

		fputs("<li><details open>", out);
		markup_element(out, "summary", "", sentence);
		fputs("<div class=\"stacks\">\n", out);
		write_thread(out, &member->point, &member->example, true);
		fputs("</div></details></li>\n", out);
	}
	fputs("</ol></section>\n", out);
}

static void write_ranking(FILE *out, const struct causes *causes, bool idle)
{
	cleanup_with(stories_free) story_list stories =
		stories_of(idle ? &causes->idle : &causes->ranked);
	const size_t shown = MIN(stories.len, causes->top ?: DEFAULT_TOP);
	uint64_t left_ns = idle ? causes->idle_ns : causes->ranked_ns;

	if (!shown)
		return;
	fprintf(out, "<section id=\"%s\"><h2>%s</h2>\n<ol>\n", idle ? "idle" : "causes",
		idle ? "Probably only waiting for work" : "Causes");
	for (size_t i = 0; i < shown; i++) {
		write_story(out, &stories.at[i], !idle && !i);
		left_ns -= stories.at[i].ns;
	}
	fputs("</ol>\n", out);
	if (shown < stories.len)
		fprintf(out, "<p>%s in %zu smaller; <code>--top %zu</code> shows them all.</p>\n",
			format_duration(left_ns).text, stories.len - shown, stories.len);
	fputs("</section>\n", out);
}

static void write_graph(FILE *out, const struct wait_graph *graph)
{
	cleanup_with(graph_layout_free) struct graph_layout layout = graph_layout_of(graph);
	cleanup_with(lines_free) line_list caption = caption_of(graph);
	const double width = graph_picture_width(graph);

	fprintf(out,
		"<section id=\"picture\"><div class=\"scroll\">\n"
		"<svg role=\"img\" aria-label=\"" TITLE "\" viewBox=\"0 0 %.0f %.0f\" "
		"style=\"min-width: %.0fpx; max-width: %.0fpx\">\n",
		width, graph_picture_height(&layout), width * LEAST_SCALE, width);
	graph_picture_write(out, graph, &layout);
	fputs("</svg></div>\n", out);
	write_paragraphs(out, "", caption.at, caption.len);
	fputs("</section>\n", out);
}

void html_write_causes(const struct output *output, const struct report *report)
{
	cleanup_with(wait_graph_free) struct wait_graph graph = wait_graph_of(report->causes);
	cleanup_with(lines_free) line_list opening = opening_of(report, &graph);
	FILE *out = output->file.stream;

	page_begin(out, report, TITLE, "", opening.at, opening.len);
	vec_each(deadlock, &report->causes->deadlocks)
		write_deadlock(out, deadlock);
	if (graph.nodes.len)
		write_graph(out, &graph);
	write_ranking(out, report->causes, false);
	write_ranking(out, report->causes, true);
	page_end(out, report);
}
