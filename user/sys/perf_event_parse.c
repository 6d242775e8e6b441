#include "sys/perf_event_parse.h"

#include <ctype.h>
#include <fnmatch.h>
#include <glob.h>
#include <linux/hw_breakpoint.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sys/perf_event_name.h"
#include "sys/perf_event_pfm.h"

#define MODIFIERS "ukhIGHDepPSW"
#define MAX_NAME 1024
#define NOT_FOUND 1

struct parser {
	const pmu_list *pmus;
	event_list *events;
};

static const char *const tracing_roots[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

static struct event_spec *add_event(struct parser *parser, const struct pmu *pmu, char *name)
{
	event_list *events = parser->events;

	vec_push(events, (struct event_spec){ .name = name, .pmu = pmu, .leader = events->len });
	events->at[events->len - 1].attr.type = pmu ? pmu->type : 0;
	return &events->at[events->len - 1];
}

static int refuse_unknown(const char *kind, const char *typed, const name_list *known,
			  const char *otherwise)
{
	autofree char *near = nearest_names(typed, known);

	if (near)
		return log_usage("unknown %s '%s'; did you mean %s?", kind, typed, near);
	return log_usage("unknown %s '%s'; %s", kind, typed, otherwise);
}

/* Modifiers */

static bool are_modifiers(const char *text)
{
	return *text && !text[strspn(text, MODIFIERS)];
}

/* Naming a mode excludes those that are not named. */
static void apply_modifiers(const char *letters, struct perf_event_attr *attr)
{
	if (strpbrk(letters, "ukh")) {
		bool narrowed = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;

		attr->exclude_user = !strchr(letters, 'u') && (!narrowed || attr->exclude_user);
		attr->exclude_kernel = !strchr(letters, 'k') && (!narrowed || attr->exclude_kernel);
		attr->exclude_hv = !strchr(letters, 'h') && (!narrowed || attr->exclude_hv);
	}
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	attr->exclude_idle |= !!strchr(letters, 'I');
	attr->pinned |= !!strchr(letters, 'D');
	attr->exclusive |= !!strchr(letters, 'e');
}

/* PMU/TERMS/ */

static bool read_number(const char *text, int base, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && !*end && !errno;
}

static bool read_raw_code(const char *text, uint64_t *code)
{
	return text[0] == 'r' && read_number(text + 1, 16, code);
}

static int refuse_term(const struct pmu *pmu, const char *term)
{
	cleanup_with(names_free) name_list known = {};
	autofree char *hint = xasprintf("see format/ and events/ in %s", pmu->path);

	pmu_list_words(pmu, "format", &known);
	pmu_list_words(pmu, "events", &known);
	return refuse_unknown("term", term, &known, hint);
}

static int apply_field(struct event_spec *event, const char *term, const char *text)
{
	uint64_t value = 1;
	int err;

	if (text && !read_number(text, after_prefix(text, "0x") ? 16 : 10, &value))
		return log_usage("invalid value '%s' for %s in %s; give a number", text, term,
				 event->name);
	err = pmu_set_term(event->pmu, term, value, &event->attr);
	if (err == -ENOENT)
		return refuse_term(event->pmu, term);
	if (err)
		return log_usage("%s=%s does not fit in %s; see its bits in %s/format/%s", term,
				 text ?: "1", event->name, event->pmu->path, term);
	return 0;
}

static int apply_alias(struct event_spec *event, const char *name)
{
	const char *path = event->pmu->path;
	autofree char *alias = pmu_find_event(event->pmu, name), *scale = NULL;
	autofree char *terms = alias ? read_first_line("%s/events/%s", path, alias) : NULL;
	int err = 0;

	if (!terms)
		return NOT_FOUND;
	for (char *rest = terms, *value; !err && (value = strsep(&rest, ","));) {
		const char *term = strsep(&value, "=");

		/* A '?' is for the user to fill in. */
		if (!value || !streq(value, "?"))
			err = apply_field(event, term, value);
	}
	scale = read_first_line("%s/events/%s.scale", path, alias);
	event->scale = scale ? strtod(scale, NULL) : 1;
	free(event->unit);
	event->unit = read_first_line("%s/events/%s.unit", path, alias);
	return err;
}

/* A generic event on one core type: by that PMU's own word for it, which older kernels need. */
static int apply_generic(struct event_spec *event, const char *name)
{
	struct perf_event_attr generic = {};

	if (!event->pmu->core || !generic_event_find(name, &generic) ||
	    generic.type == PERF_TYPE_SOFTWARE)
		return NOT_FOUND;
	for (const char *const *alias = generic_event_aliases(&generic); *alias; alias++) {
		int result = apply_alias(event, *alias);

		if (result != NOT_FOUND)
			return result;
	}
	event->attr.type = generic.type;
	event->attr.config = generic.config;
	if (!streq(event->pmu->name, "cpu"))
		event->attr.config |= (__u64)event->pmu->type << PERF_PMU_TYPE_SHIFT;
	return 0;
}

static int apply_term(struct event_spec *event, const char *term, const char *value)
{
	uint64_t code;
	int result;

	if (value && streq(term, "name")) {
		free(event->name);
		event->name = xstrdup(value);
		return 0;
	}
	/* How often to sample means nothing to a count. */
	if (value && (streq(term, "period") || streq(term, "freq")))
		return 0;
	result = value ? NOT_FOUND : apply_alias(event, term);
	if (result == NOT_FOUND && !value)
		result = apply_generic(event, term);
	if (result != NOT_FOUND)
		return result;
	if (value || !read_raw_code(term, &code))
		return apply_field(event, term, value);
	event->attr.config = code;
	return 0;
}

static int add_on_pmu(struct parser *parser, const struct pmu *pmu, const char *terms)
{
	struct event_spec *event = add_event(parser, pmu, xasprintf("%s/%s/", pmu->name, terms));
	autofree char *copy = xstrdup(terms);
	int err = 0;

	for (char *rest = copy, *value; !err && (value = strsep(&rest, ","));) {
		const char *term = strsep(&value, "=");

		err = *term ? apply_term(event, term, value) : 0;
	}
	return err;
}

/* "imc" stands for uncore_imc_0, uncore_imc_1 and so on. */
static bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	const char *number = after_prefix(after_prefix(pmu->name, "uncore_") ?: "", pattern) ?:
				     after_prefix(pmu->name, pattern);

	if (fnmatch(pattern, pmu->name, 0) == 0)
		return true;
	return pmu->shared && number && (!*number || (*number == '_' && isdigit(number[1])));
}

