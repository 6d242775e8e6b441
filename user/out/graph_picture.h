/* A wait graph as SVG elements without any script, for the page and for the picture of `why`. */
#pragma once

#include <stdio.h>

#include "out/graph_layout.h"

/* The size of the drawing, in pixels. Its corner is at the origin. */
double graph_picture_width(const struct wait_graph *graph);
double graph_picture_height(const struct graph_layout *layout);

/* It brings its own style sheet, with light and dark colours. */
void graph_picture_write(FILE *out, const struct wait_graph *graph,
			 const struct graph_layout *layout);
