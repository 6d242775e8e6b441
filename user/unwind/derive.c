/*
 * Follows every path from a function's entry, and keeps track of the stack pointer and of where
 * the registers are saved.
 *
 * A stripped file says neither where its functions start nor which calls return, and the targets of
 * a switch are in a table. So each of these is a guess, which is tried on all code up to the next
 * calls and taken back if that code contradicts it: by returning with something left on the stack,
 * by calling with a misaligned stack or an unsaved return address, or by running into code that is
 * known to have another frame.
 */
#include "unwind/derive.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "unwind/arch.h"
#include "sym/instruction.h"

#define MAX_FRAME (1 << 28)
#define CALL_ALIGNMENT 16
/* Guesses that fail are paid for again and again, so there is a limit to the visits per node. */
#define EFFORT 32

/* Distances are in bytes below the CFA. */
struct frame_state {
	int32_t depth; /* of the stack pointer */
	int32_t saved[TRACKED_COUNT]; /* 0 while the register still holds its caller's value */
	int32_t depth_at_call; /* at the last call on this path */
	bool has_record; /* the frame pointer points at where it was saved */
	bool depth_lost; /* only with a record */
};

struct node {
	struct instruction instruction;
	uint32_t offset;
	uint32_t entries_before; /* how many called nodes there are up to this one */
	bool is_called, is_known;
	bool is_split_off; /* a later function jumps here, as to its rarely used part */
	struct frame_state state; /* before the instruction */
};

struct graph {
	VEC(struct node) nodes;
	VEC(struct node *) reached; /* in order, so that a guess can be taken back */
	size_t effort_left;
	struct frame_state at_switch; /* at the current function's last indirect jump */
	bool has_switch;
};

static const struct frame_state at_entry = { .depth = CALL_PUSHES };

static int by_offset(const void *key, const void *node)
{
	return compare(*(const int64_t *)key, (int64_t)((const struct node *)node)->offset);
}

static struct node *target_of(const struct graph *graph, const struct node *node)
{
	int64_t offset = (int64_t)node->offset + node->instruction.distance;

	if (!node->instruction.is_direct)
		return NULL;
	return bsearch(&offset, graph->nodes.at, graph->nodes.len, sizeof(*node), by_offset);
}

static struct node *next_of(const struct graph *graph, struct node *node)
{
	return node + 1 < graph->nodes.at + graph->nodes.len ? node + 1 : NULL;
}

static bool same_frame(const struct frame_state *a, const struct frame_state *b)
{
	return a->has_record == b->has_record && a->saved[TRACKED_LINK] == b->saved[TRACKED_LINK] &&
	       (a->has_record ? a->saved[TRACKED_FP] == b->saved[TRACKED_FP] :
				a->depth == b->depth);
}

/* False if the instruction is a second prologue. */
static bool move_registers(struct frame_state *state, const struct instruction *instruction)
{
	for (int i = 0; i < 2; i++) {
		int32_t at = instruction->at + 8 * i;

		/* Only an epilogue loads the frame pointer, and so shows where the stack is. */
		if (instruction->moved[i] == TRACKED_FP && instruction->loads &&
		    state->has_record) {
			state->depth = state->saved[TRACKED_FP] + at;
			state->has_record = state->depth_lost = false;
		}
	}
	for (int i = 0; i < 2 && !state->depth_lost; i++) {
		int32_t place = state->depth - instruction->at - 8 * i;
		int32_t *saved = &state->saved[instruction->moved[i]];

		if (!instruction->moved[i] || place <= CALL_PUSHES)
			continue;
		if (instruction->loads)
			*saved = *saved == place ? 0 : *saved;
		else if (!*saved)
			*saved = place;
		else if (instruction->moved[i] == TRACKED_LINK &&
			 (instruction->amount || state->depth > state->depth_at_call))
			return false;
	}
	return true;
}

enum outcome {
	GOES_ON,
	UNKNOWABLE,
	CONTRADICTS
};

