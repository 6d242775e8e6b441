#include "spe/request.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/parse.h"

#define PMU_PREFIX "arm_spe"
#define LABEL_PREFIX "bpfprof:"
#define EVERYTHING "all"

/* The first three are in the order of enum spe_type's bits. */
enum filter_term {
	BRANCH_FILTER,
	LOAD_FILTER,
	STORE_FILTER,
	EVENT_FILTER,
	INV_EVENT_FILTER,
	MIN_LATENCY,
	FILTER_TERMS,
};

static const struct {
	const char *name;
	uint64_t max;
} filter_terms[FILTER_TERMS] = {
	{ "branch_filter", 1 },
	{ "load_filter", 1 },
	{ "store_filter", 1 },
	{ "event_filter", UINT64_MAX },
	{ "inv_event_filter", UINT64_MAX },
	{ "min_latency", UINT16_MAX },
};

/* One event, while it is being read. */
struct wish {
	const struct spe_named_event *named;
	uint64_t values[FILTER_TERMS];
	bool given[FILTER_TERMS];
	uint8_t modes;
};

static int two_values(const char *name, uint64_t first, uint64_t second)
{
	return log_usage("%s=%" PRIu64 " conflicts with %s=%" PRIu64
			 ": the hardware takes one value; give one, or record twice",
			 name, first, name, second);
}

const struct spe_term *spe_request_setting(const struct spe_request *request, const char *name)
{
	vec_each(term, &request->settings)
		if (streq(term->name, name))
			return term;
	return NULL;
}

int spe_request_set(struct spe_request *request, const char *name, uint64_t value)
{
	const struct spe_term *known = spe_request_setting(request, name);
	struct spe_term term = { .value = value };

	if (known)
		return known->value == value ? 0 : two_values(name, known->value, value);
	snprintf(term.name, sizeof(term.name), "%s", name);
	vec_push(&request->settings, term);
	return 0;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\n");
}

static int name_event(struct wish *wish, const char *name, const char *value)
{
	const struct spe_named_event *named = spe_named_event(name);

	if (value && !streq(value, "1"))
		return log_usage("%s takes no value; write it alone", name);
	if (wish->named && wish->named != named)
		return log_usage("%s and %s conflict within one event, where both would have to "
				 "happen at once; give each its own -e",
				 wish->named->name, named->name);
	wish->named = named;
	return 0;
}

static int read_term(struct spe_request *request, struct wish *wish, char *text)
{
	const char *name = trim(strsep(&text, "=")), *value = text ? trim(text) : NULL;
	enum filter_term term = 0;
	uint64_t number = 1;
	int err;

	if (!*name)
		return value ? log_usage("the value %s has no term; write TERM=VALUE", value) : 0;
	if (spe_named_event(name))
		return name_event(wish, name, value);
	while (term < FILTER_TERMS && !streq(name, filter_terms[term].name))
		term++;
	err = value ? parse_number(name, value, 0,
				   term < FILTER_TERMS ? filter_terms[term].max : UINT64_MAX,
				   &number) :
		      0;
	if (err || term == FILTER_TERMS)
		return err ?: spe_request_set(request, name, number);
	if (wish->given[term] && wish->values[term] != number)
		return two_values(name, wish->values[term], number);
	wish->given[term] = true;
	wish->values[term] = number;
	return 0;
}

static int read_modifiers(struct wish *wish, const char *text)
{
	for (text += *text == ':'; *text; text++) {
		if (*text != 'u' && *text != 'k')
			return log_usage("unknown modifier '%s'; use u for user code, or k for the "
					 "kernel's",
					 text);
		wish->modes |= *text == 'u' ? SPE_USER : SPE_KERNEL;
	}
	if (wish->modes == (SPE_USER | SPE_KERNEL))
		wish->modes = 0;
	return 0;
}

static int make_filter(const struct wish *wish, struct spe_filter *filter)
{
	const struct spe_named_event *named = wish->named ?: &(struct spe_named_event){};

	*filter = (struct spe_filter){
		.all_of = named->bit | wish->values[EVENT_FILTER],
		.none_of = wish->values[INV_EVENT_FILTER],
		.min_latency = wish->values[MIN_LATENCY],
		.modes = wish->modes,
	};
	for (enum filter_term term = BRANCH_FILTER; term <= STORE_FILTER; term++) {
		if (wish->values[term] && named->types && !(named->types & 1 << term))
			return log_usage("%s conflicts with %s, which never happens to such an "
					 "operation; leave it out, or give it its own -e",
					 filter_terms[term].name, named->name);
		filter->types |= wish->values[term] << term;
	}
	filter->types = filter->types ?: named->types;
	if (filter->all_of & filter->none_of)
		return log_usage("inv_event_filter conflicts with %s: it drops every record that "
				 "is wanted; clear its bits 0x%" PRIx64,
				 named->bit & filter->none_of ? named->name : "event_filter",
				 filter->all_of & filter->none_of);
	return 0;
}

static const char *mode_suffix(uint8_t modes)
{
	return modes == SPE_USER ? ":u" : modes ? ":k" : "";
}

