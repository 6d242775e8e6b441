#include "pmu/audit/books.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/name.h"

#define SLOT_BITS 64

static struct audit_event *event_of(struct audit *audit, const struct audit_record *record)
{
	struct audit_event *event = hash_find(audit->events, &record->id);

	if (event)
		return event;
	event = xnew(struct audit_event);
	event->id = record->id;
	event->cpu = -1;
	event->seen_ns = record->time_ns;
	snprintf(event->is.name, sizeof(event->is.name), "[undeclared]");
	hash_add(audit->events, id, event);
	return event;
}

struct audit_row *audit_row_at(struct audit *audit, struct audit_event *event, int32_t cpu)
{
	struct audit_cpu *place;
	struct audit_row *row;

	vec_each(known, &event->rows)
		if ((*known)->cpu == cpu)
			return *known;
	place = hash_find(audit->cpus, &cpu);
	if (!place) {
		place = xnew(struct audit_cpu);
		place->cpu = cpu;
		hash_add(audit->cpus, cpu, place);
	}
	row = xnew(struct audit_row);
	*row = (struct audit_row){ .event = event, .place = place, .cpu = cpu, .idx = -1 };
	vec_push(&event->rows, row);
	vec_push(&place->rows, row);
	return row;
}

static void declare(struct audit *audit, struct audit_event *event,
		    const struct audit_record *record)
{
	const struct perf_event_attr attr = {
		.type = record->event.type,
		.config = record->event.config,
		.exclude_kernel = record->event.user_only,
	};
	autofree char *name = perf_event_name(&attr, record->event.pmu);

	event->declared = true;
	event->cpu = record->cpu;
	event->is = record->event;
	event->is.leader = event->is.leader ?: event->id;
	event->is.software |= attr.type == PERF_TYPE_SOFTWARE;
	if (!event->is.name[0])
		snprintf(event->is.name, sizeof(event->is.name), "%s", name);
	if (event->cpu >= 0)
		audit_row_at(audit, event, event->cpu);
}

static void take_slot(struct audit_row *row, int32_t idx)
{
	row->idx = idx;
	row->slots |= idx >= 0 ? 1ULL << idx % SLOT_BITS : 0;
}

/* Advances the row's running time to `now`. Before any start or stop, it is taken to be running. */
static void run_until(struct audit_row *row, uint64_t now)
{
	if (!row->changed_ns)
		row->running = true;
	else if (row->running)
		row->ran_ns += since(now, row->changed_ns);
	row->changed_ns = MAX(row->changed_ns, now);
}

static void extend_standstill(struct audit_row *row, uint64_t now)
{
	row->still.until_ns = MAX(row->still.until_ns, now);
	row->still.ran_ns = MAX(row->still.ran_ns, since(row->ran_ns, row->still.ran_before_ns));
}

static void end_standstill(const struct audit *audit, struct audit_row *row)
{
	judge_standstill(audit, row);
	row->still = (struct standstill){};
}

static void end_error(struct audit_event *event, uint64_t now)
{
	if (!event->in_error)
		return;
	event->in_error = false;
	vec_each(row, &event->rows)
		vec_each(finding, &(*row)->findings)
			if (finding->kind == FOUND_ERROR_STATE && !finding->end_ns)
				finding->end_ns = MAX(now, finding->start_ns);
}

static void begin_error(struct audit_row *row, const struct audit_record *record)
{
	bool foreign =
		record->op == OP_ERROR && !same_actor(&record->culprit, &row->event->is.owner);

	row->event->in_error = true;
	add_finding(row, &(struct audit_finding){
				 .kind = FOUND_ERROR_STATE,
				 .severity = SEVERITY_FAULT,
				 .row = row,
				 .idx = row->idx,
				 .start_ns = record->time_ns,
				 .culprit = foreign ? record->culprit : (struct perf_actor){},
				 .reason = foreign ? record->reason : REASON_UNKNOWN,
			 });
}

static void on_stop(struct audit_row *row, const struct audit_record *record)
{
	run_until(row, record->time_ns);
	row->running = false;
	row->tally.stops[record->reason]++;
	row->pause = (struct pause){ true, record->time_ns, record->reason, record->culprit };
	take_slot(row, record->idx);
}

