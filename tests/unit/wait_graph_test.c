/* The graph of who waits for whom, and its layout, on known causes and on seeded random ones. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/graph_layout.h"

#define MAX_CAUSES 200
#define MAX_THREADS 5 /* in a chain */

static struct cause all[MAX_CAUSES];
static struct standpoint threads[MAX_CAUSES][MAX_THREADS];
static struct causes causes;
static struct pool pool;

/* Each letter of `chain` names a thread. With `computing_in`, the last one computes there. */
static void add(const char *chain, const char *computing_in, uint64_t ns)
{
	struct standpoint *points = threads[causes.ranked.len];
	struct cause *cause = &all[causes.ranked.len];
	const size_t count = strlen(chain);

	for (size_t i = 0; i < count; i++)
		points[i] = (struct standpoint){ .comm = intern_bytes(&pool, chain + i, 1),
						 .kind = WAIT_PIPE,
						 .doing = !computing_in || i + 1 < count ?
								  DOING_WAITING :
								  DOING_RUNNING };
	points[count - 1].place = computing_in;
	*cause = (struct cause){ .times.ns = ns,
				 .key = { .sleeper = points[0],
					  .hops = points + 1,
					  .hop_count = count - 1,
					  .name = computing_in ?: "timer",
					  .kind = computing_in ? CAUSE_CPU : WAKER_TIMER } };
	vec_push(&causes.ranked, cause);
}

static const struct graph_node *node(const struct wait_graph *graph, const char *name)
{
	size_t i = 0;

	while (i + 1 < graph->nodes.len && !streq(graph->nodes.at[i].key.name, name))
		i++;
	assert_string_equal(graph->nodes.at[i].key.name, name);
	return &graph->nodes.at[i];
}

static struct graph_edge edge(const struct wait_graph *graph, const char *from, const char *to)
{
	vec_each(it, &graph->edges)
		if (&graph->nodes.at[it->from] == node(graph, from) &&
		    &graph->nodes.at[it->to] == node(graph, to))
			return *it;
	return (struct graph_edge){};
}

static int forget_causes(UNUSED void **state)
{
	vec_free(&causes.ranked);
	causes.top = 0;
	pool_free(&pool);
	return 0;
}

static void chains_add_up_on_their_edges(UNUSED void **state)
{
	struct wait_graph graph;

	add("aab", NULL, 500);
	add("ac", "parse", 300);
	add("b", NULL, 200);
	add("ac", "hash", 100);
	add("z", NULL, 1);
	graph = wait_graph_of(&causes);
	assert_int_equal(graph.nodes.len, 4);
	assert_int_equal(edge(&graph, "a", "b").ns, 500);
	assert_int_equal(edge(&graph, "b", "timer").ns, 700);
	assert_int_equal(edge(&graph, "a", "c").ns, 400);
	assert_int_equal(node(&graph, "a")->ns, 900);
	assert_int_equal(node(&graph, "a")->among_ns, 500);
	assert_true(node_is_root(node(&graph, "c")));
	assert_string_equal(node(&graph, "c")->busiest, "parse");
	assert_int_equal(node(&graph, "c")->busiest_ns, 300);
	assert_int_equal(graph.left_out, 1);
	assert_int_equal(graph.left_out_ns, 1);
	wait_graph_free(&graph);

	causes.top = 1;
	graph = wait_graph_of(&causes);
	assert_int_equal(graph.left_out_ns, 601);
	wait_graph_free(&graph);
}

static void the_smallest_edge_of_a_cycle_leads_back(UNUSED void **state)
{
	cleanup_with(wait_graph_free) struct wait_graph graph = {};

	add("abc", NULL, 900);
	add("cacab", NULL, 100);
	graph = wait_graph_of(&causes);
	assert_true(edge(&graph, "c", "a").backward);
	assert_int_equal(edge(&graph, "c", "a").ns, 100);
	assert_false(edge(&graph, "a", "b").backward || edge(&graph, "b", "c").backward);
	assert_int_equal(graph.columns, 4);
}

static void check_graph(const struct wait_graph *graph, uint64_t total_ns)
{
	uint64_t roots_ns = 0;

	assert_in_range(graph->nodes.len, 2, GRAPH_MAX_NODES);
	assert_in_range(graph->edges.len, 1, GRAPH_MAX_EDGES);
	vec_each(it, &graph->nodes) {
		roots_ns += node_is_root(it) ? it->ns : 0;
		assert_int_equal(node_is_root(it), it->column == graph->columns - 1);
		assert_in_range(it->ns, 1, total_ns);
	}
	assert_int_equal(roots_ns + graph->left_out_ns, total_ns);
	vec_each(it, &graph->edges) {
		const struct graph_node *from = &graph->nodes.at[it->from];
		const struct graph_node *to = &graph->nodes.at[it->to];

		assert_true(it->backward ? from->column > to->column : from->column < to->column);
		assert_in_range(it->ns, 1, MIN(from->ns, to->ns));
	}
}

/* No two boxes overlap, and each span joins neighbouring columns, within its boxes. */
static void check_layout(const struct graph_layout *layout)
{
	vec_each(a, &layout->boxes) {
		assert_true(a->top >= 0 && a->top + a->height <= layout->height);
		for (const struct layout_box *b = layout->boxes.at; b < a; b++)
			assert_true(a->column != b->column || a->top >= b->top + b->height ||
				    b->top >= a->top + a->height);
	}
	vec_each(span, &layout->spans) {
		for (size_t end = 0; end < 2; end++) {
			const struct layout_box *box = &layout->boxes.at[span->boxes[end]];

			assert_int_equal(box->column,
					 layout->boxes.at[span->boxes[0]].column + end);
			assert_true(span->y[end] > box->top &&
				    span->y[end] < box->top + box->height);
		}
	}
}

static void any_causes_fit_and_add_up(void **state)
{
	size_t trimmed = 0;

	srandom(1);
	for (int round = 0; round < 100; round++) {
		const long names = 1 + random() % 60;
		struct graph_layout layout;
		struct wait_graph graph;
		uint64_t total_ns = 0;

		for (long count = 1 + random() % MAX_CAUSES; count; count--) {
			char chain[MAX_THREADS + 1] = "";
			const uint64_t ns = 1 + random() % (1L << random() % 30);

			for (long length = 1 + random() % MAX_THREADS; length--;)
				chain[length] = (char)('A' + random() % names);
			add(chain, chain[1] && random() % 2 ? "f" : NULL, ns);
			total_ns += ns;
		}
		graph = wait_graph_of(&causes);
		layout = graph_layout_of(&graph);
		check_graph(&graph, total_ns);
		check_layout(&layout);
		trimmed += graph.nodes.len == GRAPH_MAX_NODES || graph.edges.len == GRAPH_MAX_EDGES;
		graph_layout_free(&layout);
		wait_graph_free(&graph);
		forget_causes(state);
	}
	assert_true(trimmed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(chains_add_up_on_their_edges, forget_causes),
		cmocka_unit_test_teardown(the_smallest_edge_of_a_cycle_leads_back, forget_causes),
		cmocka_unit_test(any_causes_fit_and_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