/* One spelling for each meaning, which also reads back as the same wish. */
static void name_selection(const struct wish *wish, struct spe_selection *selection)
{
	autofclose FILE *out = fmemopen(selection->name, sizeof(selection->name), "w");

	if (!out)
		out_of_memory();
	fputs(wish->named ? wish->named->name : "", out);
	for (enum filter_term term = 0; term < FILTER_TERMS; term++) {
		if (!wish->values[term])
			continue;
		fprintf(out, "%s%s", ftell(out) ? "," : "", filter_terms[term].name);
		if (term > STORE_FILTER)
			fprintf(out, term == MIN_LATENCY ? "=%" PRIu64 : "=0x%" PRIx64,
				wish->values[term]);
	}
	fputs(ftell(out) ? "" : EVERYTHING, out);
	fputs(mode_suffix(wish->modes), out);
}

static void add_tables(spe_selections *tables, const struct spe_selection *selection)
{
	if (!after_prefix(selection->name, EVERYTHING))
		return spe_selections_add(tables, selection);
	for (const struct spe_named_event *event = spe_named_events; event->name; event++) {
		struct spe_selection table = spe_selection_of(event);

		table.filter.modes = selection->filter.modes;
		snprintf(table.name, sizeof(table.name), "%s%s", event->name,
			 mode_suffix(table.filter.modes));
		if (event->by_default)
			spe_selections_add(tables, &table);
	}
}

static int check_table_count(const struct spe_request *request)
{
	spe_selections tables = {};
	size_t count;

	vec_each(selection, &request->selections)
		add_tables(&tables, selection);
	count = tables.len;
	vec_free(&tables);
	if (count > SPE_MAX_EVENTS)
		return log_usage("the events make more than %d tables; record fewer at a time",
				 SPE_MAX_EVENTS);
	return 0;
}

static int add_wish(struct spe_request *request, char *terms, const char *modifiers)
{
	struct spe_selection selection = {};
	struct wish wish = {};
	int err = read_modifiers(&wish, modifiers);

	while (!err && terms)
		err = read_term(request, &wish, strsep(&terms, ","));
	err = err ?: make_filter(&wish, &selection.filter);
	if (err)
		return err;
	name_selection(&wish, &selection);
	request->filter = request->selections.len ?
				  spe_filter_join(request->filter, selection.filter) :
				  selection.filter;
	spe_selections_add(&request->selections, &selection);
	return check_table_count(request);
}

/* Takes one event from the front of `*text`. A bare name stands for arm_spe/NAME/. */
static int add_event(struct spe_request *request, char **text, const char *whole)
{
	bool bare = (*text)[strcspn(*text, "/,")] != '/';
	char *pmu = trim(strsep(text, "/,")), *terms;

	if (bare) {
		terms = strsep(&pmu, ":");
		if (spe_named_event(terms))
			return add_wish(request, terms, pmu ?: "");
	} else if (after_prefix(pmu, PMU_PREFIX) && strchr(*text, '/')) {
		if (!streq(pmu, PMU_PREFIX))
			vec_push(&request->pmus, xstrdup(pmu));
		terms = strsep(text, "/");
		return add_wish(request, terms, trim(strsep(text, ",")));
	}
	return log_usage("'%s' is not an SPE event; write arm_spe_0/TERMS/, as in "
			 "arm_spe_0/llc_miss/",
			 whole);
}

int spe_request_add(struct spe_request *request, const char *text)
{
	autofree char *copy = xstrdup(text);
	int err = 0;

	for (char *rest = copy; rest && !err;)
		err = add_event(request, &rest, text);
	return err;
}

void spe_request_free(struct spe_request *request)
{
	vec_each(pmu, &request->pmus)
		free(*pmu);
	vec_free(&request->pmus);
	vec_free(&request->settings);
	vec_free(&request->selections);
}

char *spe_request_label(const struct spe_request *request)
{
	char *label = xstrdup(LABEL_PREFIX);

	vec_each(selection, &request->selections) {
		autofree char *before = label;

		label = xasprintf("%s%s%s", before, selection == request->selections.at ? "" : "+",
				  selection->name);
	}
	return label;
}

struct label_reading {
	const char *wishes;
	struct spe_request *request;
};

static int add_labelled_wishes(void *context)
{
	const struct label_reading *reading = context;
	autofree char *copy = xstrdup(reading->wishes);
	int err = 0;

	for (char *rest = copy; rest && !err;) {
		char *modifiers = strsep(&rest, "+"), *terms = strsep(&modifiers, ":");

		err = add_wish(reading->request, streq(terms, EVERYTHING) ? NULL : terms,
			       modifiers ?: "");
	}
	return err;
}

bool spe_label_selections(const char *label, spe_selections *selections)
{
	cleanup_with(spe_request_free) struct spe_request request = {};
	struct label_reading reading = { after_prefix(label ?: "", LABEL_PREFIX), &request };
	struct captured_log unheard;

	if (!reading.wishes || log_collect(&unheard, add_labelled_wishes, &reading))
		return false;
	vec_each(selection, &request.selections)
		add_tables(selections, selection);
	return true;
}