static void on_start(const struct audit *audit, struct audit_row *row,
		     const struct audit_record *record)
{
	run_until(row, record->time_ns);
	row->running = true;
	row->tally.starts++;
	end_error(row->event, record->time_ns);
	if (row->pause.open) {
		row->tally.stopped_ns[row->pause.reason] +=
			since(record->time_ns, row->pause.since_ns);
		row->tally.moves += record->idx != row->idx;
		judge_restart(row, record, row->idx);
	}
	/* The stop before it read the hardware, so a start's count is as good as a read's. */
	if (record->has_count && record->count != row->still.count)
		end_standstill(audit, row);
	else if (record->has_count && row->still.reads > 1)
		extend_standstill(row, record->time_ns);
	row->restarter = row->pause.open ? row->pause.culprit : (struct perf_actor){};
	row->pause.open = false;
	take_slot(row, record->idx);
}

static void on_read(const struct audit *audit, struct audit_row *row,
		    const struct audit_record *record)
{
	struct standstill *still = &row->still;

	run_until(row, record->time_ns);
	if (still->reads && still->count != record->count)
		end_standstill(audit, row);
	if (!still->reads)
		*still = (struct standstill){
			.count = record->count,
			.since_ns = record->time_ns,
			.ran_before_ns = row->ran_ns,
			.idx = record->idx,
			.restarter = row->restarter,
		};
	still->reads++;
	extend_standstill(row, record->time_ns);
	if (row->idx < 0)
		take_slot(row, record->idx);
}

/* The kernel has summed a run of equal reads, which it may send again as the run grows. */
static void on_summed_reads(const struct audit *audit, struct audit_row *row,
			    const struct audit_record *record)
{
	const struct standstill earlier = row->still;

	if (earlier.since_ns != record->since_ns)
		end_standstill(audit, row);
	else if (earlier.reads > record->reads)
		return;
	row->still = (struct standstill){
		.count = record->count,
		.reads = record->reads,
		.since_ns = record->since_ns,
		.until_ns = record->time_ns,
		.ran_ns = record->ran_ns,
		.ran_before_ns = UINT64_MAX,
		.idx = record->idx,
		.restarter = record->culprit,
	};
}

static void on_tally(struct audit_row *row, const struct audit_record *record)
{
	const struct audit_tally *more = &record->tally;

	row->tally.starts += more->starts;
	row->tally.moves += more->moves;
	row->tally.granted += more->granted;
	row->tally.denied += more->denied;
	for (int reason = 0; reason < REASON_COUNT; reason++) {
		row->tally.stops[reason] += more->stops[reason];
		row->tally.stopped_ns[reason] += more->stopped_ns[reason];
	}
	row->slots |= record->slots;
	if (record->idx >= 0)
		take_slot(row, record->idx);
}

/* Without hooks, a difference between two looks is all that shows of a stop or a start. */
static void infer_steps(struct audit *audit, struct audit_event *event,
			const struct audit_record *record)
{
	const struct audit_status *before = &event->last;
	bool was = before->state == STATE_COUNTING, is = record->state == STATE_COUNTING;
	bool same_cpu = was && is && before->cpu == record->cpu;
	struct audit_row *row;

	if (same_cpu && before->idx == record->idx)
		return;
	if (was)
		audit_row_at(audit, event, before->cpu)->tally.stops[REASON_UNKNOWN]++;
	if (!is)
		return;
	row = audit_row_at(audit, event, record->cpu);
	row->tally.starts++;
	row->tally.moves += same_cpu;
	if (same_cpu && event->is.pinned && event->cpu >= 0) {
		row->pause = (struct pause){ .since_ns = before->time_ns };
		judge_restart(row, record, before->idx);
	}
}

/* An event for any CPU that is on none: where it last was. */
static struct audit_row *home_row(struct audit *audit, struct audit_event *event)
{
	if (event->cpu < 0 && event->rows.len)
		return event->rows.at[event->rows.len - 1];
	return audit_row_at(audit, event, event->cpu);
}

