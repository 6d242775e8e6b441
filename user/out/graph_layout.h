/* How high each node of a wait graph stands in its column, and which way each edge takes. */
#pragma once

#include "model/wait_graph.h"

/* A node, or the lane in which an edge crosses a column. All measures are in pixels. */
struct layout_box {
	size_t column;
	double top, height;
};

/* The part of an edge that joins two neighbouring columns. */
struct layout_span {
	size_t edge; /* an index into the graph's edges */
	size_t boxes[2]; /* the left end first */
	double y[2];
};

struct graph_layout {
	VEC(struct layout_box) boxes; /* the graph's nodes in their order, and then the lanes */
	VEC(struct layout_span) spans; /* edge by edge, and from left to right in each */
	double height;
};

struct graph_layout graph_layout_of(const struct wait_graph *graph);
void graph_layout_free(struct graph_layout *layout);
