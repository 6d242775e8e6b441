#include "kwork/totals.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "kwork.skel.h"
#include "loader/iterator.h"
#include "loader/maps.h"
#include "loader/probes.h"

#define BASE_ROWS 1024
#define ROWS_PER_CPU 96
#define MOST_FOR_CPUS 12288
#define THREADS_PER_ROW 8 /* a thread's entry is that much smaller */
#define TURN_TRIES 500

static const struct kwork_config *config_of(const struct kwork_totals *totals)
{
	return &totals->skel->rodata->config;
}

void kwork_totals_open(struct kwork_totals *totals, struct kwork_bpf *skel,
		       struct kwork_names *names)
{
	const struct kwork_options *options = names->options;
	size_t count = possible_cpus(), traced = 0, rows;

	totals->skel = skel;
	totals->names = names;
	for (size_t cpu = 0; cpu < count; cpu++)
		vec_push(&totals->cpus, (struct kwork_cpu){ .traced = !options->cpus.len });
	vec_each(cpu, &options->cpus)
		totals->cpus.at[*cpu].traced = true;
	vec_each(cpu, &totals->cpus)
		traced += cpu->traced;
	rows = options->max_rows ?:
				   BASE_ROWS + room_for_cpus(ROWS_PER_CPU, 0,
							     MIN(ROWS_PER_CPU * traced, MOST_FOR_CPUS));
	bpf_map__set_max_entries(skel->maps.cpus, count);
	bpf_map__set_max_entries(skel->maps.slots, kwork_slot_index(count, 0, 0));
	bpf_map__set_max_entries(skel->maps.rows, rows);
	if (config_of(totals)->per_task)
		bpf_map__set_max_entries(skel->maps.tasks, rows * THREADS_PER_ROW);
}

int kwork_totals_set_up_cpus(struct kwork_totals *totals)
{
	const struct bpf_map *map = totals->skel->maps.cpus;
	autofree struct kwork_cpu_setup *state = xcalloc(1, bpf_map__value_size(map));

	for (uint32_t cpu = 0; cpu < totals->cpus.len; cpu++) {
		int err;

		*state = (struct kwork_cpu_setup){ cpu, !totals->cpus.at[cpu].traced };
		err = bpf_map_update_elem(bpf_map__fd(map), &cpu, state, BPF_ANY);
		if (err)
			return map_failed(err, map);
	}
	return 0;
}

static void note_edge(struct kwork_totals *totals, struct kwork_cpu *cpu,
		      const struct kwork_edge *edge)
{
	const struct kwork_split *was = &cpu->last.unlisted, *is = &edge->unlisted;

	split_add(&totals->unlisted,
		  &(struct kwork_split){ is->task_ns - was->task_ns, is->irq_ns - was->irq_ns,
					 is->softirq_ns - was->softirq_ns });
	totals->first_turn_ns = MIN(totals->first_turn_ns, edge->at_ns);
	cpu->last = *edge;
	if (!cpu->first.at_ns)
		cpu->first = *edge;
}

/* Has a CPU change epochs. */
static int turn(struct kwork_totals *totals, uint32_t number)
{
	struct kwork_cpu *cpu = &totals->cpus.at[number];
	struct kwork_bpf *skel = totals->skel;
	int err;

	cpu->finished = cpu->epoch;
	skel->bss->insist = false;
	err = program_call_on(skel->progs.turn, number, TURN_TRIES);
	if (err == -EBUSY) {
		skel->bss->insist = true;
		err = program_call_on(skel->progs.turn, number, 1);
	}
	if (err == -ENXIO)
		return 0; /* it is offline, and fills neither */
	if (err)
		return log_error(err, "cannot collect from CPU %u: %m; run again with -v", number);
	cpu->epoch ^= 1;
	note_edge(totals, cpu, &skel->bss->edge);
	return 0;
}

static struct kwork_total *total_at(struct kwork_totals *totals, struct kwork_name name,
				    uint32_t cpu, bool may_refuse)
{
	size_t room =
		bpf_map__max_entries(totals->skel->maps.rows) + KWORK_SLOTS * totals->cpus.len;
	struct kwork_place place = { name, cpu };
	struct kwork_total *total = hash_find(totals->rows, &place);

	if (total || (may_refuse && HASH_COUNT(totals->rows) >= room))
		return total;
	total = xnew(struct kwork_total);
	total->place = place;
	hash_add(totals->rows, place, total);
	return total;
}

static void add_row(struct kwork_total *total, const struct kwork_row *row)
{
	struct kwork_sums *sums = &total->sums;

	if (row->sums.count && row->sums.max_ns >= sums->max_ns) {
		sums->max_ns = row->sums.max_ns;
		sums->max_start_ns = row->sums.max_start_ns;
		sums->max_end_ns = row->sums.max_end_ns;
	}
	sums->count += row->sums.count;
	sums->total_ns += row->sums.total_ns;
	sums->elapsed_ns += row->sums.elapsed_ns;
	sums->inactive_ns += row->sums.inactive_ns;
	sums->unhandled += row->sums.unhandled;
	histogram_add(&total->histogram, row->buckets);
}

