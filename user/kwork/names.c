#include "kwork/names.h"

#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/util.h"

const char *const kwork_view_names[] = { "report", "latency", "timehist", "top", NULL };
const char *const kwork_type_names[] = { "irq", "softirq", "workqueue", "kthread", NULL };

static const char *const softirqs[KWORK_SOFTIRQS] = {
	"HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
	"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU",
};

#define VECTOR_NAMES(name, line, always) { #name, line },
static const struct {
	const char *name, *line;
} vectors[] = { FOR_EACH_VECTOR(VECTOR_NAMES){} };

static const char *intern_freeing(struct kwork_names *names, char *text)
{
	autofree char *owned = text;

	return intern(&names->pool, owned);
}

static const char *softirq_name(struct kwork_names *names, uint32_t number)
{
	if (number < KWORK_SOFTIRQS)
		return softirqs[number];
	return intern_freeing(names, xasprintf("softirq %u", number));
}

static const char *interrupt_name(struct kwork_names *names, enum kwork_source source,
				  uint32_t number, const char *label)
{
	switch (source) {
	case SOURCE_HANDLER:
		return label;
	case SOURCE_IPI:
		return "IPI";
	case SOURCE_VECTOR:
		return vectors[number].name;
	default:
		return softirq_name(names, number);
	}
}

static const char *origin_name(struct kwork_names *names, const struct kwork_id *id,
			       const char *label)
{
	if (id->origin == ORIGIN_TASK)
		return label;
	if (id->origin == ORIGIN_UNKNOWN)
		return "[unknown]";
	return intern_freeing(
		names,
		xasprintf("[%s %s]", kwork_type_names[kwork_type_of(id->origin_source)],
			  interrupt_name(names, id->origin_source, id->origin_number, label)));
}

static const char *name_of(struct kwork_names *names, const struct kwork_id *id, const char *label)
{
	if (id->source <= SOURCE_SOFTIRQ)
		return interrupt_name(names, id->source, id->number, label);
	if (id->source == SOURCE_KTHREAD)
		return intern_field(&names->pool, (const char *)id, COMM_SIZE);
	return ksyms_name(names->ksyms, id->address);
}

static const char *detail_of(struct kwork_names *names, const struct kwork_id *id,
			     const char *label)
{
	switch (id->source) {
	case SOURCE_IPI:
		return label;
	case SOURCE_VECTOR:
		return vectors[id->number].line;
	case SOURCE_TASKLET:
	case SOURCE_BH_WORK:
		return intern_freeing(names, xasprintf("in %s", softirq_name(names, id->number)));
	default:
		return NULL;
	}
}

struct kwork_name kwork_name_of(struct kwork_names *names, const struct kwork_id *id,
				const char label[KWORK_LABEL_SIZE])
{
	const char *text = intern_field(&names->pool, label, KWORK_LABEL_SIZE);
	bool is_handler = id->source == SOURCE_HANDLER || id->source == SOURCE_IPI;
	enum kwork_type type = kwork_type_of(id->source);
	bool has_origin = type == KWORK_WORKQUEUE && names->options->by_origin;

	return (struct kwork_name){
		.name = name_of(names, id, text),
		.detail = detail_of(names, id, text),
		.origin = has_origin ? origin_name(names, id, text) : NULL,
		.handler = is_handler ? id->address : 0,
		.irq = is_handler ? (int32_t)id->number : -1,
		.origin_pid = id->origin == ORIGIN_TASK ? (int32_t)id->origin_number : -1,
		.type = type,
	};
}

struct kwork_name kwork_overflow_name(enum kwork_type type)
{
	return (struct kwork_name){
		.name = KWORK_OVERFLOW,
		.irq = -1,
		.origin_pid = -1,
		.type = type,
	};
}

bool kwork_name_matches(const char *name, const char *pattern)
{
	/* What is sought may be in the overflow. */
	return !pattern || streq(name, KWORK_OVERFLOW) || streq(name, pattern) ||
	       fnmatch(pattern, name, 0) == 0;
}

void row_set_kwork_name(json_t *row, const struct kwork_name *name)
{
	row_set_text(row, "type", kwork_type_names[name->type]);
	row_set_text(row, "name", name->name);
	if (name->irq >= 0)
		row_set_number(row, "irq", name->irq);
	if (name->detail)
		row_set_text(row, "detail", name->detail);
	if (name->origin) {
		json_t *origin = json_object();

		row_set_text(origin, "name", name->origin);
		if (name->origin_pid >= 0)
			row_set_number(origin, "pid", name->origin_pid);
		json_object_set_new(row, "origin", origin);
	}
}
