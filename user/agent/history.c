#include "agent/history.h"

#include "base/cleanup.h"
#include "base/util.h"

#define SLICE_BYTES (3 << 19)
#define SUM_BYTES (6 << 20)
#define FRAME_OTHER "[other]"

static const struct loss_kind no_room = {
	"history_full",
	"the smallest rows found no room in the agent's memory, and are summed under " FRAME_OTHER
	"; ask for a shorter time, or trace fewer targets",
};

struct copied {
	const struct stack *original, *copy;
	UT_hash_handle hh;
};

/* Most rows share their stacks, so each is copied once for a report. */
struct copier {
	struct pool *pool;
	bool keeps_ids;
	enum frame_detail detail;
	struct copied *stacks;
};

struct kept *kept_new(const char *command, uint64_t start_ns, size_t max_bytes)
{
	struct kept *kept = xnew(struct kept);

	report_init(&kept->report, command, start_ns, start_ns);
	kept->report.profile = &kept->profile;
	kept->max_bytes = max_bytes;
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
	return (struct copier){ &kept->pool, kept->keeps_ids,
				kept->keeps_places ? DETAIL_PLACE : DETAIL_LINE, NULL };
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
		known->copy = stack_copy(copier->pool, stack, copier->detail);
		hash_add(copier->stacks, original, known);
	}
	return known->copy;
}

static struct party copy_party(struct copier *copier, const struct party *party)
{
	return (struct party){ .name = copy_text(copier->pool, party->name),
			       .user = copy_stack(copier, party->user),
			       .kernel = copy_stack(copier, party->kernel),
			       .pid = copier->keeps_ids ? party->pid : 0,
			       .tid = copier->keeps_ids ? party->tid : 0 };
}

static struct wait_identity copy_identity(struct copier *copier, struct wait_identity who)
{
	who.sleeper = copy_party(copier, &who.sleeper);
	who.waker = copy_party(copier, &who.waker);
	who.cgroup = copy_text(copier->pool, who.cgroup);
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
	const struct stack *none = stack_intern(&kept->pool, NULL, 0);
	const struct wait_identity who = {
		.sleeper = { .name = intern(&kept->pool, FRAME_OTHER),
			     .user = none,
			     .kernel = none },
		.waker = { .name = intern(&kept->pool, ""), .user = none, .kernel = none },
	};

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
		if (kept_bytes(kept) < kept->max_bytes / 2)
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
		if (kept_bytes(kept) > kept->max_bytes) {
			copier_forget(&copier);
			shrink(kept);
		}
	}
}

static void drop_oldest(struct history *history)
{
	kept_free(history->slices.at[0]);
	memmove(history->slices.at, history->slices.at + 1,
		--history->slices.len * sizeof(*history->slices.at));
}

struct history history_new(uint64_t span_ns)
{
	return (struct history){ .span_ns = span_ns };
}

/* Exchanges the newest slice for a copy that nobody else holds. */
static struct kept *unshare_newest(struct history *history)
{
	struct kept **newest = &history->slices.at[history->slices.len - 1];
	struct kept *copy = kept_new("offwake", (*newest)->report.start_ns, SLICE_BYTES);

	kept_add(copy, &(*newest)->report, &(*newest)->profile);
	kept_free(*newest);
	return *newest = copy;
}

void history_add(struct history *history, const struct report *report)
{
	struct kept *slice =
		history->slices.len ? history->slices.at[history->slices.len - 1] : NULL;

	if (!slice ||
	    slice->report.end_ns - slice->report.start_ns >= history->span_ns / HISTORY_SLICES) {
		slice = kept_new("offwake", report->start_ns, SLICE_BYTES);
		vec_push(&history->slices, slice);
	} else if (slice->holders > 1) {
		slice = unshare_newest(history);
	}
	kept_add(slice, report, report->profile);
	while (report->end_ns - history->slices.at[0]->report.end_ns >= history->span_ns)
		drop_oldest(history);
}

struct history history_share(const struct history *history, uint64_t ns)
{
	struct history shared = history_new(history->span_ns);
	struct kept *const *slices = history->slices.at;
	size_t first = history->slices.len - 1;
	uint64_t end_ns = slices[first]->report.end_ns;

	while (first && end_ns - slices[first - 1]->report.end_ns < ns)
		first--;
	for (size_t i = first; i < history->slices.len; i++) {
		slices[i]->holders++;
		vec_push(&shared.slices, slices[i]);
	}
	return shared;
}

struct kept *history_sum(const struct history *history)
{
	struct kept *sum = kept_new("offwake", history->slices.at[0]->report.start_ns, SUM_BYTES);

	vec_each(slice, &history->slices)
		kept_add(sum, &(*slice)->report, &(*slice)->profile);
	return sum;
}

void history_free(struct history *history)
{
	while (history->slices.len)
		drop_oldest(history);
	vec_free(&history->slices);
}
