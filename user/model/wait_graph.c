#include "model/wait_graph.h"

#include "base/cleanup.h"
#include "base/numbering.h"
#include "base/util.h"

/* A chain with less than this part of the time adds no node or edge. */
#define NEGLIGIBLE 200
#define NOWHERE SIZE_MAX

_Static_assert(GRAPH_MAX_NODES <= 64 && GRAPH_MAX_EDGES <= 64, "sets of them are 64 bits wide");

/* All the causes that pass through the same nodes. */
struct chain {
	const struct node_key *keys; /* from the sleeper to the root */
	size_t length;
	uint64_t ns;
	VEC(const struct cause *) causes;
};

typedef VEC(struct chain) chain_list;

/* The edges show who is at the other end of a pipe, and which child is waited for. */
static bool tells_nodes_apart(const struct object *object)
{
	return object_is_named(object) && !is_anonymous_pipe(object) &&
	       object->kind != OBJECT_PROCESS;
}

static struct node_key key_of_thread(struct pool *pool, const struct standpoint *point)
{
	return (struct node_key){
		.name = intern(pool, point->comm),
		.place = point->place ? intern(pool, point->place) : NULL,
		.object = tells_nodes_apart(point->object) ? object_intern(pool, point->object) :
							     NULL,
		.role = point->doing == DOING_WAITING ? NODE_WAITER : NODE_WAKER,
		.kind = point->kind,
	};
}

/* A thread that computed is the root itself. Any other root follows the last thread. */
static struct chain chain_of(struct pool *pool, const struct cause_key *cause)
{
	autofree struct node_key *keys = xcalloc(cause->hop_count + 2, sizeof(*keys));
	size_t length = 0;

	keys[length++] = key_of_thread(pool, &cause->sleeper);
	for (size_t i = 0; i + (cause->kind == CAUSE_CPU) < cause->hop_count; i++)
		keys[length++] = key_of_thread(pool, &cause->hops[i]);
	if (cause->kind == CAUSE_CPU)
		keys[length++] = (struct node_key){ intern(pool, last_standpoint(cause)->comm),
						    NULL, NULL, NODE_COMPUTING, CAUSE_CPU };
	else
		keys[length++] = (struct node_key){ intern(pool, cause->name), NULL, NULL,
						    NODE_ROOT, cause->kind };
	return (struct chain){ .keys = intern_bytes(pool, keys, length * sizeof(*keys)),
			       .length = length };
}

static int largest_chain_first(const void *a, const void *b)
{
	return compare(((const struct chain *)b)->ns, ((const struct chain *)a)->ns);
}

static chain_list gather_chains(struct pool *pool, const cause_list *causes, size_t count)
{
	struct numbering known = {};
	chain_list chains = {};

	for (size_t i = 0; i < count && causes->at[i]->times.ns; i++) {
		struct chain chain = chain_of(pool, &causes->at[i]->key);
		bool fresh;
		size_t number = number_of(&known, &chain.keys, sizeof(chain.keys), &fresh);

		if (number > chains.len)
			vec_push(&chains, chain);
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): numbers start at 1
		chains.at[number - 1].ns += causes->at[i]->times.ns;
		vec_push(&chains.at[number - 1].causes, causes->at[i]);
	}
	numbering_free(&known);
	vec_sort(&chains, largest_chain_first);
	return chains;
}

/* Adds the node if it is new. */
static size_t node_for(struct wait_graph *graph, const struct node_key *key)
{
	for (size_t i = 0; i < graph->nodes.len; i++)
		if (memcmp(&graph->nodes.at[i].key, key, sizeof(*key)) == 0)
			return i;
	vec_push(&graph->nodes, (struct graph_node){ .key = *key });
	return graph->nodes.len - 1;
}

static size_t edge_for(struct wait_graph *graph, size_t from, size_t to)
{
	for (size_t i = 0; i < graph->edges.len; i++)
		if (graph->edges.at[i].from == from && graph->edges.at[i].to == to)
			return i;
	vec_push(&graph->edges, (struct graph_edge){ .from = from, .to = to });
	return graph->edges.len - 1;
}

static uint64_t bit(size_t index)
{
	return index < 64 ? UINT64_C(1) << index : 0;
}

