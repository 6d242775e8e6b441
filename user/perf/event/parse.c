#include "perf/event/parse.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/name.h"
#include "perf/event/spelling.h"

#define MODIFIERS "ukhIGHDepPSW"
#define MAX_NAME 1024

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

/* Takes the modifiers off `text`, and returns them. */
static const char *cut_modifiers(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !are_modifiers(colon + 1))
		return "";
	*colon = '\0';
	return colon + 1;
}

static void modify(struct event_parser *parser, size_t first, const char *letters)
{
	for (size_t i = first; *letters && i < parser->events->len; i++) {
		struct event_spec *event = &parser->events->at[i];
		autofree char *bare = event->name;

		apply_modifiers(letters, &event->attr);
		event->name = xasprintf("%s%s%s", bare, has_suffix(bare, "/") ? "" : ":", letters);
	}
}

/*
 * libpfm4 has unit masks and modifiers that look like perf's: L2_LINES_IN:I is a mask, and its :e
 * counts edges. So a name of its own is offered to it whole. Dots are perf's way to write those.
 */
static bool add_whole_vendor_name(struct event_parser *parser, const char *text)
{
	autofree char *stem = xstrndup(text, strcspn(text, ":"));
	const char *colon = strrchr(text, ':');
	struct perf_event_attr unused = {};

	return colon && colon[1] && !colon[2] && strchr("IPSWDe", colon[1]) &&
	       !strpbrk(text, "./") && !generic_event_find(stem, &unused) &&
	       spell_vendor(parser, text) == 0;
}

static int add_modified(struct event_parser *parser, char *text)
{
	size_t first = parser->events->len;
	const char *letters = cut_modifiers(text);
	char *opening = strchr(text, '/'), *closing = strrchr(text, '/');
	int err;

	if (after_prefix(text, "mem:")) {
		err = spell_breakpoint(parser, text);
	} else if (!opening) {
		err = spell_name(parser, text);
	} else if (opening == closing || (closing[1] && !are_modifiers(closing + 1))) {
		err = log_usage("invalid event '%s'; write PMU/TERM=VALUE,.../ and then any of the "
				"modifiers " MODIFIERS,
				text);
	} else {
		*opening = *closing = '\0';
		letters = closing[1] ? closing + 1 : letters;
		err = spell_terms(parser, text, opening + 1);
	}
	modify(parser, first, letters);
	return err;
}

static int parse_event(struct event_parser *parser, char *text)
{
	size_t first = parser->events->len;
	int err = add_whole_vendor_name(parser, text) ? 0 : add_modified(parser, text);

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

static int parse_member(struct event_parser *parser, char *item)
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

static int parse_group(struct event_parser *parser, char *text)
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
	struct event_parser parser = { pmus, events };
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
