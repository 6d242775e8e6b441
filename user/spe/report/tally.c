#include "spe/report/tally.h"

#include "base/cleanup.h"

#define FIRST_SLOTS 1024
#define CACHE_LINE 64

struct spe_entry {
	struct spe_row_key key;
	uint32_t events;
	bool continues_row; /* once they are sorted: it has the key of the one before */
	struct spe_cell cell;
};

/* Open addressing, as uthash's chains could not be fetched ahead. */
struct spe_slot {
	uint64_t hash;
	struct spe_entry *entry;
};

/* With its share of the slots and of the list, and malloc's own. */
#define ENTRY_COST (sizeof(struct spe_entry) + 3 * sizeof(struct spe_slot) + 32)

void spe_tally_init(struct spe_tally *tally, uint64_t budget)
{
	*tally = (struct spe_tally){
		.budget = (int64_t)budget,
		.kept_for_histograms = (int64_t)budget / 4,
		.slots = xcalloc(FIRST_SLOTS, sizeof(struct spe_slot)),
		.slot_count = FIRST_SLOTS,
	};
}

static void free_entries(spe_entries *entries)
{
	vec_each(entry, entries) {
		spe_cell_free(&(*entry)->cell);
		free(*entry);
	}
	vec_free(entries);
}

void spe_tally_free(struct spe_tally *tally)
{
	free_entries(&tally->entries);
	free_entries(&tally->overflow);
	free(tally->slots);
	for (size_t i = 0; i < ARRAY_SIZE(tally->totals); i++)
		spe_cell_free(&tally->totals[i]);
}

static uint64_t hash_of(const struct spe_sample *sample)
{
	const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
	const struct spe_row_key *key = &sample->key;
	uint64_t names = (uintptr_t)key->symbol + 3 * (uintptr_t)key->dso +
			 5 * (uintptr_t)key->source + 9 * (uintptr_t)key->comm;
	uint64_t task = ((uint64_t)key->pid << 20) + key->tid + ((uint64_t)key->cpu << 44);
	uint64_t rest =
		sample->events + ((uint64_t)key->line << 32) + ((uint64_t)key->data_source << 46);
	uint64_t hash = ((((names * golden + key->offset) * golden + key->address) * golden +
			  task) * golden +
			 rest);

	hash = (hash ^ hash >> 32) * golden;
	return hash ^ hash >> 32;
}

/* The first from `index` on that has this hash, or is free. */
static struct spe_slot *probe(const struct spe_tally *tally, uint64_t hash, size_t index)
{
	for (;; index++) {
		struct spe_slot *slot = &tally->slots[index & (tally->slot_count - 1)];

		if (!slot->entry || slot->hash == hash)
			return slot;
	}
}

static void double_slots(struct spe_tally *tally)
{
	struct spe_slot *old = tally->slots;
	size_t count = tally->slot_count;

	tally->slot_count *= 2;
	tally->slots = xcalloc(tally->slot_count, sizeof(*old));
	for (size_t i = 0; i < count; i++) {
		size_t index = old[i].hash & (tally->slot_count - 1);

		if (!old[i].entry)
			continue;
		while (tally->slots[index].entry)
			index = (index + 1) & (tally->slot_count - 1);
		tally->slots[index] = old[i];
	}
	free(old);
}

static struct spe_entry *add_entry(spe_entries *entries, const struct spe_sample *sample)
{
	struct spe_entry *entry = xnew(struct spe_entry);

	entry->key = sample->key;
	entry->events = sample->events;
	vec_push(entries, entry);
	return entry;
}

/* NULL if it would be a new one, and there is no room. */
static struct spe_entry *find_entry(struct spe_tally *tally, const struct spe_sample *sample,
				    uint64_t hash)
{
	struct spe_slot *slot = probe(tally, hash, hash);

	for (; slot->entry; slot = probe(tally, hash, slot - tally->slots + 1))
		if (slot->entry->events == sample->events &&
		    !memcmp(&slot->entry->key, &sample->key, sizeof(sample->key)))
			return slot->entry;
	if (tally->budget < tally->kept_for_histograms)
		return NULL;
	tally->budget -= ENTRY_COST;
	*slot = (struct spe_slot){ hash, add_entry(&tally->entries, sample) };
	return slot->entry;
}

static void add_overflow(struct spe_tally *tally, const struct spe_sample *sample)
{
	struct spe_entry *entry = NULL;
	int64_t unlimited = INT64_MAX;

	tally->overflowed++;
	vec_each(known, &tally->overflow)
		entry = (*known)->events == sample->events ? *known : entry;
	entry = entry ?: add_entry(&tally->overflow, sample);
	spe_cell_add(&entry->cell, sample->measures, &unlimited);
}

