#include "agent/history/upkeep.h"

#include "agent/history/condense.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
/* Steps keep all their detail for at least so long. */
#define RECENT_NS (10 * MINUTE_NS)
/* A step goes once all of it is too old, so none is longer than one part in so many of that age. */
#define STEPS_IN_RETENTION 8
#define SWEEP_EVERY_NS (6 * HOUR_NS)
#define LEAST_TO_SWEEP 5000
/* The log of changes, and pages that are about to be given back, need room as well. */
#define SPARE_BYTES (4U << 20)

static const struct {
	uint64_t period_ns;
	size_t facts[SUBJECT_LOSSES];
} tiers[TIERS] = {
	[TIER_RECENT] = { 0, { 1500, 600, 64 } },
	[TIER_SECONDS] = { 0, { 80, 36, 6 } },
	[TIER_MINUTES] = { 5 * MINUTE_NS, { 600, 250, 32 } },
	[TIER_HOUR] = { HOUR_NS, { 1500, 600, 64 } },
	[TIER_HALF_DAY] = { 12 * HOUR_NS, { 2500, 1000, 64 } },
};

size_t most_facts(enum tier tier, enum subject subject)
{
	return subject == SUBJECT_LOSSES ? SIZE_MAX : tiers[tier].facts[subject];
}

static struct history_step write_sum(struct dictionary *dictionary, const step_list *parts,
				     enum tier tier, int64_t parent)
{
	struct history_step sum = { .tier = tier, .span = parts->at[0].span };
	struct db *db = dictionary->db;

	vec_each(part, parts)
		sum.span.to = MAX(sum.span.to, part->span.to);
	sum.id = step_create(db, tier, sum.span, parent);
	for (enum subject subject = 0; subject < SUBJECTS; subject++) {
		struct fact *facts = NULL;

		facts_read_all(&facts, db, parts, subject);
		facts_condense(&facts, dictionary, most_facts(tier, subject));
		facts_write(&facts, db, sum.id, subject);
		facts_free(&facts);
	}
	return sum;
}

/* Recent steps become its children as thinner copies. */
static void give_parent(struct dictionary *dictionary, const step_list *children, enum tier tier)
{
	int64_t parent = write_sum(dictionary, children, tier, 0).id;

	vec_each(child, children) {
		if (child->tier == TIER_RECENT) {
			write_sum(dictionary, &(step_list){ child, 1, 1 }, TIER_SECONDS, parent);
			step_delete(dictionary->db, child);
		} else {
			db_run(dictionary->db, "UPDATE steps SET parent = ? WHERE id = ?",
			       DB_NUMBER(parent), DB_NUMBER(child->id));
		}
	}
}

/* Sums the earliest of the tier's periods that is over. A day without an agent leaves only one. */
static bool roll_up(struct upkeep *self, enum tier tier, uint64_t now)
{
	enum tier below = tier == TIER_MINUTES ? TIER_RECENT : tier - 1;
	step_list roots = steps_below(self->dictionary->db, NULL, ALL_TIME), children = {};
	uint64_t period_ns = tiers[tier].period_ns, end = 0;
	bool due;

	vec_each(root, &roots) {
		if (root->tier != below)
			continue;
		end = end ?: (root->span.from / period_ns + 1) * period_ns;
		if (root->span.from < end)
			vec_push(&children, *root);
	}
	due = children.len && end + RECENT_NS <= now;
	if (due)
		give_parent(self->dictionary, &children, tier);
	vec_free(&children);
	vec_free(&roots);
	return due && !self->dictionary->db->error;
}

static void delete_children(struct db *db, int64_t parent)
{
	step_list children =
		steps_below(db, &(struct history_step){ .id = parent, .tier = TIERS }, ALL_TIME);

	vec_each(child, &children)
		step_delete(db, child);
	vec_free(&children);
}

/* The earliest step with children of `tier` that ended by `before`; 0 if there is none. */
static int64_t earliest_parent(struct db *db, enum tier tier, uint64_t before)
{
	return db_run(
		db,
		"SELECT id FROM steps WHERE tier = ?1 + 1 AND to_ns <= ?2 AND EXISTS (SELECT 1 "
		"FROM steps AS child WHERE child.parent = steps.id AND child.tier = ?1) "
		"ORDER BY from_ns LIMIT 1",
		DB_NUMBER(tier), DB_NUMBER(before));
}

