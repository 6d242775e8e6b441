/*
 * Who waits for whom: the ranked causes as one graph. Each cause is a chain from its sleeper to its
 * root, and adds its time once to each node and edge on the way.
 */
#pragma once

#include "model/causes.h"

/* More than these cannot be taken in at a glance. */
#define GRAPH_MAX_NODES 40
#define GRAPH_MAX_EDGES 60

enum node_role {
	NODE_WAITER, /* threads of one name that wait in one function, for one kind of thing */
	NODE_WAKER, /* threads of one name that are not known to have waited */
	NODE_COMPUTING, /* a root: threads of one name that computed, in whichever function */
	NODE_ROOT, /* any other root, such as a timer or an interrupt */
};

/* Compared bytewise. */
struct node_key {
	const char *name; /* of the threads, or of the root */
	const char *place; /* the function; NULL if it is unknown, and in a root */
	const struct object *object; /* that a waiter waits for; may be NULL */
	uint32_t role;
	uint32_t kind; /* a waiter's enum wait_kind, or a root's kind as in struct cause_key */
};

struct graph_node {
	struct node_key key;
	uint64_t ns;
	uint64_t among_ns; /* of that, what passed from one of its threads to another */
	const char *busiest; /* the function in which a root computed most; may be NULL */
	uint64_t busiest_ns;
	size_t column; /* from the left. The roots, and only they, stand in the last. */
};

struct graph_edge {
	size_t from, to; /* indexes of nodes: `from` waits for `to` */
	uint64_t ns;
	bool backward; /* it closes a cycle, and is the only kind of edge that leads to the left */
};

struct wait_graph {
	VEC(struct graph_node) nodes;
	VEC(struct graph_edge) edges; /* largest first */
	size_t columns;
	uint64_t total_ns; /* of all ranked causes: what the roots have, and what is left out */
	uint64_t left_out_ns;
	size_t left_out; /* causes that are too small, found no room, or are past `top` */
	struct pool pool;
};

/* Takes the causes after causes_rank(), and copies all that it keeps of them. */
struct wait_graph wait_graph_of(const struct causes *causes);
void wait_graph_free(struct wait_graph *graph);

static inline bool node_is_root(const struct graph_node *node)
{
	return node->key.role >= NODE_COMPUTING;
}