static int add_with_terms(struct parser *parser, const char *pattern, const char *terms)
{
	cleanup_with(names_free) name_list known = {};
	int result = NOT_FOUND;

	vec_each(pmu, parser->pmus) {
		vec_push(&known, xstrdup(pmu->name));
		if (result >= 0 && pmu_matches(pmu, pattern))
			result = add_on_pmu(parser, pmu, terms);
	}
	if (result != NOT_FOUND)
		return result;
	return refuse_unknown("PMU", pattern, &known, "see those in " PMU_DIRECTORY);
}

/* Plain names. Each of these returns 0, NOT_FOUND or an error. */

static int add_generic(struct parser *parser, const char *name)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_RAW };
	uint64_t code;
	int err = 0;

	if (read_raw_code(name, &code))
		attr.config = code;
	else if (!generic_event_find(name, &attr))
		return NOT_FOUND;
	if (attr.type == PERF_TYPE_SOFTWARE || pmus_count_core(parser->pmus) < 2) {
		add_event(parser, NULL, xstrdup(name))->attr = attr;
		return 0;
	}
	vec_each(pmu, parser->pmus)
		if (pmu->core)
			err = err ?: add_on_pmu(parser, pmu, name);
	return err;
}

static int add_alias(struct parser *parser, const char *name)
{
	event_list *events = parser->events;
	size_t first = events->len;
	int result = NOT_FOUND;

	vec_each(pmu, parser->pmus) {
		autofree char *alias = pmu_find_event(pmu, name);

		if (alias && result >= 0)
			result = add_on_pmu(parser, pmu, name);
	}
	if (events->len == first + 1) {
		free(events->at[first].name);
		events->at[first].name = xstrdup(name);
	}
	return result;
}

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

