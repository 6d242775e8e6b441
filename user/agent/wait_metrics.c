#include "agent/wait_metrics.h"

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/intern.h"
#include "base/util.h"
#include "model/wait_kind.h"
#include "sys/cgroup.h"

static const struct metric blocked = {
	.name = "blocked_seconds_total",
	.help = "Time that threads were blocked, by what they waited for.",
	.labels = { "kind" },
};

static const struct metric queued = {
	.name = "runqueue_seconds_total",
	.help = "Time that threads were ready to run, but had no CPU.",
	.labels = { "kind" },
};

static const struct metric cgroup_blocked = {
	.name = "cgroup_blocked_seconds_total",
	.help = "Time that a cgroup's own threads were blocked, by what they waited for.",
	.labels = { "kind", "cgroup", "container_id", "pod_uid", "unit" },
};

static const struct metric cgroup_queued = {
	.name = "cgroup_runqueue_seconds_total",
	.help = "Time that a cgroup's own threads were ready to run, but had no CPU.",
	.labels = { "kind", "cgroup", "container_id", "pod_uid", "unit" },
};

static const struct metric lock_waits = {
	.name = "lock_waits_total",
	.help = "Waits for a lock that have ended.",
};

static const struct metric lock_time = {
	.name = "lock_wait_seconds_total",
	.help = "Time that threads were blocked on locks.",
};

struct cgroup_series {
	char *path; /* NULL for the sum of all */
	uint64_t seen_ns;
	struct series *by_kind[WAIT_KINDS];
	UT_hash_handle hh;
};

static bool is_queue(enum wait_kind kind)
{
	return kind == WAIT_CPU_QUEUE || kind == WAIT_CPU_LIMIT;
}

static struct series *new_series(struct metrics *metrics, const char *path, enum wait_kind kind)
{
	autofree char *text = path ? escape(path, ESCAPE_UTF8) : NULL;
	const char *name = wait_kind_name(kind);
	struct cgroup_owner owner;

	if (!path)
		return series_of(metrics, is_queue(kind) ? &queued : &blocked, LABELS(name));
	cgroup_owner_of(path, &owner);

	autofree char *unit = escape(owner.unit, ESCAPE_UTF8);

	return series_of(metrics, is_queue(kind) ? &cgroup_queued : &cgroup_blocked,
			 LABELS(name, text, owner.container_id, owner.pod_uid, unit));
}

static void add_time(struct metrics *metrics, struct cgroup_series *cgroup, enum wait_kind kind,
		     uint64_t ns)
{
	if (!cgroup->by_kind[kind])
		cgroup->by_kind[kind] = new_series(metrics, cgroup->path, kind);
	cgroup->by_kind[kind]->value += seconds(ns);
}

static struct cgroup_series *new_cgroup(const char *path)
{
	struct cgroup_series *cgroup = xnew(struct cgroup_series);

	cgroup->path = path ? xstrdup(path) : NULL;
	return cgroup;
}

static void free_cgroup(struct cgroup_series *cgroup)
{
	if (cgroup)
		free(cgroup->path);
	free(cgroup);
}

struct wait_metrics wait_metrics_new(struct metrics *metrics, size_t max_cgroups,
				     uint64_t retire_ns)
{
	return (struct wait_metrics){ .metrics = metrics,
				      .max_cgroups = max_cgroups,
				      .retire_ns = retire_ns };
}

/* These exist from the start, as a rate misses whatever a series is born with. */
void wait_metrics_open(struct wait_metrics *self)
{
	self->all = new_cgroup(NULL);
	self->other = new_cgroup(LABEL_OTHER);
	series_of(self->metrics, &lock_waits, NULL);
	series_of(self->metrics, &lock_time, NULL);
	for (int kind = 0; kind < WAIT_KINDS; kind++) {
		add_time(self->metrics, self->all, kind, 0);
		add_time(self->metrics, self->other, kind, 0);
	}
}

static struct cgroup_series *find_cgroup(const struct wait_metrics *self, const char *path)
{
	struct cgroup_series *cgroup = NULL;