static enum outcome execute(struct frame_state *state, const struct instruction *instruction)
{
	if (labs(instruction->amount) > MAX_FRAME || labs(instruction->at) > MAX_FRAME)
		return UNKNOWABLE;
	if (!move_registers(state, instruction) ||
	    (instruction->effect == FP_FROM_SP && state->has_record))
		return CONTRADICTS;
	if (instruction->effect == SP_LOST)
		state->depth_lost = true;
	if (state->depth_lost)
		return state->has_record ? GOES_ON : UNKNOWABLE;
	if (instruction->effect == FP_FROM_SP) {
		state->has_record |= state->saved[TRACKED_FP] &&
				     state->saved[TRACKED_FP] == state->depth - instruction->amount;
		return GOES_ON;
	}
	state->depth -= instruction->amount;
	/* Under a record the depth does not matter, and callees may have popped their arguments. */
	if (state->has_record) {
		state->depth_lost =
			state->depth < state->saved[TRACKED_FP] || state->depth > MAX_FRAME;
		return GOES_ON;
	}
	for (int i = 0; i < TRACKED_COUNT; i++)
		if (state->saved[i] > state->depth)
			state->saved[i] = 0;
	return state->depth < CALL_PUSHES ? CONTRADICTS :
	       state->depth > MAX_FRAME	  ? UNKNOWABLE :
					    GOES_ON;
}

static bool may_call(const struct frame_state *state, int32_t misalignment)
{
	if (REGISTER_LINK >= 0)
		return state->saved[TRACKED_LINK];
	return state->has_record || misalignment < 0 ||
	       state->depth % CALL_ALIGNMENT == misalignment;
}

/* False if the node is known to have another frame. It may be NULL, for code that is not here. */
static bool reach(struct graph *graph, struct node *node, const struct frame_state *state)
{
	if (!node)
		return true;
	if (node->is_known)
		return same_frame(&node->state, state);
	if (node->is_called && !same_frame(state, &at_entry))
		return false;
	node->is_known = true;
	node->state = *state;
	vec_push(&graph->reached, node);
	return true;
}

static bool visit(struct graph *graph, struct node *node, int32_t misalignment)
{
	enum flow flow = node->instruction.flow;
	struct frame_state state = node->state;
	enum outcome outcome = execute(&state, &node->instruction);

	if (outcome != GOES_ON || flow == FLOW_STOP)
		return outcome != CONTRADICTS;
	if (flow == FLOW_RETURN)
		return same_frame(&state, &at_entry);
	if (flow == FLOW_CALL)
		return may_call(&state, misalignment);
	return reach(graph, target_of(graph, node), &state) &&
	       (flow == FLOW_JUMP || reach(graph, next_of(graph, node), &state));
}

/*
 * Tries `state` at `start`, on all code up to the next calls. Compilers may leave the stack
 * misaligned for callees that they know, so `misalignment` is that of the last call, or negative
 * for any.
 */
static bool guess(struct graph *graph, struct node *start, struct frame_state state,
		  int32_t misalignment)
{
	size_t first = graph->reached.len;
	bool holds = reach(graph, start, &state);

	for (size_t i = first; holds && i < graph->reached.len; i++) {
		holds = graph->effort_left && visit(graph, graph->reached.at[i], misalignment);
		graph->effort_left -= !!graph->effort_left;
	}
	while (!holds && graph->reached.len > first)
		graph->reached.at[--graph->reached.len]->is_known = false;
	return holds;
}

/* Goes on after each call that has been reached, unless it seems not to return. */
static void pass_calls(struct graph *graph)
{
	for (size_t i = 0; i < graph->reached.len; i++) {
		struct node *node = graph->reached.at[i];
		struct node *next = next_of(graph, node);
		struct frame_state state = node->state;

		state.depth_at_call = state.depth;
		if (node->instruction.flow == FLOW_CALL && next && !next->is_split_off)
			guess(graph, next, state,
			      state.has_record ? 0 : state.depth % CALL_ALIGNMENT);
	}
	graph->reached.len = 0;
}