static void on_state(struct audit *audit, struct audit_event *event,
		     const struct audit_record *record)
{
	const struct audit_status status = {
		.time_ns = record->time_ns,
		.enabled_ns = record->enabled_ns,
		.running_ns = record->running_ns,
		.state = record->state,
		.cpu = record->cpu,
		.idx = record->idx,
	};

	/* A look at all events may overtake the ring buffer. */
	if (event->has_status && (record->time_ns < event->last.time_ns || event->closed_ns))
		return;
	if (!event->has_status)
		event->first = event->is.fresh ?
				       (struct audit_status){ .time_ns = status.time_ns } :
				       status;
	else if (audit->polled && !event->is.software)
		infer_steps(audit, event, record);
	event->has_status = true;
	event->last = status;
	if (status.state == STATE_COUNTING)
		take_slot(audit_row_at(audit, event, status.cpu), status.idx);
	if (status.state == STATE_CLOSED)
		event->closed_ns = status.time_ns;
	if (status.state != STATE_ERROR)
		end_error(event, status.time_ns);
	else if (!event->in_error)
		begin_error(home_row(audit, event), record);
}

/* The record of an eviction says more than a sighting of its result, which may overtake it. */
static void forget_sighting(struct audit_row *row, uint64_t began_ns)
{
	const struct audit_finding *last =
		row->findings.len ? &row->findings.at[row->findings.len - 1] : NULL;

	if (last && last->kind == FOUND_ERROR_STATE && !last->end_ns &&
	    last->start_ns == row->event->last.time_ns &&
	    (last->start_ns >= began_ns || row->event->is.fresh))
		row->findings.len--;
}

static void on_error(struct audit_row *row, const struct audit_record *record)
{
	row->pause.open = false;
	vec_each(other, &row->event->rows)
		forget_sighting(*other, record->time_ns);
	end_error(row->event, record->time_ns);
	begin_error(row, record);
}

static void add_to_row(struct audit *audit, struct audit_row *row,
		       const struct audit_record *record)
{
	if (record->op == OP_STOP)
		on_stop(row, record);
	else if (record->op == OP_START)
		on_start(audit, row, record);
	else if (record->op == OP_READ && record->reads)
		on_summed_reads(audit, row, record);
	else if (record->op == OP_READ)
		on_read(audit, row, record);
	else if (record->op == OP_ERROR)
		on_error(row, record);
	else
		on_tally(row, record);
}

void audit_add(struct audit *audit, const struct audit_record *record)
{
	if (record->time_ns) {
		audit->start_ns = audit->start_ns ?: record->time_ns;
		audit->end_ns = MAX(audit->end_ns, record->time_ns);
	}
	switch (record->op) {
	case OP_TRACE:
		audit->polled = record->polled;
		audit->watchdog = record->watchdog;
		memcpy(audit->arch, record->text, sizeof(audit->arch));
		break;
	case OP_EVENT:
		declare(audit, event_of(audit, record), record);
		break;
	case OP_STATE:
		on_state(audit, event_of(audit, record), record);
		break;
	case OP_LOSS:
	case OP_END:
	case OP_UNKNOWN:
		break;
	default:
		add_to_row(audit, audit_row_at(audit, event_of(audit, record), record->cpu),
			   record);
	}
}

static void free_event(struct audit_event *event)
{
	vec_each(row, &event->rows) {
		vec_free(&(*row)->findings);
		free(*row);
	}
	vec_free(&event->rows);
	free(event);
}

static void free_cpu(struct audit_cpu *place)
{
	vec_free(&place->rows);
	free(place);
}

static void reset_row(struct audit_row *row)
{
	size_t kept = 0;

	row->tally = (struct audit_tally){};
	vec_each(finding, &row->findings)
		if (finding->kind == FOUND_ERROR_STATE && !finding->end_ns)
			row->findings.at[kept++] = *finding;
	row->findings.len = kept;
	row->omitted = 0;
	row->still = (struct standstill){};
}

void audit_forget_reported(struct audit *audit)
{
	struct audit_event *event, *next;

	for (struct audit_cpu *place = audit->cpus; place; place = place->hh.next) {
		size_t kept = 0;

		vec_each(row, &place->rows) {
			reset_row(*row);
			if (!(*row)->event->closed_ns)
				place->rows.at[kept++] = *row;
		}
		place->rows.len = kept;
	}
	HASH_ITER(hh, audit->events, event, next) {
		event->first = event->last;
		if (event->closed_ns) {
			HASH_DEL(audit->events, event);
			free_event(event);
		}
	}
	audit->start_ns = audit->end_ns;
}

void audit_free(struct audit *audit)
{
	hash_free(audit->events, free_event);
	hash_free(audit->cpus, free_cpu);
	vec_free(&audit->vouched);
}
