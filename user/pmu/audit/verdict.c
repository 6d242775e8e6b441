#include <linux/perf_event.h>

#include "base/util.h"
#include "pmu/audit/books.h"

/* Beyond so many findings on one row, each further restart joins the last of its kind. */
#define MAX_RESTART_FINDINGS 32
#define MAX_FINDINGS 256
#define CHURN_WARNING_RESTARTS 10
#define MULTIPLEXED_BELOW 0.99
/* A group that is built while enabled runs for a moment, until it is too large. */
#define STARVED_BELOW 0.01
/* Several rotations, so that an event that merely waits for its turn is not called starved. */
#define MIN_ENABLED_NS (50 * NS_PER_MS)
#define MIN_DENIALS 10
#define MAX_RIVALS_COMPARED 1024

void add_finding(struct audit_row *row, const struct audit_finding *finding)
{
	if (row->findings.len < MAX_FINDINGS)
		vec_push(&row->findings, *finding);
	else
		row->omitted++;
}

static struct audit_finding *earlier_like(struct audit_row *row, const struct audit_finding *new)
{
	bool crowded = row->findings.len >= MAX_RESTART_FINDINGS;

	for (size_t i = row->findings.len; i--;) {
		struct audit_finding *old = &row->findings.at[i];
		bool same_churn =
			old->kind == FOUND_CHURN && same_actor(&old->culprit, &new->culprit);

		if (old->kind == new->kind && (crowded || same_churn))
			return old;
	}
	return NULL;
}

void judge_restart(struct audit_row *row, const struct audit_record *start, int32_t from_idx)
{
	const struct pause *pause = &row->pause;
	const struct audit_declaration *event = &row->event->is;
	bool moved = start->idx != from_idx;
	bool own_doing =
		actor_is_known(&pause->culprit) && same_actor(&pause->culprit, &event->owner);
	const struct audit_finding new = {
		.kind = moved ? FOUND_MOVED : FOUND_CHURN,
		.row = row,
		.idx = start->idx,
		.from_idx = from_idx,
		.start_ns = pause->since_ns,
		.culprit = pause->culprit,
		.reason = pause->reason,
	};
	struct audit_finding *finding;

	if (pause->reason != REASON_OPEN && pause->reason != REASON_ENABLE &&
	    pause->reason != REASON_UNKNOWN)
		return;
	if (own_doing && !(moved && event->pinned))
		return;
	finding = earlier_like(row, &new);
	if (!finding) {
		vec_push(&row->findings, new);
		finding = &row->findings.at[row->findings.len - 1];
	}
	if (!same_actor(&finding->culprit, &new.culprit))
		finding->culprit = (struct perf_actor){};
	finding->mixed |= finding->reason != new.reason;
	finding->times++;
	finding->end_ns = MAX(start->time_ns, finding->start_ns);
	finding->stopped_ns += pause->open ? since(start->time_ns, pause->since_ns) : 0;
	if (!moved && finding->times >= CHURN_WARNING_RESTARTS)
		finding->severity = SEVERITY_WARNING;
}

/* The kernel code that reads a counter itself takes cycles and instructions. */
static bool must_advance(const struct audit *audit, const struct audit_event *event)
{
	const struct audit_declaration *is = &event->is;
	uint64_t generic = is->config & PERF_HW_EVENT_MASK;

	vec_each(vouched, &audit->vouched)
		if (event->declared && vouched->type == is->type && vouched->config == is->config)
			return true;
	if (is->must_advance)
		return true;
	return event->declared && !is->user_only && is->type == PERF_TYPE_HARDWARE &&
	       (generic == PERF_COUNT_HW_CPU_CYCLES || generic == PERF_COUNT_HW_INSTRUCTIONS ||
		generic == PERF_COUNT_HW_REF_CPU_CYCLES);
}