	if (path)
		HASH_FIND_STR(self->cgroups, path, cgroup);
	return cgroup;
}

/*
 * Even a thread that only sleeps is in every report, so a cgroup that is not has none left. It
 * makes room early for one of the `wanted`, but only once its last values have been fetched.
 */
static void retire_dead(struct wait_metrics *self, uint64_t now, size_t wanted)
{
	struct cgroup_series *cgroup, *next;

	HASH_ITER(hh, self->cgroups, cgroup, next) {
		bool crowded = HASH_COUNT(self->cgroups) + wanted > self->max_cgroups;

		if (cgroup->seen_ns == now || (now - cgroup->seen_ns < self->retire_ns &&
					       !(crowded && cgroup->seen_ns <= self->scraped_ns)))
			continue;
		for (int kind = 0; kind < WAIT_KINDS; kind++)
			series_retire(cgroup->by_kind[kind]);
		HASH_DEL(self->cgroups, cgroup);
		free_cgroup(cgroup);
	}
}

/* Returns how many of the profile's cgroups are new. */
static size_t mark_seen(struct wait_metrics *self, const struct profile *profile, uint64_t now)
{
	cleanup_with(pool_free) struct pool newcomers = {};
	size_t count = 0;

	for (const struct wait_row *row = profile->rows; row; row = row->hh.next) {
		struct cgroup_series *cgroup = find_cgroup(self, row->who.cgroup);
		size_t before = newcomers.bytes;

		if (cgroup)
			cgroup->seen_ns = now;
		else if (row->who.cgroup)
			intern(&newcomers, row->who.cgroup);
		count += newcomers.bytes > before;
	}
	return count;
}

static struct cgroup_series *admit(struct wait_metrics *self, const char *path, uint64_t now)
{
	struct cgroup_series *cgroup = find_cgroup(self, path);

	if (cgroup || !path || HASH_COUNT(self->cgroups) >= self->max_cgroups)
		return cgroup ?: self->other;
	cgroup = new_cgroup(path);
	cgroup->seen_ns = now;
	HASH_ADD_KEYPTR(hh, self->cgroups, cgroup->path, strlen(cgroup->path), cgroup);
	return cgroup;
}

static void add_to_both(struct wait_metrics *self, struct cgroup_series *cgroup,
			enum wait_kind kind, uint64_t ns)
{
	add_time(self->metrics, self->all, kind, ns);
	add_time(self->metrics, cgroup, kind, ns);
}

static void add_lock_waits(struct metrics *metrics, const struct wait_row *row)
{
	series_of(metrics, &lock_waits, NULL)->value +=
		wait_goes_on(&row->who) ? 0 : (double)row->times.count;
	series_of(metrics, &lock_time, NULL)->value += seconds(row->times.blocked_ns);
}

void wait_metrics_add(struct wait_metrics *self, const struct profile *profile, uint64_t end_ns)
{
	/* Largest first, so that what room there is goes to the cgroups that last. */
	ranked_rows rows = profile_ranked(profile);

	retire_dead(self, end_ns, mark_seen(self, profile, end_ns));
	vec_each(at, &rows) {
		const struct wait_row *row = *at;
		struct cgroup_series *cgroup = admit(self, row->who.cgroup, end_ns);

		if (row->times.blocked_ns && !row->who.sampled) {
			enum wait_kind kind = wait_kind_of(&row->who);

			add_to_both(self, cgroup, is_queue(kind) ? WAIT_OTHER : kind,
				    row->times.blocked_ns);
			if (kind == WAIT_LOCK)
				add_lock_waits(self->metrics, row);
		}
		if (row->times.runq_ns)
			add_to_both(self, cgroup, queue_kind_of(&row->who), row->times.runq_ns);
	}
	vec_free(&rows);
}

void wait_metrics_free(struct wait_metrics *self)
{
	hash_free(self->cgroups, free_cgroup);
	free_cgroup(take_ptr(self->all));
	free_cgroup(take_ptr(self->other));
}