static int add_tracepoints(struct parser *parser, const char *pattern)
{
	const char *root = looks_like_tracepoint(pattern) ? tracing_root() : NULL;
	cleanup_with(names_free) name_list names = {};

	if (root)
		list_tracepoints(root, pattern, &names);
	vec_each(name, &names) {
		int system = (int)strcspn(*name, ":");
		autofree char *id = read_first_line("%s/events/%.*s/%s/id", root, system, *name,
						    *name + system + 1);
		struct perf_event_attr *attr = &add_event(parser, NULL, xstrdup(*name))->attr;

		if (!id)
			return log_unsupported("cannot read the id of %s in %s; run as root", *name,
					       root);
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = strtoull(id, NULL, 10);
	}
	return names.len ? 0 : NOT_FOUND;
}

static int add_vendor(struct parser *parser, const char *name)
{
	struct perf_event_attr attr = {};
	const struct pmu *owner = NULL;

	if (!vendor_event_find(name, &attr))
		return NOT_FOUND;
	vec_each(pmu, parser->pmus)
		if (pmu->type == attr.type && pmu->cpus.len)
			owner = pmu;
	add_event(parser, owner, xstrdup(name))->attr = attr;
	return 0;
}

static int refuse_name(const struct parser *parser, const char *name)
{
	cleanup_with(names_free) name_list known = {};
	const char *root = tracing_root();

	generic_event_list(&known);
	vec_each(pmu, parser->pmus)
		pmu_list_words(pmu, "events", &known);
	vendor_event_list(&known);
	if (root && looks_like_tracepoint(name))
		list_tracepoints(root, "*:*", &known);
	if (!root && looks_like_tracepoint(name))
		return refuse_unknown("event", name, &known,
				      "for tracepoints, mount tracefs on /sys/kernel/tracing and "
				      "run as root");
	return refuse_unknown("event", name, &known, "perf list shows this machine's events");
}

static int add_named(struct parser *parser, const char *name)
{
	static int (*const spellings[])(struct parser *, const char *) = {
		add_generic,
		add_alias,
		add_tracepoints,
		add_vendor,
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		int result = spellings[i](parser, name);

		if (result != NOT_FOUND)
			return result;
	}
	return refuse_name(parser, name);
}

