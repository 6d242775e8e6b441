/* The finder of deadlocks, on seeded random graphs, against a slow and plain way to find them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/wait_for.h"

#define MOST_NODES 12
#define GRAPHS 20000
#define FAR 1000

/* The fewest steps from one node to another, and at least one. */
static int steps[MOST_NODES][MOST_NODES];

static wait_for_graph random_graph(unsigned int *seed)
{
	size_t count = rand_r(seed) % (MOST_NODES + 1);
	wait_for_graph graph = {};

	while (graph.len < count) {
		static const int degrees[] = { 0, 1, 1, 1, 1, 1, 2, 3 };
		node_list releasers = {};

		for (int left = degrees[rand_r(seed) % 8]; left; left--)
			vec_push(&releasers, rand_r(seed) % count);
		vec_push(&graph, releasers);
	}
	return graph;
}

static void count_steps(const wait_for_graph *graph)
{
	for (size_t from = 0; from < graph->len; from++) {
		for (size_t to = 0; to < graph->len; to++)
			steps[from][to] = FAR;
		vec_each(to, &graph->at[from])
			steps[from][*to] = 1;
	}
	for (size_t by = 0; by < graph->len; by++)
		for (size_t from = 0; from < graph->len; from++)
			for (size_t to = 0; to < graph->len; to++)
				if (steps[from][by] + steps[by][to] < steps[from][to])
					steps[from][to] = steps[from][by] + steps[by][to];
}

static bool all_lead_back(size_t node, size_t count)
{
	for (size_t to = 0; to < count; to++)
		if (steps[node][to] < FAR && steps[to][node] == FAR)
			return false;
	return steps[node][node] < FAR;
}

static void check_cycle(const struct knot *knot)
{
	const node_list *cycle = &knot->cycle;

	assert_int_equal(cycle->at[0], knot->members.at[0]);
	assert_int_equal(cycle->len, steps[cycle->at[0]][cycle->at[0]]);
	for (size_t i = 0; i < cycle->len; i++)
		assert_int_equal(steps[cycle->at[i]][cycle->at[(i + 1) % cycle->len]], 1);
}

static void knots_are_the_nodes_that_nothing_can_release(UNUSED void **state)
{
	size_t found = 0, harmless_cycles = 0;
	unsigned int seed = 1;

	for (int round = 0; round < GRAPHS; round++) {
		cleanup_with(wait_for_graph_free) wait_for_graph graph = random_graph(&seed);
		cleanup_with(knots_free) knot_list knots = knots_of(&graph);
		int listed[MOST_NODES] = {};

		count_steps(&graph);
		vec_each(knot, &knots) {
			check_cycle(knot);
			vec_each(member, &knot->members)
				listed[*member] +=
					steps[knot->members.at[0]][*member] < FAR ? 1 : FAR;
		}
		for (size_t node = 0; node < graph.len; node++) {
			assert_int_equal(listed[node], all_lead_back(node, graph.len));
			harmless_cycles += !listed[node] && steps[node][node] < FAR;
		}
		found += knots.len;
	}
	assert_true(found > GRAPHS / 10 && harmless_cycles > GRAPHS / 10);
}

static void a_long_ring_is_one_knot(UNUSED void **state)
{
	const size_t count = 200000;
	cleanup_with(wait_for_graph_free) wait_for_graph graph = {};
	cleanup_with(knots_free) knot_list knots = {};

	while (graph.len < count) {
		node_list next = {};

		vec_push(&next, (graph.len + 1) % count);
		vec_push(&graph, next);
	}
	knots = knots_of(&graph);
	assert_int_equal(knots.len, 1);
	assert_int_equal(knots.at[0].cycle.len, count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(knots_are_the_nodes_that_nothing_can_release),
		cmocka_unit_test(a_long_ring_is_one_knot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
