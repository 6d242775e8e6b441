/*
 * Finds deadlocks among threads that wait for each other.
 *
 * A wait may have several releasers, as a pipe has writers, and any one of them can end it. So a
 * thread is stuck only if all its releasers are, and a cycle alone proves nothing.
 */
#pragma once

#include <stddef.h>

#include "base/vec.h"

typedef VEC(size_t) node_list;
/* The releasers of each node. One that has none is taken to go on by itself. */
typedef VEC(node_list) wait_for_graph;

/* A set of nodes that lead to each other and nowhere else, so that none of them can ever go on. */
struct knot {
	node_list members; /* in ascending order */
	node_list cycle; /* a shortest one through the first member; each waits for the next */
};

typedef VEC(struct knot) knot_list;

/* Those that are only stuck behind a knot are in none. It takes linear time. */
knot_list knots_of(const wait_for_graph *graph);
void knots_free(knot_list *knots);
void wait_for_graph_free(wait_for_graph *graph);
