/* Events spelled PMU/TERM=VALUE,.../, in the words that sysfs gives each PMU. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/name.h"
#include "perf/event/spelling.h"

static bool read_number(const char *text, int base, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && !*end && !errno;
}

bool spelling_raw_code(const char *text, uint64_t *code)
{
	return text[0] == 'r' && read_number(text + 1, 16, code);
}

static int refuse_term(const struct pmu *pmu, const char *term)
{
	cleanup_with(names_free) name_list known = {};
	autofree char *hint = xasprintf("see format/ and events/ in %s", pmu->path);

	pmu_list_words(pmu, "format", &known);
	pmu_list_words(pmu, "events", &known);
	return spelling_refuse("term", term, &known, hint);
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
	if (value || !spelling_raw_code(term, &code))
		return apply_field(event, term, value);
	event->attr.config = code;
	return 0;
}

int spell_on_pmu(struct event_parser *parser, const struct pmu *pmu, const char *terms)
{
	struct event_spec *event = spelling_add(parser, pmu, xasprintf("%s/%s/", pmu->name, terms));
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

int spell_terms(struct event_parser *parser, const char *pmu_pattern, const char *terms)
{
	cleanup_with(names_free) name_list known = {};
	int result = NOT_FOUND;

	vec_each(pmu, parser->pmus) {
		vec_push(&known, xstrdup(pmu->name));
		if (result >= 0 && pmu_matches(pmu, pmu_pattern))
			result = spell_on_pmu(parser, pmu, terms);
	}
	if (result != NOT_FOUND)
		return result;
	return spelling_refuse("PMU", pmu_pattern, &known, "see those in " PMU_DIRECTORY);
}
