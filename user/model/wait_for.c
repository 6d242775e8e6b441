#include "model/wait_for.h"

#include "base/cleanup.h"
#include "base/util.h"

/* Tarjan's search for strongly connected components, without recursion. */
struct visit {
	size_t order, low; /* counted from 1; `order` is 0 until the node is visited */
	size_t next_edge;
	size_t component; /* the order of its first node; 0 while that is open */
	size_t came_from; /* for the cycle: that node's index plus 1 */
};

struct knot_search {
	const wait_for_graph *graph;
	struct visit *visits;
	size_t visited;
	node_list path, open;
	knot_list knots;
};

static int ascending(const void *a, const void *b)
{
	return compare(*(const size_t *)a, *(const size_t *)b);
}

/* Breadth first, until it is back at `first`. In a knot that is sure to happen. */
static node_list shortest_cycle(struct knot_search *search, size_t first)
{
	struct visit *visits = search->visits;
	node_list queue = {}, cycle = {};

	vec_push(&queue, first);
	for (size_t i = 0; i < queue.len && !visits[first].came_from; i++) {
		vec_each(next, &search->graph->at[queue.at[i]]) {
			if (visits[*next].came_from)
				continue;
			visits[*next].came_from = queue.at[i] + 1;
			vec_push(&queue, *next);
		}
	}
	queue.len = 0;
	for (size_t node = visits[first].came_from - 1; node != first;
	     node = visits[node].came_from - 1)
		vec_push(&queue, node);
	vec_push(&cycle, first);
	while (queue.len)
		vec_push(&cycle, queue.at[--queue.len]);
	vec_free(&queue);
	return cycle;
}

static bool is_knot(const struct knot_search *search, const node_list *members)
{
	vec_each(node, members) {
		const node_list *releasers = &search->graph->at[*node];

		if (!releasers->len)
			return false;
		vec_each(next, releasers)
			if (search->visits[*next].component != search->visits[*node].component)
				return false;
	}
	return true;
}

static void close_component(struct knot_search *search, size_t first)
{
	struct knot knot = {};
	size_t node;

	do {
		node = search->open.at[--search->open.len];
		search->visits[node].component = search->visits[first].order;
		vec_push(&knot.members, node);
	} while (node != first);
	if (!is_knot(search, &knot.members)) {
		vec_free(&knot.members);
		return;
	}
	vec_sort(&knot.members, ascending);
	knot.cycle = shortest_cycle(search, knot.members.at[0]);
	vec_push(&search->knots, knot);
}

static void enter(struct knot_search *search, size_t node)
{
	search->visits[node].order = search->visits[node].low = ++search->visited;
	vec_push(&search->path, node);
	vec_push(&search->open, node);
}

static void step(struct knot_search *search)
{
	size_t node = search->path.at[search->path.len - 1], next;
	const node_list *releasers = &search->graph->at[node];
	struct visit *visit = &search->visits[node];

	if (visit->next_edge == releasers->len) {
		search->path.len--;
		if (visit->low == visit->order)
			close_component(search, node);
		return;
	}
	next = releasers->at[visit->next_edge];
	if (!search->visits[next].order)
		return enter(search, next);
	if (!search->visits[next].component)
		visit->low = MIN(visit->low, search->visits[next].low);
	visit->next_edge++;
}

knot_list knots_of(const wait_for_graph *graph)
{
	autofree struct visit *visits = xcalloc(graph->len + 1, sizeof(*visits));
	struct knot_search search = { .graph = graph, .visits = visits };

	for (size_t node = 0; node < graph->len; node++) {
		if (!visits[node].order)
			enter(&search, node);
		while (search.path.len)
			step(&search);
	}
	vec_free(&search.path);
	vec_free(&search.open);
	return search.knots;
}

void knots_free(knot_list *knots)
{
	vec_each(knot, knots) {
		vec_free(&knot->members);
		vec_free(&knot->cycle);
	}
	vec_free(knots);
}

void wait_for_graph_free(wait_for_graph *graph)
{
	vec_each(releasers, graph)
		vec_free(releasers);
	vec_free(graph);
}
