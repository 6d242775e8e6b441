#include "agent/kept.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "model/idle.h"

static const struct loss_kind no_room = {
	"history_full",
	"the smallest rows found no room in the agent's memory, and are summed under " SUMMED_NAME
	"; ask for a shorter time, or trace fewer targets",
};

struct copied {
	const struct stack *original, *copy;
	UT_hash_handle hh;
};

/* Most rows share their stacks, so each is copied once for a report. */
struct copier {
	struct pool *pool;
	unsigned int details;
	struct copied *stacks;
};

struct kept *kept_new(const char *command, uint64_t start_ns, unsigned int details)
{
	struct kept *kept = xnew(struct kept);

	report_init(&kept->report, command, start_ns, start_ns);
	kept->report.profile = &kept->profile;
	kept->details = details;
	kept->holders = 1;
	return kept;
}

size_t kept_bytes(const struct kept *kept)
{
	return kept->pool.bytes + HASH_COUNT(kept->profile.rows) * sizeof(struct wait_row);
}

void kept_free(struct kept *kept)
{
	if (!kept || --kept->holders)
		return;
	report_free(&kept->report);
	profile_clear(&kept->profile);
	pool_free(&kept->pool);
	free(kept);
}

static struct copier copier_for(struct kept *kept)
{
	return (struct copier){ &kept->pool, kept->details, NULL };
}

static void copier_forget(struct copier *copier)
{
	hash_free(copier->stacks, free);
}

static const char *copy_text(struct pool *pool, const char *text)
{
	return text ? intern(pool, text) : NULL;
}

static const struct stack *copy_stack(struct copier *copier, const struct stack *stack)
{
	struct copied *known = hash_find(copier->stacks, &stack);

	if (!known) {
		known = xnew(struct copied);
		known->original = stack;
		known->copy =
			stack_copy(copier->pool, stack,
				   copier->details & KEEP_PLACES ? DETAIL_PLACE : DETAIL_LINE);
		hash_add(copier->stacks, original, known);
	}
	return known->copy;
}

static struct party copy_party(struct copier *copier, const struct party *party)
{
	return (struct party){ .name = copy_text(copier->pool, party->name),
			       .user = copy_stack(copier, party->user),
			       .kernel = copy_stack(copier, party->kernel),
			       .pid = copier->details & KEEP_ALL_IDS ? party->pid : 0,
			       .tid = copier->details & KEEP_ALL_IDS ? party->tid : 0 };
}

static const struct object *copy_object(struct copier *copier, const struct object *object)
{
	struct object copy;

	if (!object || !(copier->details & KEEP_OBJECTS))
		return NULL;
	copy = *object;
	if (!(copier->details & KEEP_ALL_IDS))
		copy.holder.pid = copy.holder.tid = 0;
	return object_intern(copier->pool, &copy);
}

static struct wait_identity copy_identity(struct copier *copier, struct wait_identity who)
{
	uint32_t pid = who.sleeper.pid;

	who.sleeper = copy_party(copier, &who.sleeper);
	if (copier->details & KEEP_PID)
		who.sleeper.pid = pid;
	who.waker = copy_party(copier, &who.waker);
	who.cgroup = copy_text(copier->pool, who.cgroup);
	who.object = copy_object(copier, who.object);
	who.chain = NULL;
	return who;
}

static void add_copy(struct kept *kept, struct copier *copier, const struct wait_row *row)
{
	const struct wait_identity who = copy_identity(copier, row->who);

	profile_add(&kept->profile, &who, &row->times);
}

static void add_to_other(struct kept *kept, const struct wait_row *row)
{
	struct wait_identity who =
		summed_identity(&kept->pool, wait_kind_of(&row->who), wait_looks_idle(&row->who));

	who.cgroup = copy_text(&kept->pool, row->who.cgroup);
	who.throttled = row->who.throttled;
	profile_add(&kept->profile, &who, &row->times);
	report_add_loss(&kept->report, &no_room, 1);
}

/* Keeps the largest rows, in half of the room. */
static void shrink(struct kept *kept)
{
	cleanup_with(profile_clear) struct profile old = kept->profile;
	cleanup_with(pool_free) struct pool old_pool = kept->pool;
	cleanup_with(copier_forget) struct copier copier = copier_for(kept);
	ranked_rows rows = profile_ranked(&old);

	kept->profile.rows = NULL;
	kept->pool = (struct pool){};
	vec_each(row, &rows) {
		if (kept_bytes(kept) < KEPT_BYTES / 2)
			add_copy(kept, &copier, *row);
		else
			add_to_other(kept, *row);
	}
	vec_free(&rows);
}

void kept_add(struct kept *kept, const struct report *report, const struct profile *profile)
{
	cleanup_with(copier_forget) struct copier copier = copier_for(kept);

	kept->report.end_ns = report->end_ns;
	kept->report.provenance = report->provenance;
	kept->profile.wall = profile->wall;
	vec_each(loss, &report->losses)
		report_add_loss(&kept->report, loss->kind, loss->count);
	for (const struct wait_row *row = profile->rows; row; row = row->hh.next) {
		add_copy(kept, &copier, row);
		if (kept_bytes(kept) > KEPT_BYTES) {
			copier_forget(&copier);
			shrink(kept);
		}
	}
}
