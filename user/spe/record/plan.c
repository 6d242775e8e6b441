#include "spe/record/plan.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "spe/record/absence.h"
#include "spe/record/system.h"

#define DEFAULT_PERIOD 4096
#define PERIOD_STEP 256
#define LONGEST_PERIOD 0xffffff00
#define LATENCY_FILTER_MAX 4095

/* Event bits that every driver takes, and those that depend on the version of SPE. */
#define ALWAYS_FILTERED UINT64_C(0xaa)
#define PERHAPS_FILTERED UINT64_C(0xffff0000ff06f840)

static uint64_t capability(const struct pmu *pmu, const char *name, int base, uint64_t fallback)
{
	autofree char *text = read_first_line("%s/caps/%s", pmu->path, name);

	return text ? strtoull(text, NULL, base) : fallback;
}

static int refuse_term(const struct pmu *pmu, const char *name)
{
	cleanup_with(names_free) name_list terms = {};
	autofree char *choices = spe_event_names();

	pmu_list_words(pmu, "format", &terms);
	vec_each(term, &terms) {
		autofree char *before = choices;

		choices = xasprintf("%s, %s", before, *term);
	}
	return log_usage("%s has no term '%s'; choose from %s, period", pmu->name, name, choices);
}

/* config3:FIRST-LAST and later, which the PMUs of other commands do not have. */
static int set_late_term(union spe_attr *event, const char *format, uint64_t value)
{
	char *end;
	size_t word = strtoul(format + strlen("config"), &end, 10) - 3 + SPE_CONFIG3_WORD;
	unsigned long first = *end == ':' ? strtoul(end + 1, &end, 10) : 64;
	unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

	if (*end || word >= ARRAY_SIZE(event->words) || first > last || last >= 64)
		return -EINVAL;
	if (value >> (last - first) > 1)
		return -ERANGE;
	event->words[word] |= value << first;
	if (value)
		event->attr.size = MAX(event->attr.size, (word + 1) * sizeof(uint64_t));
	return 0;
}

/* Silent, as pmu_set_term() is. */
static int set_term(struct spe_unit *unit, const char *name, uint64_t value)
{
	autofree char *format = read_first_line("%s/format/%s", unit->pmu->path, name);
	const char *number = format ? after_prefix(format, "config") : NULL;
	struct spe_term term = { .value = value };
	int err;

	if (!number)
		return -ENOENT;
	if (*number >= '3' && *number <= '9')
		err = set_late_term(&unit->event, format, value);
	else
		err = pmu_set_term(unit->pmu, name, value, &unit->event.attr);
	snprintf(term.name, sizeof(term.name), "%s", name);
	if (!err)
		vec_push(&unit->terms, term);
	return err;
}

static int set_setting(struct spe_unit *unit, const struct spe_term *term)
{
	int err = streq(term->name, "period") ? 0 : set_term(unit, term->name, term->value);

	if (err == -ENOENT)
		return refuse_term(unit->pmu, term->name);
	if (err == -ERANGE)
		return log_usage("%s=%" PRIu64 " does not fit; see %s/format/%s for its width",
				 term->name, term->value, unit->pmu->path, term->name);
	if (err)
		return log_unsupported("cannot make sense of %s/format/%s; leave that term out",
				       unit->pmu->path, term->name);
	return 0;
}

/* The report applies the whole filter again, so a term that this driver lacks is no error. */
static void set_filter(struct spe_unit *unit, const struct spe_filter *filter)
{
	uint64_t usable =
		capability(unit->pmu, "event_filter", 16, ALWAYS_FILTERED | PERHAPS_FILTERED);

	set_term(unit, "load_filter", !!(filter->types & SPE_LOAD));
	set_term(unit, "store_filter", !!(filter->types & SPE_STORE));
	set_term(unit, "branch_filter", !!(filter->types & SPE_BRANCH));
	set_term(unit, "event_filter", filter->all_of & usable);
	set_term(unit, "inv_event_filter", filter->none_of & usable);
	set_term(unit, "min_latency", MIN(filter->min_latency, LATENCY_FILTER_MAX));
	unit->event.attr.exclude_user = filter->modes == SPE_KERNEL;
	unit->event.attr.exclude_kernel = filter->modes == SPE_USER;
	unit->event.attr.exclude_hv = filter->modes != 0;
}

static int configure(struct spe_plan *plan)
{
	int err = 0;

	vec_each(unit, &plan->units) {
		memset(&unit->event, 0, sizeof(unit->event));
		unit->event.attr.type = unit->pmu->type;
		unit->event.attr.size = PERF_ATTR_SIZE_VER7;
		unit->event.attr.sample_period = plan->period;
		unit->terms.len = 0;
		/* Without times, records cannot be matched with switches and mappings. */
		if (!spe_request_setting(plan->request, "ts_enable"))
			set_term(unit, "ts_enable", 1);
		vec_each(term, &plan->request->settings)
			err = err ?: set_setting(unit, term);
		set_filter(unit, &plan->filter);
	}
	return err;
}