/* Adds the chain whole, or not at all. Returns its root, or NOWHERE. */
static size_t add_chain(struct wait_graph *graph, const struct chain *chain)
{
	const size_t old_nodes = graph->nodes.len, old_edges = graph->edges.len;
	const bool may_add = !old_nodes || chain->ns >= graph->total_ns / NEGLIGIBLE;
	size_t at = node_for(graph, chain->keys);
	uint64_t nodes = bit(at), edges = 0, repeated = 0;

	for (size_t i = 1, next; i < chain->length; i++, at = next) {
		next = node_for(graph, &chain->keys[i]);
		nodes |= bit(next);
		if (next == at)
			repeated |= bit(at);
		else
			edges |= bit(edge_for(graph, at, next));
	}
	if (graph->nodes.len > GRAPH_MAX_NODES ||
	    graph->edges.len > (may_add ? GRAPH_MAX_EDGES : old_edges)) {
		graph->nodes.len = old_nodes;
		graph->edges.len = old_edges;
		return NOWHERE;
	}
	for (size_t i = 0; i < graph->nodes.len; i++) {
		graph->nodes.at[i].ns += nodes & bit(i) ? chain->ns : 0;
		graph->nodes.at[i].among_ns += repeated & bit(i) ? chain->ns : 0;
	}
	for (size_t i = 0; i < graph->edges.len; i++)
		graph->edges.at[i].ns += edges & bit(i) ? chain->ns : 0;
	return at;
}

/* How long each root computed in each function. */
struct computing {
	struct numbering places;
	VEC(uint64_t) ns;
};

static void note_computing(struct wait_graph *graph, struct computing *computing, size_t root,
			   const struct cause *cause)
{
	struct graph_node *node = &graph->nodes.at[root];
	struct node_key place = key_of_thread(&graph->pool, last_standpoint(&cause->key));
	bool fresh;
	size_t number = number_of(&computing->places, &place, sizeof(place), &fresh);

	if (number > computing->ns.len)
		vec_push(&computing->ns, 0);
	computing->ns.at[number - 1] += cause->times.ns;
	if (place.place && computing->ns.at[number - 1] > node->busiest_ns) {
		node->busiest = place.place;
		node->busiest_ns = computing->ns.at[number - 1];
	}
}

static int largest_edge_first(const void *left, const void *right)
{
	const struct graph_edge *a = left, *b = right;

	return compare(b->ns, a->ns) ?: compare(a->from, b->from) ?: compare(a->to, b->to);
}

/* The largest edges come first, so it is a cycle's smallest that turns backward. */
static void break_cycles(struct wait_graph *graph)
{
	uint64_t rightward[GRAPH_MAX_NODES] = {}; /* what must stand to the right of each node */

	vec_each(edge, &graph->edges) {
		edge->backward = rightward[edge->to] & bit(edge->from);
		for (size_t i = 0; i < graph->nodes.len && !edge->backward; i++)
			if (i == edge->from || rightward[i] & bit(edge->from))
				rightward[i] |= bit(edge->to) | rightward[edge->to];
	}
}

/* Each node stands as near to the roots as its edges allow, which keeps most edges short. */
static void assign_columns(struct wait_graph *graph)
{
	size_t steps[GRAPH_MAX_NODES] = {}; /* to the last column */

	for (size_t i = 0; i < graph->nodes.len; i++)
		steps[i] = !node_is_root(&graph->nodes.at[i]);
	for (size_t round = 0; round < graph->nodes.len; round++)
		vec_each(edge, &graph->edges)
			if (!edge->backward)
				steps[edge->from] = MAX(steps[edge->from], steps[edge->to] + 1);
	for (size_t i = 0; i < graph->nodes.len; i++)
		graph->columns = MAX(graph->columns, steps[i] + 1);
	for (size_t i = 0; i < graph->nodes.len; i++)
		graph->nodes.at[i].column = graph->columns - 1 - steps[i];
}

struct wait_graph wait_graph_of(const struct causes *causes)
{
	struct wait_graph graph = { .left_out = causes->ranked.len };
	chain_list chains = gather_chains(&graph.pool, &causes->ranked,
					  MIN(causes->ranked.len, causes->top ?: SIZE_MAX));
	struct computing computing = {};

	vec_each(cause, &causes->ranked)
		graph.total_ns += (*cause)->times.ns;
	graph.left_out_ns = graph.total_ns;
	vec_each(chain, &chains) {
		size_t root = add_chain(&graph, chain);

		for (size_t i = 0; root != NOWHERE && i < chain->causes.len; i++) {
			const struct cause *cause = chain->causes.at[i];

			graph.left_out--;
			graph.left_out_ns -= cause->times.ns;
			if (cause->key.kind == CAUSE_CPU)
				note_computing(&graph, &computing, root, cause);
		}
		vec_free(&chain->causes);
	}
	vec_sort(&graph.edges, largest_edge_first);
	break_cycles(&graph);
	assign_columns(&graph);
	numbering_free(&computing.places);
	vec_free(&computing.ns);
	vec_free(&chains);
	return graph;
}

void wait_graph_free(struct wait_graph *graph)
{
	vec_free(&graph->nodes);
	vec_free(&graph->edges);
	pool_free(&graph->pool);
}
