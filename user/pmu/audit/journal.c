#include "pmu/audit/journal.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "pmu.h"
#include "pmu/perf_watch.h"

/* The kernel takes an event off its counter just after it tells us that it is closing it. */
#define CLOSING_NS (200 * NS_PER_MS)
#define MOST_UNWRITTEN (16 << 20)

static const struct loss_kind records_not_saved = {
	"records_not_saved",
	"the file of --save was not written as fast as records came, so it lacks these; save to a "
	"local disk",
};

struct taken {
	uint32_t cpu;
	struct audit_tally tally;
	uint64_t read_ns;
};

struct known_event {
	uint64_t id;
	const struct pmu *pmu;
	struct audit_record state; /* the latest */
	bool unwritten, listed, reported;
	uint64_t closed_ns;
	VEC(struct taken) taken;
	UT_hash_handle hh;
};

static struct known_event *find_known(struct known_event *events, uint64_t id)
{
	return hash_find(events, &id);
}

int journal_open(struct journal *journal, const char *save, struct run *run)
{
	journal->target = &run->target;
	journal->saved = save ? &run->recording : NULL;
	journal->pmus = pmus_read(PMU_DIRECTORY);
	return save ? run_open_recording(run, save) : 0;
}

static void free_known(struct known_event *known)
{
	vec_free(&known->taken);
	free(known);
}

void journal_close(struct journal *journal)
{
	hash_free(journal->events, free_known);
	pmus_free(&journal->pmus);
}

static void save(struct journal *journal, const struct audit_record *record)
{
	json_auto_t *line = NULL;

	/* Without its losses and its end, a report would be replayed as if it were whole. */
	if (outlet_pending(journal->saved->outlet) > MOST_UNWRITTEN && record->op != OP_LOSS &&
	    record->op != OP_END) {
		journal->not_saved++;
		return;
	}
	line = audit_record_to_json(record);
	json_dumpf(line, journal->saved->stream, JSON_LINE);
	fputc('\n', journal->saved->stream);
}

void journal_add(struct journal *journal, const struct audit_record *record)
{
	audit_add(journal->audit, record);
	if (journal->saved)
		save(journal, record);
}

/* Probes and side channels are perf events too, but no kind of counter. */
static bool is_counter(const struct perf_identity *event)
{
	struct perf_event_attr attr = identity_attr(event);

	if (attr.type == PERF_TYPE_SOFTWARE)
		return attr.config != PERF_COUNT_SW_DUMMY &&
		       attr.config != PERF_COUNT_SW_BPF_OUTPUT;
	return attr.type != PERF_TYPE_TRACEPOINT && attr.type != PERF_TYPE_BREAKPOINT &&
	       !streq(event->pmu, "kprobe") && !streq(event->pmu, "uprobe");
}

static void declare(struct journal *journal, const struct perf_snapshot *snapshot,
		    const struct pmu *pmu)
{
	const struct perf_identity *event = &snapshot->event;
	struct perf_event_attr attr = identity_attr(event);
	struct audit_record record = audit_record(OP_EVENT, snapshot->time_ns);
	bool raw = pmu && pmu->core && attr.type >= PERF_TYPE_RAW;
	bool one_core_type = pmu && pmu->core && pmus_count_core(&journal->pmus) > 1;
	autofree char *name = identity_name(event);

	record.schema = AUDIT_SCHEMA;
	record.id = event->id;
	record.cpu = event->cpu;
	record.event = (struct audit_declaration){
		.type = attr.type,
		.config = attr.config,
		.leader = event->leader_id == event->id ? 0 : event->leader_id,
		.owner = identity_owner(event),
		.watched = event->watched,
		.pinned = attr.pinned,
		.software = event->traits & TRAIT_SOFTWARE,
		.user_only = attr.exclude_kernel || attr.exclude_host,
		.partial = (event->traits & TRAIT_OF_TASK) && (event->cpu >= 0 || one_core_type),
		/* The first listing would have found it, unless its owner is out of sight. */
		.fresh = journal->listings && event->owner.pid,
		.hidden = !identity_is_wanted(event, journal->target),
	};
	record.event.must_advance =
		raw && !record.event.user_only && pmu_code_always_advances(attr.config);
	snprintf(record.event.name, AUDIT_TEXT_SIZE, "%s", name);
	snprintf(record.event.pmu, AUDIT_TEXT_SIZE, "%s", event->pmu);
	journal_add(journal, &record);
}