void judge_standstill(const struct audit *audit, struct audit_row *row)
{
	const struct standstill *still = &row->still;
	const struct audit_declaration *event = &row->event->is;
	bool fault = still->reads > 1 && must_advance(audit, row->event);
	/* A mistyped raw code is accepted, and never counts. That is worth a word, and no more. */
	bool never_counted = !still->count && event->type == PERF_TYPE_RAW;
	bool foreign = !same_actor(&still->restarter, &event->owner);

	if (still->ran_ns < STALL_MIN_NS || !(fault || never_counted))
		return;
	add_finding(row,
		    &(struct audit_finding){
			    .kind = FOUND_STALLED,
			    .severity = fault ? SEVERITY_FAULT : SEVERITY_INFO,
			    .row = row,
			    .idx = still->idx,
			    .start_ns = still->since_ns,
			    .end_ns = MAX(still->until_ns, still->since_ns),
			    .culprit = foreign && fault ? still->restarter : (struct perf_actor){},
			    .times = still->reads,
			    .count = still->count,
		    });
}

static bool was_in_error(const struct audit_row *row, uint64_t when)
{
	vec_each(finding, &row->findings)
		if (finding->kind == FOUND_ERROR_STATE && finding->start_ns <= when &&
		    (!finding->end_ns || finding->end_ns > when))
			return true;
	return false;
}

static bool competed(const struct audit_finding *finding, const struct audit_row *row)
{
	const struct audit_event *victim = finding->row->event, *event = row->event;
	uint64_t until = finding->kind == FOUND_ERROR_STATE ? finding->start_ns : finding->end_ns;

	/* Only a pinned event can push out another. */
	if (finding->kind == FOUND_ERROR_STATE && (!event->is.pinned || was_in_error(row, until)))
		return false;
	return row->slots && event != victim && !event->is.software &&
	       (event->is.leader != victim->is.leader || !event->declared) &&
	       streq(event->is.pmu, victim->is.pmu) && event->seen_ns <= until &&
	       (!event->closed_ns || event->closed_ns >= finding->start_ns);
}

static void add_rivals(const struct audit_finding *finding, const struct audit_cpu *place,
		       audit_rival_list *rivals)
{
	for (size_t i = 0; i < MIN(place->rows.len, MAX_RIVALS_COMPARED); i++) {
		const struct audit_row *row = place->rows.at[place->rows.len - 1 - i];
		const struct audit_declaration *event = &row->event->is;
		struct audit_rival *rival = NULL;

		if (!competed(finding, row))
			continue;
		vec_each(known, rivals)
			if (same_actor(&known->owner, &event->owner))
				rival = known;
		if (!rival) {
			vec_push(rivals, (struct audit_rival){ .owner = event->owner });
			rival = &rivals->at[rivals->len - 1];
		}
		rival->events++;
		rival->pinned += event->pinned;
	}
}

static int by_events(const void *left, const void *right)
{
	const struct audit_rival *a = left, *b = right;

	return compare(b->events, a->events) ?: compare(a->owner.pid, b->owner.pid);
}

audit_rival_list rivals_of(const struct audit *audit, const struct audit_finding *finding)
{
	audit_rival_list rivals = {};

	/* An event that was never seen on a CPU may have lost on any. */
	for (const struct audit_cpu *place = audit->cpus; place; place = place->hh.next)
		if (finding->row->cpu < 0 || place == finding->row->place)
			add_rivals(finding, place, &rivals);
	vec_sort(&rivals, by_events);
	return rivals;
}

/* How many counters the PMU has been seen to have. */
static unsigned int slots_seen(const struct audit_row *victim)
{
	const struct audit_cpu *place = victim->place;
	uint64_t slots = 0;

	for (size_t i = 0; i < MIN(place->rows.len, MAX_RIVALS_COMPARED); i++)
		if (streq(place->rows.at[i]->event->is.pmu, victim->event->is.pmu))
			slots |= place->rows.at[i]->slots;
	return __builtin_popcountll(slots);
}

/*
 * The other process with the most events in the way, pinned ones first where nothing else explains
 * it. The owner is to blame if nobody else is there, or if it alone asks for more than there is.
 */
static struct perf_actor blame(const struct audit *audit, const struct audit_finding *finding)
{
	const struct perf_actor *owner = &finding->row->event->is.owner;
	bool pinned_first = finding->kind == FOUND_STARVED;
	audit_rival_list rivals = rivals_of(audit, finding);
	const struct audit_rival *own = NULL, *other = NULL;
	struct perf_actor culprit = {};

