/* Events spelled SYSTEM:NAME, which tracefs numbers. */
#include <glob.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/spelling.h"

static const char *const tracing_roots[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

static void free_glob(glob_t *found)
{
	globfree(found);
}

/* Appends "system:name" for each tracepoint that the pattern of that form matches. */
static void list_tracepoints(const char *root, const char *pattern, name_list *names)
{
	autofree char *path = xasprintf("%s/events/%s/id", root, pattern);
	size_t skip = strlen(root) + strlen("/events/");
	cleanup_with(free_glob) glob_t found = {};

	*strchr(path + skip, ':') = '/';
	if (glob(path, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *inner = found.gl_pathv[i] + skip;
		char *name = xstrndup(inner, strlen(inner) - strlen("/id"));

		*strchr(name, '/') = ':';
		vec_push(names, name);
	}
}

static const char *tracing_root(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(tracing_roots); i++) {
		autofree char *events = xasprintf("%s/events", tracing_roots[i]);

		if (access(events, R_OK | X_OK) == 0)
			return tracing_roots[i];
	}
	return NULL;
}

static bool looks_like_tracepoint(const char *name)
{
	const char *colon = strchr(name, ':');

	return colon && colon == strrchr(name, ':');
}

int spell_tracepoints(struct event_parser *parser, const char *pattern)
{
	const char *root = looks_like_tracepoint(pattern) ? tracing_root() : NULL;
	cleanup_with(names_free) name_list names = {};

	if (root)
		list_tracepoints(root, pattern, &names);
	vec_each(name, &names) {
		int system = (int)strcspn(*name, ":");
		autofree char *id = read_first_line("%s/events/%.*s/%s/id", root, system, *name,
						    *name + system + 1);
		struct perf_event_attr *attr = &spelling_add(parser, NULL, xstrdup(*name))->attr;

		if (!id)
			return log_unsupported("cannot read the id of %s in %s; run as root", *name,
					       root);
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = strtoull(id, NULL, 10);
	}
	return names.len ? 0 : NOT_FOUND;
}

bool spelling_list_tracepoints(const char *typed, name_list *names)
{
	const char *root = tracing_root();

	if (!looks_like_tracepoint(typed))
		return true;
	if (root)
		list_tracepoints(root, "*:*", names);
	return root;
}