static struct known_event *get_to_know(struct journal *journal,
				       const struct perf_snapshot *snapshot)
{
	struct known_event *known = find_known(journal->events, snapshot->event.id);

	if (known || !is_counter(&snapshot->event))
		return known;
	known = xnew(struct known_event);
	known->id = snapshot->event.id;
	known->pmu = pmus_find(&journal->pmus, snapshot->event.pmu);
	hash_add(journal->events, id, known);
	declare(journal, snapshot, known->pmu);
	return known;
}

static void write_state(struct journal *journal, struct known_event *known)
{
	journal_add(journal, &known->state);
	known->unwritten = false;
	if (known->state.state == STATE_CLOSED) {
		known->closed_ns = known->state.time_ns;
		journal->closures++;
	}
}

void journal_snapshot(struct journal *journal, const struct perf_snapshot *snapshot,
		      enum snapshot_source source)
{
	struct known_event *known = get_to_know(journal, snapshot);
	struct audit_record record = audit_record(OP_STATE, snapshot->time_ns);
	bool changed;

	if (!known || known->closed_ns)
		return;
	record.id = known->id;
	record.state = snapshot->state;
	record.enabled_ns = snapshot->enabled_ns;
	record.running_ns = snapshot->running_ns;
	/* Nothing is locked, so it may be caught between two states. */
	if (record.state == STATE_COUNTING && snapshot->on_cpu < 0)
		record.state = STATE_WAITING;
	if (record.state == STATE_COUNTING) {
		record.cpu = snapshot->on_cpu;
		record.idx = snapshot->event.traits & TRAIT_SOFTWARE ? -1 : MAX(snapshot->idx, -1);
	}
	changed = !known->state.time_ns || record.state != known->state.state ||
		  record.cpu != known->state.cpu || record.idx != known->state.idx;
	known->listed |= source == SNAPSHOT_FROM_LIST;
	if (record.time_ns < known->state.time_ns && record.state != STATE_CLOSED)
		return;
	record.time_ns = MAX(record.time_ns, known->state.time_ns);
	known->state = record;
	known->unwritten = true;
	if (changed)
		write_state(journal, known);
}

static void write_closed(struct journal *journal, struct known_event *known, uint64_t time_ns)
{
	known->state.state = STATE_CLOSED;
	known->state.time_ns = time_ns;
	known->state.cpu = known->state.idx = -1;
	write_state(journal, known);
}

void journal_end_listing(struct journal *journal, uint64_t began_ns)
{
	for (struct known_event *known = journal->events; known; known = known->hh.next)
		if (!known->closed_ns && known->listed && known->state.time_ns < began_ns)
			write_closed(journal, known, began_ns);
	journal->listings++;
}

void journal_write_states(struct journal *journal)
{
	for (struct known_event *known = journal->events; known; known = known->hh.next)
		if (known->unwritten)
			write_state(journal, known);
}

bool journal_lacks_news(const struct journal *journal, uint64_t id, uint64_t since_ns)
{
	const struct known_event *known = find_known(journal->events, id);

	return !known || (!known->closed_ns && !known->listed && known->state.time_ns < since_ns);
}

bool journal_presume_closed(struct journal *journal, uint64_t id)
{
	struct known_event *known = find_known(journal->events, id);

	if (known && !known->closed_ns)
		write_closed(journal, known, now_ns());
	return known;
}

/*
 * The model forgets an event once it has reported its end. It would never forget one whose
 * introduction was lost, which has been counted.
 */
static bool is_followed(const struct journal *journal, uint64_t id)
{
	const struct known_event *known = find_known(journal->events, id);

	return known && !known->reported;
}

static struct audit_record record_about(enum audit_op op, const struct audit_key *key,
					uint64_t time_ns, int32_t idx)
{
	struct audit_record record = audit_record(op, time_ns);

	record.id = key->id;
	record.cpu = (int32_t)key->cpu;
	record.idx = MAX(idx, -1);
	return record;
}

