/* The names of JavaScript functions, as the getFunctionName() of a stack trace gives them. */
#include "stacks/runtimes/v8/v8.h"

#include "base/cleanup.h"
#include "base/util.h"

#define SCRIPT_NAME 16
/* The slots of a ScopeInfo. */
#define SCOPE_VARIABLES 2
#define SCOPE_START 3
/* From so many on, the names of a scope's variables are in a table, which takes one slot. */
#define MANY_VARIABLES 75
#define NEAR_THE_LEAF 8

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, uint64_t slot)
{
	return v8_field(heap, scope, 8 + 8 * slot);
}

/*
 * A compiled function has its name in its scope, after the variables. Two slots on is the name that
 * V8 inferred from where it was assigned, and then, up to version 12, its start in the script.
 */
static char *read_name(const struct v8_heap *heap, uint64_t shared, uint32_t *start)
{
	uint64_t scope = v8_field(heap, shared, heap->own->name), slot;
	uint32_t variables;
	char *name;

	*start = V8_NOWHERE;
	if (v8_type(heap, scope) != heap->own->scope_type)
		return v8_text(heap, scope);
	if (!(uint32_t)v8_field(heap, shared, heap->layout->literal_id))
		return NULL; /* a script's top level */
	variables = v8_integer(scope_slot(heap, scope, SCOPE_VARIABLES));
	slot = heap->own->first_variable + (uint64_t)variables +
	       (variables < MANY_VARIABLES ? variables : 1);
	*start = v8_integer(scope_slot(
		heap, scope, heap->own->first_variable > SCOPE_START ? SCOPE_START : slot + 3));
	name = v8_text(heap, scope_slot(heap, scope, slot));
	if (name && *name)
		return name;
	free(name);
	return v8_text(heap, scope_slot(heap, scope, slot + 2));
}

static enum frame_origin origin_of(const char *file)
{
	if (!file || after_prefix(file, "node:"))
		return ORIGIN_RUNTIME;
	return strstr(file, "/node_modules/") || strstr(file, "/share/nodejs/") ? ORIGIN_PACKAGE :
										  ORIGIN_PROGRAM;
}

/* Where V8 has no position for a call, the line is the one on which the function begins. */
static struct script_function read_function(const struct v8_heap *heap, struct v8_place place,
					    bool lines)
{
	uint64_t script = v8_field(heap, place.shared, heap->layout->script);
	uint32_t start;
	autofree char *name = read_name(heap, place.shared, &start);
	struct script_function function = { .name = xstrdup(name && *name ? name : "<anonymous>") };

	heap->remote->failed |= v8_type(heap, place.shared) != heap->layout->shared_type;
	if (v8_type(heap, script) == heap->layout->script_type)
		function.file =
			v8_text(heap, v8_field(heap, script, SCRIPT_NAME)) ?: xstrdup("<eval>");
	if (place.position == V8_NOWHERE)
		place.position = start;
	if (lines && function.file && place.position != V8_NOWHERE)
		function.line = v8_line(heap, script, place.position);
	function.origin = origin_of(function.file);
	return function;
}

/* The collector may have moved the function since the walk, and put another there. */
static bool is_same_function(const struct v8_heap *heap, const struct v8_facts *facts)
{
	uint64_t script = v8_field(heap, facts->shared, heap->layout->script);
	uint32_t script_id = v8_type(heap, script) == heap->layout->script_type ?
				     v8_integer(v8_field(heap, script, V8_SCRIPT_ID)) :
				     0;

	return v8_type(heap, facts->shared) == heap->layout->shared_type &&
	       v8_function_check(script_id, v8_field(heap, facts->shared,
						     heap->layout->literal_id)) == facts->check;
}

static void describe(struct installation *installation, struct remote *remote,
		     const union script_facts *any, UNUSED size_t size, bool lines,
		     struct script_code *code)
{
	const struct v8_heap heap = { remote, &installation->table.layout.v8, installation->own };
	v8_places places = {};
	bool found;

	if (code->functions.len || !is_same_function(&heap, &any->v8))
		return;
	found = v8_find_places(&heap, &any->v8, lines, &places);
	/* Young strings move often, so pages that were read at different times may not agree. */
	remote->since_ns = now_ns();
	if (found && is_same_function(&heap, &any->v8))
		vec_each(place, &places)
			vec_push(&code->functions, place->shared ?
							   read_function(&heap, *place, lines) :
							   (struct script_function){});
	vec_free(&places);
	if (remote->failed)
		script_code_clear(code);
}

/* The threads that compile and collect in the background take their tasks from node's queues. */
static enum frame_wait judge(const struct arrangement *stack)
{
	vec_each(frame, &stack->frames)
		if ((*frame)->kind == FRAME_SCRIPT)
			return WAITS_UNSAID;
	if (arrangement_has(stack, NEAR_THE_LEAF, PREFIXES("uv_cond_wait", "uv_sem_wait")) &&
	    !arrangement_has(stack, SIZE_MAX, PREFIXES("v8::", "node::Start", "node::worker::")))
		return WAITS_FOR_WORK;
	return WAITS_UNSAID;
}

static void release(void *own)
{
	for (size_t i = 0; i < V8_SCRIPTS_KEPT; i++)
		vec_free(&((struct v8 *)own)->scripts[i].ends);
}

const struct runtime v8_runtime = {
	.name = "V8",
	.known_versions = "10.2, 11.3, 12.4 and 13.6, which are those of node 18, 20, 22 and 24",
	.file_names = PREFIXES("node", "libnode"),
	.own_size = sizeof(struct v8),
	.recognise = v8_recognise,
	.describe = describe,
	.judge = judge,
	.release = release,
};
