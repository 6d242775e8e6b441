#include "out/graph_picture.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/markup.h"
#include "out/object_words.h"
#include "out/style.h"

EMBED(graph_css, "graph.css");

#define HEADS_HEIGHT 24
#define NODE_WIDTH 184
#define COLUMN_GAP 124
#define PADDING 10
#define NAME_COLUMNS 15 /* as many as a thread's name has */
#define DETAIL_COLUMNS 25
#define ARROW 8
#define LABEL_WIDTH 50
/* An edge runs level for this far, under its label, before it bends. */
#define STUB (ARROW + 2 + LABEL_WIDTH)

static double left_of(size_t column)
{
	return 1 + (double)column * (NODE_WIDTH + COLUMN_GAP);
}

double graph_picture_width(const struct wait_graph *graph)
{
	return graph->columns ? left_of(graph->columns - 1) + NODE_WIDTH + 1 : 0;
}

double graph_picture_height(const struct graph_layout *layout)
{
	return layout->boxes.len ? HEADS_HEIGHT + layout->height + 2 : 0;
}

static double percent_of(const struct wait_graph *graph, uint64_t ns)
{
	return 100 * (double)ns / (double)MAX(graph->total_ns, 1);
}

static bool is_unexplained(const struct graph_node *node)
{
	return node->key.role == NODE_ROOT && node->key.kind == WAKER_NONE;
}

/* What its threads did, or what kind of root it is. The caller frees this and the next two. */
static char *activity_of(const struct graph_node *node)
{
	static const char *const roots[] = {
		[WAKER_NONE] = "not explained",
		[WAKER_TIMER] = "a sleep or a timeout",
		[WAKER_IRQ] = "interrupt",
		[WAKER_SOFTIRQ] = "softirq",
		[WAKER_PREEMPTED] = "ready, but not run",
	};
	autofree char *words = node->key.role == NODE_WAITER ?
				       awaited_words(node->key.kind, node->key.object) :
				       NULL;

	switch (node->key.role) {
	case NODE_WAITER:
		if (node->key.object)
			return xasprintf("for %s", words);
		return xasprintf("waits for %s", words);
	case NODE_WAKER:
		return xstrdup("at the wakeup");
	case NODE_COMPUTING:
		return xstrdup("computing");
	default:
		return xstrdup(node->key.kind < ARRAY_SIZE(roots) ? roots[node->key.kind] ?: "" :
								    "");
	}
}

static char *place_of(const struct graph_node *node)
{
	if (node->busiest && node->busiest_ns < node->ns)
		return xasprintf("%.0f%% in %s",
				 floor(100 * (double)node->busiest_ns / (double)node->ns),
				 node->busiest);
	if (node->busiest || node->key.place)
		return xasprintf("in %s", node->busiest ?: node->key.place);
	return xstrdup("");
}

static char *full_name_of(const struct graph_node *node)
{
	return xasprintf("%s%s%s", node->key.name, node->key.place ? " in " : "",
			 node->key.place ?: "");
}

