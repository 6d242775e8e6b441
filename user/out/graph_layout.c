/*
 * Sweeps over the columns, to the right and back. Each box moves to the mean height of what it is
 * joined to, which untangles the edges, and then as little as it must to clear the others.
 */
#include "out/graph_layout.h"

#include <math.h>

#include "base/util.h"

#define SWEEPS 12
#define NODE_HEIGHT 58
#define LINE_HEIGHT 15
#define LANE_HEIGHT 2
#define GAP 14
/* Between the ends of two edges at one node. Those on its right side carry the labels. */
#define RIGHT_PITCH 19
#define LEFT_PITCH 11

enum {
	LEFT,
	RIGHT,
};

/* A box or a span, and the height that it is drawn towards. */
struct wish {
	size_t index;
	double y;
};

static int highest_first(const void *left, const void *right)
{
	const struct wish *a = left, *b = right;

	return compare(a->y, b->y) ?: compare(a->index, b->index);
}

static double middle_of(const struct layout_box *box)
{
	return box->top + box->height / 2;
}

static void add_spans(struct graph_layout *layout, const struct graph_edge *edge, size_t index)
{
	size_t left = edge->backward ? edge->to : edge->from;
	const size_t end = edge->backward ? edge->from : edge->to;

	for (size_t right; left != end; left = right) {
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an edge's nodes have boxes
		const size_t column = layout->boxes.at[left].column + 1;

		right = column == layout->boxes.at[end].column ? end : layout->boxes.len;
		if (right != end)
			vec_push(&layout->boxes, (struct layout_box){ column, 0, LANE_HEIGHT });
		vec_push(&layout->spans, (struct layout_span){ index, { left, right }, {} });
	}
}

static double height_of(const struct wait_graph *graph, size_t node)
{
	size_t leaving = 0, arriving = 0;

	vec_each(edge, &graph->edges) {
		leaving += node == (edge->backward ? edge->to : edge->from);
		arriving += node == (edge->backward ? edge->from : edge->to);
	}
	return (double)MAX(NODE_HEIGHT + (graph->nodes.at[node].among_ns ? LINE_HEIGHT : 0U),
			   MAX(leaving * RIGHT_PITCH, arriving * LEFT_PITCH) + 6);
}

/* By its neighbours on one side, or on the other if it has none there. Large edges pull harder. */
static double wanted_middle(const struct graph_layout *layout, const struct wait_graph *graph,
			    size_t box, int side)
{
	double sum = 0, weights = 0;

	for (int tries = 0; tries < 2 && weights == 0; tries++, side = !side) {
		vec_each(span, &layout->spans) {
			double weight = sqrt((double)graph->edges.at[span->edge].ns + 1);

			if (span->boxes[!side] != box)
				continue;
			sum += weight * middle_of(&layout->boxes.at[span->boxes[side]]);
			weights += weight;
		}
	}
	return weights > 0 ? sum / weights : 0;
}

/* Boxes that would overlap join in a block, which stands where they want to on average. */
static void stack_up(struct graph_layout *layout, const struct wish *wishes, size_t count)
{
	struct block {
		size_t count;
		double top, height;
	} blocks[GRAPH_MAX_NODES + GRAPH_MAX_EDGES], *end = blocks;

	for (size_t i = 0; i < count; i++) {
		const double height = layout->boxes.at[wishes[i].index].height;
		struct block next = { 1, wishes[i].y - height / 2, height + GAP };

		for (; end > blocks && end[-1].top + end[-1].height > next.top; end--) {
			const struct block *above = end - 1;

			next.top = (above->top * (double)above->count +
				    (next.top - above->height) * (double)next.count) /
				   (double)(above->count + next.count);
			next.count += above->count;
			next.height += above->height;
		}
		*end++ = next;
	}
	for (struct block *block = blocks; block < end; block++) {
		for (size_t i = 0; i < block->count; i++, wishes++) {
			layout->boxes.at[wishes->index].top = block->top;
			block->top += layout->boxes.at[wishes->index].height + GAP;
		}
	}
}

static void arrange_column(struct graph_layout *layout, const struct wait_graph *graph,
			   size_t column, int side)
{
	struct wish wishes[GRAPH_MAX_NODES + GRAPH_MAX_EDGES];
	size_t count = 0;

	for (size_t i = 0; i < layout->boxes.len; i++)
		if (layout->boxes.at[i].column == column)
			wishes[count++] = (struct wish){ i, wanted_middle(layout, graph, i, side) };
	qsort(wishes, count, sizeof(*wishes), highest_first);
	stack_up(layout, wishes, count);
}

/* Spreads those `end`s of spans that are at one box, in the order of their other ends. */
static void spread_ends(struct graph_layout *layout, size_t box, int end)
{
	const double pitch = end == LEFT ? RIGHT_PITCH : LEFT_PITCH;
	struct wish wishes[GRAPH_MAX_EDGES];
	size_t count = 0;

	for (size_t i = 0; i < layout->spans.len; i++) {
		const size_t *boxes = layout->spans.at[i].boxes;

		if (boxes[end] == box)
			wishes[count++] =
				(struct wish){ i, middle_of(&layout->boxes.at[boxes[!end]]) };
	}
	qsort(wishes, count, sizeof(*wishes), highest_first);
	for (size_t i = 0; i < count; i++)
		layout->spans.at[wishes[i].index].y[end] =
			middle_of(&layout->boxes.at[box]) +
			pitch * ((double)i - (double)(count - 1) / 2);
}

struct graph_layout graph_layout_of(const struct wait_graph *graph)
{
	struct graph_layout layout = {};
	double top = INFINITY;

	for (size_t i = 0; i < graph->nodes.len; i++)
		vec_push(&layout.boxes,
			 (struct layout_box){ graph->nodes.at[i].column, (double)i * NODE_HEIGHT,
					      height_of(graph, i) });
	for (size_t i = 0; i < graph->edges.len; i++)
		add_spans(&layout, &graph->edges.at[i], i);
	for (int sweep = 0; sweep < SWEEPS; sweep++)
		for (size_t i = 0; i < graph->columns; i++)
			arrange_column(&layout, graph, sweep % 2 ? graph->columns - 1 - i : i,
				       sweep % 2 ? RIGHT : LEFT);
	vec_each(box, &layout.boxes)
		top = MIN(top, box->top);
	vec_each(box, &layout.boxes) {
		box->top = round(box->top - top);
		layout.height = MAX(layout.height, box->top + box->height);
	}
	for (size_t i = 0; i < layout.boxes.len; i++) {
		spread_ends(&layout, i, LEFT);
		spread_ends(&layout, i, RIGHT);
	}
	return layout;
}

void graph_layout_free(struct graph_layout *layout)
{
	vec_free(&layout->boxes);
	vec_free(&layout->spans);
}
