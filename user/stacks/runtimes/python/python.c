#include "stacks/runtimes/python/python.h"

#include "base/util.h"

/* The script that starts an installed program, such as gunicorn, is as little the user's own. */
static enum frame_origin origin_of(const char *name, const char *file)
{
	if (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
	    (strstr(file, "/bin/") && !has_suffix(file, ".py") && streq(name, "<module>")))
		return ORIGIN_PACKAGE;
	return strstr(file, "/lib/python3.") || strstr(file, "/lib64/python3.") ||
			       after_prefix(file, "<frozen ") ?
		       ORIGIN_RUNTIME :
		       ORIGIN_PROGRAM;
}

static char *text_of(const __u64 *characters, size_t room, struct python_text text)
{
	return text_of_characters(characters, text.width ? MIN(text.size, room) / text.width : 0,
				  text.width);
}

/* The BPF side has sent it all, so the process is not read. */
static void describe(UNUSED struct installation *installation, UNUSED struct remote *remote,
		     const union script_facts *any, size_t size, UNUSED bool lines,
		     struct script_code *code)
{
	const struct python_facts *facts = &any->python;
	struct script_function function;

	if (!code->functions.len) {
		function.name = text_of(facts->name, sizeof(facts->name), facts->name_text);
		function.file = text_of(facts->file, sizeof(facts->file), facts->file_text);
		function.line = facts->first_line;
		function.origin = origin_of(function.name, function.file);
		vec_push(&code->functions, function);
	}
	if (facts->table_at != code->table.len)
		return;
	for (size_t i = 0; offsetof(struct python_facts, table) + i < size; i++)
		vec_push(&code->table, ((const uint8_t *)facts->table)[i]);
}

const struct runtime python_runtime = {
	.name = "CPython",
	.known_versions = "3.9 to 3.14, with the GIL",
	.file_names = PREFIXES("python", "libpython"),
	.own_size = sizeof(struct python),
	.recognise = python_recognise,
	.describe = describe,
	.judge = python_judge,
	.line_at = python_line_at,
	.arrange = python_arrange,
	.thread_name = python_thread_name,
};