	vec_each(rival, &rivals) {
		if (same_actor(&rival->owner, owner))
			own = rival;
		else if (!other || (pinned_first && rival->pinned > other->pinned))
			other = rival;
	}
	if (own && (!other || (own->events > other->events && !(pinned_first && other->pinned) &&
			       own->events >= slots_seen(finding->row))))
		culprit = own->owner;
	else if (other)
		culprit = other->owner;
	vec_free(&rivals);
	return culprit;
}

static struct audit_tally answers_to(const struct audit_event *event)
{
	struct audit_tally sum = {};

	vec_each(row, &event->rows) {
		sum.granted += (*row)->tally.granted;
		sum.denied += (*row)->tally.denied;
	}
	return sum;
}

static uint64_t enabled_ns(const struct audit_event *event)
{
	return since(event->last.enabled_ns, event->first.enabled_ns);
}

static uint64_t waited_ns(const struct audit_event *event)
{
	return since(enabled_ns(event), since(event->last.running_ns, event->first.running_ns));
}

/*
 * The kernel's own two times give the share that the owner sees. They mislead for an event whose
 * task also runs where it cannot count, so for that the kernel's answers to it are counted.
 */
double running_share(const struct audit *audit, const struct audit_event *event)
{
	struct audit_event *events = audit->events;
	const struct audit_event *leader = hash_find(events, &event->is.leader) ?: event;
	uint64_t running = since(event->last.running_ns, event->first.running_ns);
	struct audit_tally answers = answers_to(leader);

	if (!event->is.partial && enabled_ns(event))
		return MIN((double)running / (double)enabled_ns(event), 1);
	if (answers.denied >= MIN_DENIALS)
		return (double)answers.granted / ((double)answers.granted + (double)answers.denied);
	return -1;
}

/* Where it was refused most often. */
static struct audit_row *most_contested(const struct audit_event *event)
{
	struct audit_row *most = event->rows.at[0];

	vec_each(row, &event->rows)
		if ((*row)->tally.denied > most->tally.denied ||
		    ((*row)->tally.denied == most->tally.denied &&
		     (*row)->tally.stops[REASON_ROTATION] > most->tally.stops[REASON_ROTATION]))
			most = *row;
	return most;
}

/* No hook tells when the wait ends of an event that never gets its counter back. */
static void add_unseen_wait(struct audit_event *event, struct audit_row *row)
{
	uint64_t unseen = waited_ns(event);

	vec_each(each, &event->rows)
		for (int reason = 0; reason < REASON_COUNT; reason++)
			if (reason != REASON_THROTTLE && reason != REASON_PERIOD)
				unseen = since(unseen, (*each)->tally.stopped_ns[reason]);
	row->tally.stopped_ns[REASON_ROTATION] += unseen;
}

static void judge_share(const struct audit *audit, struct audit_event *event)
{
	double share = running_share(audit, event);
	struct audit_row *row = most_contested(event);
	bool timed = !event->is.partial && enabled_ns(event), starved = share < STARVED_BELOW;

	if (share < 0 || share >= MULTIPLEXED_BELOW ||
	    (timed && enabled_ns(event) < MIN_ENABLED_NS))
		return;
	if (timed)
		add_unseen_wait(event, row);
	vec_push(&row->findings, (struct audit_finding){
					 .kind = starved ? FOUND_STARVED : FOUND_MULTIPLEXED,
					 .severity = starved ? SEVERITY_FAULT : SEVERITY_WARNING,
					 .row = row,
					 .idx = starved ? -1 : row->idx,
					 .start_ns = MAX(event->seen_ns, audit->start_ns),
					 .end_ns = event->closed_ns ?: audit->end_ns,
					 .share = share,
				 });
}

void judge_event(struct audit *audit, struct audit_event *event)
{
	if (!event->rows.len)
		audit_row_at(audit, event, event->cpu);
	judge_share(audit, event);
	vec_each(row, &event->rows) {
		__u64 *rotated_out = &(*row)->tally.stopped_ns[REASON_ROTATION];

		/* No hook sees an event being disabled while it waits for its turn. */
		if (enabled_ns(event))
			*rotated_out = MIN(*rotated_out, waited_ns(event));
		judge_standstill(audit, *row);
		vec_each(finding, &(*row)->findings)
			if (finding_is_crowding(finding) && !actor_is_known(&finding->culprit))
				finding->culprit = blame(audit, finding);
	}
}