void journal_step(struct journal *journal, const struct audit_step *step)
{
	enum audit_op op = step->kind == RECORD_START ? OP_START :
			   step->kind == RECORD_STOP  ? OP_STOP :
							OP_ERROR;
	struct audit_record record = record_about(op, &step->key, step->time_ns, step->idx);

	record.count = step->count;
	record.has_count = op == OP_START;
	record.reason = step->reason;
	record.culprit = step->culprit;
	if (is_followed(journal, record.id))
		journal_add(journal, &record);
}

void journal_still(struct journal *journal, const struct audit_still *still)
{
	struct audit_record record =
		record_about(OP_READ, &still->key, still->until_ns, still->idx);

	record.count = still->count;
	record.has_count = true;
	record.reads = still->reads;
	record.since_ns = still->since_ns;
	record.ran_ns = still->ran_ns;
	record.culprit = still->restarter;
	if (record.reads && is_followed(journal, record.id))
		journal_add(journal, &record);
}

static struct taken *taken_from(struct known_event *known, uint32_t cpu)
{
	vec_each(taken, &known->taken)
		if (taken->cpu == cpu)
			return taken;
	vec_push(&known->taken, (struct taken){ .cpu = cpu });
	return &known->taken.at[known->taken.len - 1];
}

/* Moves what `total` has beyond `taken` into `gain`. False if there is nothing. */
static bool take_gain(const struct audit_tally *total, struct audit_tally *taken,
		      struct audit_tally *gain)
{
	const __u64 *totals = (const __u64 *)total;
	__u64 *takings = (__u64 *)taken, *gains = (__u64 *)gain, any = 0;

	for (size_t i = 0; i < sizeof(*total) / sizeof(*totals); i++) {
		gains[i] = since(totals[i], takings[i]);
		takings[i] += gains[i];
		any |= gains[i];
	}
	return any;
}

void journal_counter(struct journal *journal, const struct audit_counter *counter, uint64_t now)
{
	const struct audit_key *key = &counter->still.key;
	struct known_event *known = find_known(journal->events, key->id);
	struct audit_record record = record_about(OP_TALLY, key, now, counter->idx);
	struct audit_tally total = counter->tally;
	struct taken *taken;

	/* If the ring had no room for its introduction, that was counted. */
	if (!known || known->reported)
		return;
	taken = taken_from(known, key->cpu);
	if (!counter->running && !counter->of_task && counter->reason != REASON_OWNER)
		total.stopped_ns[counter->reason % REASON_COUNT] +=
			since(known->closed_ns ?: now, counter->changed_ns);
	/* Older kernels also ask for one core type's events on the other type. */
	if (known->pmu && known->pmu->core && known->pmu->cpus.len &&
	    !cpu_list_has(&known->pmu->cpus, key->cpu))
		total.denied = 0;
	record.slots = counter->slots;
	if (take_gain(&total, &taken->tally, &record.tally) || counter->running)
		journal_add(journal, &record);
	if (counter->still.ran_ns >= STALL_MIN_NS && counter->still.until_ns > taken->read_ns)
		journal_still(journal, &counter->still);
	taken->read_ns = counter->still.until_ns;
}

bool journal_has_closed(const struct journal *journal, uint64_t id)
{
	const struct known_event *known = find_known(journal->events, id);

	return known && known->closed_ns &&
	       (known->reported || now_ns() > known->closed_ns + CLOSING_NS);
}

/* An event is remembered for one more report, by when the kernel's entries for it are gone. */
static void forget_closed(struct journal *journal)
{
	struct known_event *known, *next;

	HASH_ITER(hh, journal->events, known, next) {
		if (known->reported) {
			HASH_DEL(journal->events, known);
			free_known(known);
		} else {
			known->reported = known->closed_ns;
		}
	}
}

int journal_end_report(struct journal *journal, struct report *report)
{
	struct audit_record end = audit_record(OP_END, now_ns());

	report_add_loss(report, &records_not_saved, journal->not_saved);
	journal->not_saved = 0;
	vec_each(loss, &report->losses) {
		struct audit_record record = audit_record(OP_LOSS, 0);

		snprintf(record.text, sizeof(record.text), "%s", loss->kind->name);
		record.count = loss->count;
		journal_add(journal, &record);
	}
	end.last = report->last;
	journal_add(journal, &end);
	forget_closed(journal);
	return journal->saved ? outfile_flush(journal->saved) : 0;
}