/* mem:ADDRESS[/LENGTH][:rwx] */
static int add_breakpoint(struct parser *parser, const char *text)
{
	struct perf_event_attr *attr = &add_event(parser, NULL, xstrdup(text))->attr;
	const char *access = "rw";
	char *end;

	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_addr = strtoull(text + strlen("mem:"), &end, 0);
	if (*end == '/')
		attr->bp_len = strtoull(end + 1, &end, 10);
	if (*end)
		access = end + 1;
	if (!attr->bp_addr || (*end && *end != ':') || !*access || access[strspn(access, "rwx")])
		return log_usage("invalid breakpoint '%s'; write mem:ADDRESS[/LENGTH][:rwx]", text);
	attr->bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
			(strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
			(strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
	if (!attr->bp_len)
		attr->bp_len =
			attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	return 0;
}

/* Events, groups and lists */

/* Takes the modifiers off `text`, and returns them. */
static const char *cut_modifiers(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !are_modifiers(colon + 1))
		return "";
	*colon = '\0';
	return colon + 1;
}

static void modify(struct parser *parser, size_t first, const char *letters)
{
	for (size_t i = first; *letters && i < parser->events->len; i++) {
		struct event_spec *event = &parser->events->at[i];
		autofree char *bare = event->name;

		apply_modifiers(letters, &event->attr);
		event->name = xasprintf("%s%s%s", bare, has_suffix(bare, "/") ? "" : ":", letters);
	}
}

static int parse_event(struct parser *parser, char *text)
{
	size_t first = parser->events->len;
	const char *letters = cut_modifiers(text);
	char *opening = strchr(text, '/'), *closing = strrchr(text, '/');
	int err;

	if (after_prefix(text, "mem:")) {
		err = add_breakpoint(parser, text);
	} else if (!opening) {
		err = add_named(parser, text);
	} else if (opening == closing || (closing[1] && !are_modifiers(closing + 1))) {
		err = log_usage("invalid event '%s'; write PMU/TERM=VALUE,.../ and then any of the "
				"modifiers " MODIFIERS,
				text);
	} else {
		*opening = *closing = '\0';
		letters = closing[1] ? closing + 1 : letters;
		err = add_with_terms(parser, text, opening + 1);
	}
	modify(parser, first, letters);
	for (size_t i = first; i < parser->events->len; i++)
		parser->events->at[i].family = first;
	return err;
}

/* Cuts off what stands before the next comma outside braces and slashes, without its blanks. */
static char *next_item(char **rest)
{
	char *item = *rest + strspn(*rest, " \t"), *end, *word = item;
	bool in_terms = false, in_group = false;

	for (end = item; *end && (*end != ',' || in_terms || in_group); end++) {
		if (*end == '/' && !after_prefix(word, "mem:"))
			in_terms = !in_terms;
		if (*end == '{' || *end == '}')
			in_group = *end == '{';
		if (!in_terms && strchr("{, ", *end))
			word = end + 1;
	}
	*rest = *end ? end + 1 : NULL;
	while (end > item && isblank((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return item;
}

static int parse_member(struct parser *parser, char *item)
{
	if (!*item)
		return log_usage("an event's name is empty; remove the extra comma");
	if (strlen(item) > MAX_NAME)
		return log_usage("an event's name is longer than %d bytes; shorten it", MAX_NAME);
	if (strpbrk(item, "{}"))
		return log_usage("misplaced brace in '%s'; write a group as {EVENT,EVENT}", item);
	return parse_event(parser, item);
}

/* Hardware events of different PMUs cannot share a group, so each PMU gets its own. */
static void form_groups(event_list *events, size_t first)
{
	for (size_t i = first; i < events->len; i++) {
		struct event_spec *event = &events->at[i];

		for (size_t j = first; j < i && event->leader == i; j++) {
			const struct pmu *other = events->at[j].pmu;
			bool apart = event->pmu && other && event->pmu != other &&
				     event->pmu->cpus.len && other->cpus.len;
			bool twin = events->at[j].family == event->family && event->pmu;

			if (events->at[j].leader == j && !apart && !twin)
				event->leader = j;
		}
		/* The kernel takes these from the leader, and refuses them in any other. */
		if (event->leader != i) {
			events->at[event->leader].attr.pinned |= event->attr.pinned;
			events->at[event->leader].attr.exclusive |= event->attr.exclusive;
			event->attr.pinned = event->attr.exclusive = 0;
		}
	}
}

static int parse_group(struct parser *parser, char *text)
{
	size_t first = parser->events->len;
	const char *letters = cut_modifiers(text);
	int err = 0;

	if (!has_suffix(text, "}"))
		return log_usage("the group '%s' does not end in } and modifiers; write "
				 "{EVENT,EVENT} or {EVENT,EVENT}:u",
				 text);
	text[strlen(text) - 1] = '\0';
	for (char *rest = text + 1; rest && !err;)
		err = parse_member(parser, next_item(&rest));
	modify(parser, first, letters);
	form_groups(parser->events, first);
	return err;
}

int events_parse(const char *text, const pmu_list *pmus, event_list *events)
{
	struct parser parser = { pmus, events };
	autofree char *copy = xstrdup(text);
	int err = 0;

	for (char *rest = copy; rest && !err;) {
		char *item = next_item(&rest);

		err = *item == '{' ? parse_group(&parser, item) : parse_member(&parser, item);
	}
	return err;
}

void events_free(event_list *events)
{
	vec_each(event, events) {
		free(event->name);
		free(event->unit);
	}
	vec_free(events);
}