/* Code that nothing is known to lead to is a case of the last switch, or else a function. */
static void guess_at_head(struct graph *graph, struct node *head)
{
	if (head->is_called || !graph->has_switch || !guess(graph, head, graph->at_switch, 0))
		if (guess(graph, head, at_entry, head->is_called ? -1 : 0))
			graph->has_switch = false;
	pass_calls(graph);
}

static void explore(struct graph *graph)
{
	bool follows_end = true;

	vec_each(node, &graph->nodes) {
		enum flow flow = node->instruction.flow;

		if (flow == FLOW_PADDING && !node->is_called)
			continue;
		if (!node->is_known && flow != FLOW_STOP && (follows_end || node->is_called))
			guess_at_head(graph, node);
		if (node->is_called)
			graph->has_switch = false;
		if (node->is_known && flow == FLOW_JUMP && !node->instruction.is_direct &&
		    !same_frame(&node->state, &at_entry)) {
			graph->at_switch = node->state;
			graph->has_switch = true;
		}
		follows_end = flow >= FLOW_JUMP || flow == FLOW_CALL;
	}
}

static void place_register(int32_t saved, __u8 *base, __s32 *offset)
{
	if (saved) {
		*base = BASE_CFA;
		*offset = -saved;
	}
}

static struct unwind_rule rule_of(const struct node *node)
{
	const struct frame_state *state = &node->state;
	struct unwind_rule rule = ENTRY_RULE(RULE_DERIVED);

	if (!node->is_known)
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	rule.cfa_base = state->has_record ? BASE_FP : BASE_SP;
	rule.cfa_offset = state->has_record ? state->saved[TRACKED_FP] : state->depth;
	place_register(state->saved[TRACKED_LINK], &rule.ra_base, &rule.ra_offset);
	place_register(state->saved[TRACKED_FP], &rule.fp_base, &rule.fp_offset);
	place_register(state->saved[TRACKED_AUX], &rule.aux_base, &rule.aux_offset);
	return rule;
}

static void decode_all(struct graph *graph, const uint8_t *code, size_t size)
{
	for (size_t at = 0; at < size;) {
		struct node node = { .instruction = arch_decode(code, at, size), .offset = at };
		const struct code_pattern *pattern = pattern_at(code + at, size - at, false);

		/* A new thread starts on a stack of its own. */
		if (pattern && pattern->rule.kind == RULE_END)
			node.instruction = (struct instruction){ .size = node.instruction.size,
								 .flow = FLOW_STOP };
		vec_push(&graph->nodes, node);
		at += node.instruction.size;
	}
}

static void mark_targets(struct graph *graph)
{
	uint32_t entries = 0;

	vec_each(node, &graph->nodes) {
		struct node *callee =
			node->instruction.flow == FLOW_CALL ? target_of(graph, node) : NULL;

		if (callee)
			callee->is_called = true;
	}
	vec_each(node, &graph->nodes) {
		struct node *target = target_of(graph, node);

		entries += node->is_called;
		node->entries_before = entries;
		if (target && target < node && target->entries_before != entries)
			target->is_split_off = true;
	}
}

span_list derive_spans(const uint8_t *code, size_t size)
{
	struct graph graph = {};
	span_list spans = {};

	decode_all(&graph, code, size);
	mark_targets(&graph);
	graph.effort_left = EFFORT * graph.nodes.len;
	explore(&graph);
	vec_each(node, &graph.nodes) {
		struct unwind_rule rule = rule_of(node);

		if (!spans.len || memcmp(&spans.at[spans.len - 1].rule, &rule, sizeof(rule)) != 0)
			vec_push(&spans, (struct span){ node->offset, rule });
	}
	vec_free(&graph.nodes);
	vec_free(&graph.reached);
	return spans;
}