/* The newest step always stays. Returns whether any went. */
static bool delete_roots(struct db *db, uint64_t before, size_t most)
{
	step_list roots = steps_below(db, NULL, ALL_TIME);
	uint64_t oldest;
	size_t gone = 0;

	while (gone + 1 < roots.len && gone < most && roots.at[gone].span.to <= before)
		step_delete(db, &roots.at[gone++]);
	oldest = gone ? roots.at[gone].span.from : 0;
	vec_free(&roots);
	if (!gone)
		return false;
	db_run(db, "DELETE FROM runs WHERE to_ns <= ?", DB_NUMBER(oldest));
	db_run(db, "UPDATE runs SET from_ns = ?1 WHERE from_ns < ?1", DB_NUMBER(oldest));
	db_run(db, "DELETE FROM stalls WHERE until_ns <= ?", DB_NUMBER(oldest));
	db_run(db, "DELETE FROM findings WHERE to_ns <= ?", DB_NUMBER(oldest));
	return true;
}

static void sweep(struct upkeep *self, uint64_t now)
{
	dictionary_sweep(self->dictionary);
	self->swept_at = now;
	self->entries = db_run(self->dictionary->db, "SELECT (SELECT count(*) FROM sites) + "
						     "(SELECT count(*) FROM stacks)");
}

/* Detail goes before time does, so that the totals reach back as far as they can. */
static bool drop_least_needed(struct upkeep *self)
{
	struct db *db = self->dictionary->db;
	uint64_t in_stalls = db_run(db, "SELECT sum(length(detail)) FROM stalls");

	if (in_stalls > self->retention.bytes / 4) {
		db_run(db, "DELETE FROM stalls WHERE rowid IN (SELECT rowid FROM stalls "
			   "ORDER BY until_ns LIMIT (SELECT count(*) / 8 + 1 FROM stalls))");
		return true;
	}
	for (enum tier tier = TIER_SECONDS; tier < TIER_HALF_DAY; tier++) {
		int64_t parent = earliest_parent(db, tier, INT64_MAX);

		if (parent) {
			delete_children(db, parent);
			return true;
		}
	}
	return delete_roots(db, INT64_MAX, 1);
}

/* It makes room for some time to come, as each round ends with a sweep. */
static void keep_to_size(struct upkeep *self, uint64_t now)
{
	struct db *db = self->dictionary->db;
	uint64_t room = self->retention.bytes - (db->path ? SPARE_BYTES : 0);

	if (db_bytes(db) <= room)
		return;
	sweep(self, now);
	while (db_bytes(db) > room - room / 10 && !db->error) {
		uint64_t goal = db_bytes(db) - MIN(db_bytes(db), room / 20);
		uint64_t before = self->trimmed;

		while (db_bytes(db) > goal && !db->error && drop_least_needed(self))
			self->trimmed++;
		sweep(self, now);
		if (self->trimmed == before)
			break;
	}
	db_run(db, "PRAGMA incremental_vacuum");
}

void upkeep_run(struct upkeep *self, uint64_t now)
{
	struct db *db = self->dictionary->db;
	bool rolled = false;
	int64_t parent;

	delete_roots(db, now - MIN(self->retention.ns, now), SIZE_MAX);
	for (enum tier tier = TIER_MINUTES; tier < TIERS; tier++)
		while (tiers[tier].period_ns * STEPS_IN_RETENTION <= self->retention.ns &&
		       roll_up(self, tier, now))
			rolled = true;
	while (rolled && (parent = earliest_parent(db, TIER_SECONDS, now - MIN(DAY_NS, now))))
		delete_children(db, parent);
	self->swept_at = self->swept_at ?: now;
	if (self->dictionary->added > MAX(self->entries, LEAST_TO_SWEEP) ||
	    now > self->swept_at + SWEEP_EVERY_NS)
		sweep(self, now);
	keep_to_size(self, now);
}