/* The driver would do this in silence, and for each PMU differently. */
static void choose_period(struct spe_plan *plan)
{
	const struct spe_term *asked = spe_request_setting(plan->request, "period");
	uint64_t period = asked ? MIN(asked->value, LONGEST_PERIOD) : DEFAULT_PERIOD;

	period -= period % PERIOD_STEP;
	vec_each(unit, &plan->units)
		period = MAX(period, capability(unit->pmu, "min_interval", 10, PERIOD_STEP));
	if (asked && asked->value != period)
		log_warning("the period is %" PRIu64 ", as the hardware cannot take %" PRIu64
			    "; give a multiple of %d, no less than caps/min_interval",
			    period, asked->value, PERIOD_STEP);
	plan->period = period;
}

static bool is_spe(const struct pmu *pmu)
{
	return after_prefix(pmu->name, "arm_spe");
}

/* Whichever PMU an event names, all are used: a thread does not stay on one kind of core. */
static void add_unit(struct spe_plan *plan, const struct pmu *pmu, const id_list *cpus)
{
	struct spe_unit unit = { .pmu = pmu };

	vec_each(cpu, &pmu->cpus)
		if (cpu_list_has(&plan->online, *cpu) && (!cpus->len || cpu_list_has(cpus, *cpu)))
			vec_push(&unit.cpus, *cpu);
	if (unit.cpus.len)
		vec_push(&plan->units, unit);
}

static int check_choices(const struct spe_plan *plan, const id_list *cpus, const struct pmu *first)
{
	vec_each(name, &plan->request->pmus)
		if (!pmus_find(&plan->pmus, *name))
			return log_usage("there is no PMU %s; name %s", *name, first->name);
	vec_each(cpu, cpus) {
		bool found = false;

		vec_each(unit, &plan->units)
			found |= cpu_list_has(&unit->cpus, *cpu);
		if (!found)
			return log_usage("CPU %u is offline or has no SPE; choose from those in "
					 "%s/cpumask",
					 *cpu, first->path);
	}
	if (!plan->units.len)
		return log_unsupported("no CPU that has SPE is online; start one of %s/cpumask",
				       first->path);
	return 0;
}

/* Newer drivers have filters that records do not show, so the report could not part them again. */
static int check_opaque_filters(const struct spe_request *request)
{
	vec_each(term, &request->settings)
		if (strstr(term->name, "filter") && term->value && request->selections.len > 1)
			return log_usage("%s conflicts with recording several events, as it would "
					 "filter them all; record its event alone",
					 term->name);
	return 0;
}

int spe_plan_make(struct spe_plan *plan, const struct spe_request *request, const id_list *cpus,
		  const char *aside)
{
	autofree char *directory = xasprintf("%s" PMU_DIRECTORY, spe_system_root());
	autofree char *online =
		read_first_line("%s/sys/devices/system/cpu/online", spe_system_root());
	const struct pmu *first = NULL;
	int err;

	plan->request = request;
	plan->filter = request->filter;
	plan->pmus = pmus_read(directory);
	cpu_list_read(online ?: "", &plan->online);
	vec_each(pmu, &plan->pmus) {
		if (is_spe(pmu)) {
			first = first ?: pmu;
			add_unit(plan, pmu, cpus);
		}
	}
	if (!first)
		return spe_explain_absence(aside);
	err = check_choices(plan, cpus, first);
	if (err)
		return err;
	choose_period(plan);
	return configure(plan) ?: check_opaque_filters(request);
}

const char *spe_plan_relax(struct spe_plan *plan)
{
	struct spe_filter *filter = &plan->filter;
	const char *name = NULL;

	if (filter->all_of & PERHAPS_FILTERED) {
		name = "some bits of event_filter";
		filter->all_of &= ALWAYS_FILTERED;
	} else if (filter->none_of) {
		name = "inv_event_filter";
		filter->none_of = 0;
	} else if (filter->all_of) {
		name = "event_filter";
		filter->all_of = 0;
	} else if (filter->min_latency) {
		name = "min_latency";
		filter->min_latency = 0;
	} else if (filter->types) {
		name = "the type of operation";
		filter->types = 0;
	}
	configure(plan);
	return name;
}

void spe_plan_exclude_kernel(struct spe_plan *plan)
{
	plan->filter.modes = SPE_USER;
	configure(plan);
}

void spe_plan_free(struct spe_plan *plan)
{
	vec_each(unit, &plan->units) {
		vec_free(&unit->cpus);
		vec_free(&unit->terms);
	}
	vec_free(&plan->units);
	vec_free(&plan->online);
	pmus_free(&plan->pmus);
}