void spe_tally_add(struct spe_tally *tally, const struct spe_sample *samples, size_t count)
{
	struct spe_entry *entries[SPE_BATCH];
	uint64_t hashes[SPE_BATCH];

	if (tally->entries.len + count > tally->slot_count / 2)
		double_slots(tally);
	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_of(&samples[i]);
		__builtin_prefetch(&tally->slots[hashes[i] & (tally->slot_count - 1)]);
	}
	for (size_t i = 0; i < count; i++) {
		const char *entry = (const char *)probe(tally, hashes[i], hashes[i])->entry;

		for (size_t at = 0; entry && at < sizeof(struct spe_entry) + CACHE_LINE;
		     at += CACHE_LINE)
			__builtin_prefetch(entry + MIN(at, sizeof(struct spe_entry) - 1));
	}
	for (size_t i = 0; i < count; i++) {
		entries[i] = find_entry(tally, &samples[i], hashes[i]);
		if (entries[i])
			spe_cell_prefetch(&entries[i]->cell, samples[i].measures);
	}
	for (size_t i = 0; i < count; i++) {
		if (entries[i])
			spe_cell_add(&entries[i]->cell, samples[i].measures, &tally->budget);
		else
			add_overflow(tally, &samples[i]);
	}
}

static int compare_text(const char *a, const char *b)
{
	return a == b ? 0 : !a || !b ? compare(!b, !a) : strcmp(a, b);
}

/* By what the rows say, so that the order of ties does not depend on that of the file. */
static int by_key(const void *left, const void *right)
{
	const struct spe_row_key *a = &(*(struct spe_entry *const *)left)->key;
	const struct spe_row_key *b = &(*(struct spe_entry *const *)right)->key;
	int order = compare_text(a->symbol, b->symbol) ?: compare_text(a->dso, b->dso);

	order = order ?: compare_text(a->source, b->source) ?: compare(a->line, b->line);
	order = order ?: compare(a->offset, b->offset) ?: compare(a->pid, b->pid);
	order = order ?: compare(a->tid, b->tid) ?: compare_text(a->comm, b->comm);
	order = order ?: compare(a->cpu, b->cpu) ?: compare(a->has_address, b->has_address);
	return order ?: compare(a->address, b->address) ?: compare(a->data_source, b->data_source);
}

static void add_to_totals(struct spe_tally *tally, const struct spe_entry *entry)
{
	for (uint32_t events = entry->events; events; events &= events - 1)
		spe_cell_merge(&tally->totals[__builtin_ctz(events)], &entry->cell);
}

void spe_tally_settle(struct spe_tally *tally)
{
	const struct spe_entry *last = NULL;

	free(take_ptr(tally->slots));
	vec_sort(&tally->entries, by_key);
	vec_each(each, &tally->entries) {
		struct spe_entry *entry = *each;

		entry->continues_row = last && !memcmp(&last->key, &entry->key, sizeof(entry->key));
		add_to_totals(tally, entry);
		last = entry;
	}
	vec_each(entry, &tally->overflow)
		add_to_totals(tally, *entry);
}

static int most_first(const void *left, const void *right)
{
	const struct spe_row *a = left, *b = right;

	return compare(b->samples, a->samples) ?: compare(a->entries, b->entries);
}

spe_rows spe_tally_ranked(const struct spe_tally *tally, size_t event)
{
	struct spe_entry *const *entries = tally->entries.at;
	spe_rows rows = {};

	for (size_t i = 0; i < tally->entries.len;) {
		struct spe_row row = { &entries[i]->key, .event = event, .entries = &entries[i] };

		do {
			row.count++;
			if (entries[i]->events >> event & 1) {
				row.samples += entries[i]->cell.samples;
				row.starved |= entries[i]->cell.starved;
			}
		} while (++i < tally->entries.len && entries[i]->continues_row);
		if (row.samples)
			vec_push(&rows, row);
	}
	vec_sort(&rows, most_first);
	return rows;
}

void spe_tally_sum_overflow(const struct spe_tally *tally, size_t event, struct spe_cell *sum)
{
	vec_each(entry, &tally->overflow)
		if ((*entry)->events >> event & 1)
			spe_cell_merge(sum, &(*entry)->cell);
}

void spe_row_sum(const struct spe_row *row, struct spe_cell *sum)
{
	for (size_t i = 0; i < row->count; i++)
		if (row->entries[i]->events >> row->event & 1)
			spe_cell_prefetch_whole(&row->entries[i]->cell);
	for (size_t i = 0; i < row->count; i++)
		if (row->entries[i]->events >> row->event & 1)
			spe_cell_merge(sum, &row->entries[i]->cell);
}