static struct kwork_name name_of_slot(struct kwork_names *names, uint32_t slot)
{
	static const char no_label[KWORK_LABEL_SIZE];
	struct kwork_id id = { .source = SOURCE_SOFTIRQ, .number = slot };

	if (slot >= SLOT_OVERFLOW)
		return kwork_overflow_name(kwork_type_of(slot - SLOT_OVERFLOW));
	if (slot >= SLOT_VECTOR)
		id = (struct kwork_id){ .source = SOURCE_VECTOR, .number = slot - SLOT_VECTOR };
	return kwork_name_of(names, &id, no_label);
}

static int fetch_slots(struct kwork_totals *totals, uint32_t cpu, uint32_t epoch)
{
	static const struct kwork_row blank;
	const struct bpf_map *map = totals->skel->maps.slots;

	for (uint32_t slot = 0; slot < KWORK_SLOTS; slot++) {
		uint32_t index = kwork_slot_index(cpu, epoch, slot);
		struct kwork_row row;
		int err = bpf_map_lookup_elem(bpf_map__fd(map), &index, &row);

		if (!err && !row.sums.count && !row.sums.total_ns)
			continue;
		err = err ?: bpf_map_update_elem(bpf_map__fd(map), &index, &blank, BPF_ANY);
		if (err)
			return map_failed(err, map);
		add_row(total_at(totals, name_of_slot(totals->names, slot), cpu, false), &row);
	}
	return 0;
}

static void take_total(void *context, const void *row_key, void *value)
{
	struct kwork_totals *totals = context;
	const struct kwork_key *key = row_key;
	const struct kwork_row *row = value;
	struct kwork_name name = kwork_name_of(totals->names, &key->id, row->label);
	struct kwork_total *total = total_at(totals, name, key->cpu, true);

	if (!total) {
		total = total_at(totals, kwork_overflow_name(name.type), key->cpu, false);
		totals->rows_folded += MAX(row->sums.count, 1);
	}
	add_row(total, row);
}

static void take_thread(void *context, const void *task_key, void *value)
{
	struct kwork_totals *totals = context;
	const struct kwork_key *key = task_key;
	const struct kwork_task *task = value;
	struct kwork_thread *thread = hash_find(totals->threads, &key->id.number);

	if (!thread &&
	    HASH_COUNT(totals->threads) >= bpf_map__max_entries(totals->skel->maps.tasks)) {
		split_add(&totals->unlisted, &task->split);
		totals->threads_folded++;
	} else if (!thread) {
		thread = xnew(struct kwork_thread);
		thread->key = key->id.number;
		thread->task = *task;
		hash_add(totals->threads, key, thread);
	} else {
		split_add(&thread->task.split, &task->split);
		if (task->seen_ns > thread->task.seen_ns) {
			thread->task.seen_ns = task->seen_ns;
			memcpy(thread->task.comm, task->comm, COMM_SIZE);
		}
	}
}

static bool is_finished(void *context, const void *entry_key)
{
	const struct kwork_totals *totals = context;
	const struct kwork_key *key = entry_key;

	return key->epoch == totals->cpus.at[key->cpu].finished;
}

int kwork_totals_fetch(struct kwork_totals *totals)
{
	const struct map_drain rows = { is_finished, take_total, totals, NULL };
	const struct map_drain threads = { is_finished, take_thread, totals, NULL };
	int err = 0;

	totals->first_turn_ns = now_ns();
	for (uint32_t cpu = 0; cpu < totals->cpus.len && !err; cpu++)
		if (totals->cpus.at[cpu].traced)
			err = turn(totals, cpu);
	totals->fetched_ns = now_ns();
	for (uint32_t cpu = 0; cpu < totals->cpus.len && !err; cpu++)
		if (totals->cpus.at[cpu].traced)
			err = fetch_slots(totals, cpu, totals->cpus.at[cpu].finished);
	err = err ?: map_drain(totals->skel->maps.rows, &rows);
	return err ?: map_drain(totals->skel->maps.tasks, &threads);
}

void kwork_totals_reset(struct kwork_totals *totals)
{
	hash_free(totals->rows, free);
	hash_free(totals->threads, free);
	totals->unlisted = (struct kwork_split){};
	totals->rows_folded = totals->threads_folded = 0;
	totals->start_ns = totals->first_turn_ns;
	vec_each(cpu, &totals->cpus)
		cpu->first = cpu->last;
}

void kwork_totals_close(struct kwork_totals *totals)
{
	hash_free(totals->rows, free);
	hash_free(totals->threads, free);
	vec_free(&totals->cpus);
}