static void write_label(FILE *out, const char *class, double x, double y, const char *text,
			size_t columns)
{
	if (!*text)
		return;
	fprintf(out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", class, x, y);
	markup_write(out, text, columns);
	fputs("</text>", out);
}

static void write_node(FILE *out, const struct wait_graph *graph, const struct graph_node *node,
		       const struct layout_box *box)
{
	autofree char *activity = activity_of(node);
	autofree char *place = place_of(node);
	autofree char *share = xasprintf("%.0f%%", percent_of(graph, node->ns));
	autofree char *among =
		xasprintf("%s behind each other", format_duration(node->among_ns).text);
	autofree char *title = xasprintf("%s%s%s, %s: %s, %s", node->key.name, *place ? " " : "",
					 place, activity, format_duration(node->ns).text, share);
	const double left = left_of(box->column), x = left + PADDING, top = HEADS_HEIGHT + box->top;
	const double right = left + NODE_WIDTH - PADDING;
	const double y = top + box->height / 2 - (*place ? 11 : 4) - (node->among_ns ? 7 : 0);

	fprintf(out, "<g class=\"node%s%s\">", node_is_root(node) ? " root" : "",
		is_unexplained(node) ? " unexplained" : "");
	markup_element(out, "title", "", title);
	fprintf(out, "<rect x=\"%.0f\" y=\"%.0f\" width=\"%d\" height=\"%.0f\" rx=\"%d\"/>", left,
		top, NODE_WIDTH, box->height, node_is_root(node) ? 12 : 4);
	write_label(out, "who", x, y, node->key.name, NAME_COLUMNS + 1);
	write_label(out, "figure", right, y, format_duration(node->ns).text, SIZE_MAX);
	write_label(out, "what", x, y + 16, activity, SIZE_MAX);
	write_label(out, "figure share", right, y + 16, node_is_root(node) ? share : "", SIZE_MAX);
	write_label(out, "where", x, y + 31, place, DETAIL_COLUMNS);
	write_label(out, "what", x, y + (*place ? 46 : 31), node->among_ns ? among : "", SIZE_MAX);
	fputs("</g>\n", out);
}

/* Takes the spans of one edge. */
static void write_edge(FILE *out, const struct wait_graph *graph, const struct graph_layout *layout,
		       const struct layout_span *first, const struct layout_span *last)
{
	const struct graph_edge *edge = &graph->edges.at[first->edge];
	autofree char *from = full_name_of(&graph->nodes.at[edge->from]);
	autofree char *to = full_name_of(&graph->nodes.at[edge->to]);
	autofree char *title =
		xasprintf("%s waits for %s: %s, %.0f%%", from, to, format_duration(edge->ns).text,
			  percent_of(graph, edge->ns));
	const double start = left_of(layout->boxes.at[first->boxes[0]].column) + NODE_WIDTH;
	const double end = left_of(layout->boxes.at[last->boxes[1]].column);
	const double start_y = HEADS_HEIGHT + first->y[0], end_y = HEADS_HEIGHT + last->y[1];

	fprintf(out, "<g class=\"edge%s\">", edge->backward ? " backward" : "");
	markup_element(out, "title", "", title);
	fprintf(out, "<path stroke-width=\"%.1f\" d=\"M%.0f %.1f",
		1 + 0.6 * sqrt(percent_of(graph, edge->ns)), start + (edge->backward ? ARROW : 0),
		start_y);
	for (const struct layout_span *span = first; span <= last; span++) {
		const double right = left_of(layout->boxes.at[span->boxes[1]].column) - ARROW;
		const double left = right + ARROW - COLUMN_GAP + STUB, middle = (left + right) / 2;
		const double y = HEADS_HEIGHT + span->y[1];

		fprintf(out, "H%.0fC%.0f %.1f %.0f %.1f %.0f %.1f", left, middle,
			HEADS_HEIGHT + span->y[0], middle, y, right, y);
	}
	if (edge->backward)
		fprintf(out, "H%.0f\"/><path class=\"arrow\" d=\"M%.0f %.1fl%d -5v10z\"/>", end,
			start, start_y, ARROW + 1);
	else
		fprintf(out, "\"/><path class=\"arrow\" d=\"M%.0f %.1fl%d -5v10z\"/>", end, end_y,
			-ARROW - 1);
	fprintf(out, "<rect x=\"%.0f\" y=\"%.1f\" width=\"%d\" height=\"16\" rx=\"8\"/>",
		start + STUB - LABEL_WIDTH, start_y - 8, LABEL_WIDTH);
	write_label(out, "time", start + STUB - LABEL_WIDTH / 2.0, start_y + 3.5,
		    format_duration(edge->ns).text, SIZE_MAX);
	fputs("</g>\n", out);
}

void graph_picture_write(FILE *out, const struct wait_graph *graph,
			 const struct graph_layout *layout)
{
	const struct layout_span *spans = layout->spans.at;

	fprintf(out, "<style>\n%s</style>\n", graph_css);
	if (!graph->columns)
		return;
	write_label(out, "head", left_of(0), 11, "WHO WAITS", SIZE_MAX);
	write_label(out, "head", left_of(graph->columns - 1), 11, "ROOT CAUSES", SIZE_MAX);
	for (size_t first = 0, end = 0; first < layout->spans.len; first = end) {
		while (end < layout->spans.len && spans[end].edge == spans[first].edge)
			end++;
		write_edge(out, graph, layout, &spans[first], &spans[end - 1]);
	}
	for (size_t i = 0; i < graph->nodes.len; i++)
		write_node(out, graph, &graph->nodes.at[i], &layout->boxes.at[i]);
}
