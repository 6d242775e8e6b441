/* Turns the rows of a ledger into the findings of a report. */
#include "waits/causes/ledger_rows.h"

#include "base/util.h"
#include "waits/hangs/hangs.h"

/* A site is a pool's if so many of its waits follow another thread's on the same object. */
#define SHARED_ONE_IN 4
/* Past so many rows, slight ones are no longer kept apart by process. */
#define ROWS_BY_PROCESS 1000
#define SLIGHT_NS (20 * NS_PER_MS)

static struct finding_party party_at(const struct site *site, const struct witnesses *who,
				     size_t index)
{
	const struct actor *actor = who->actors[index];
	static const enum doing doings[] = {
		[STANCE_BLOCKED] = DOING_WAITING, [STANCE_RUNNING] = DOING_RUNNING,
		[STANCE_QUEUED] = DOING_WAITING,  [STANCE_LIMITED] = DOING_WAITING,
		[STANCE_UNBORN] = DOING_UNBORN,	  [STANCE_UNKNOWN] = DOING_UNKNOWN,
	};

	return (struct finding_party){
		.comm = who->other_names & 1U << index ? actor->role : actor->key.comm,
		.title = actor->title,
		.pid = actor->key.pid,
		.among_others = who->other_pids & 1U << index,
		.user = site->user,
		.kernel = site->kernel,
		.function = site->function,
		.object = site->object,
		.kind = site->kind,
		.doing = doings[site->stance],
	};
}

/* Each function gets the share of the running time that it has of the samples. */
static void add_by_samples(struct causes *causes, const struct ledger_row *row,
			   struct finding *finding)
{
	struct finding_party *last =
		finding->hop_count ? &finding->hops[finding->hop_count - 1] : &finding->sleeper;
	uint64_t left_ns = row->times.ns, votes_left = row->votes;

	finding->name = last->comm;
	if (!row->votes)
		return causes_add(causes, finding);
	for (const struct detail *detail = row->details; detail; detail = detail->next) {
		finding->times.ns = portion(left_ns, detail->amount, votes_left);
		finding->times.max_ns = MIN(row->times.max_ns, finding->times.ns);
		left_ns -= finding->times.ns;
		votes_left -= detail->amount;
		last->user = detail->key.site->user;
		last->kernel = detail->key.site->kernel;
		last->function = detail->key.site->function;
		finding->name = detail->key.site->detail ?: last->comm;
		causes_add(causes, finding);
	}
}

static void add_with_rivals(struct causes *causes, const struct ledger_row *row,
			    struct finding *finding)
{
	for (const struct detail *detail = row->details; detail; detail = detail->next)
		vec_push(&finding->rivals,
			 (struct rival){ detail->key.site->name, detail->key.site->detail,
					 detail->key.site->pid, detail->amount });
	causes_add(causes, finding);
	vec_free(&finding->rivals);
}

void ledger_row_tell(const struct ledger *ledger, const struct ledger_row *row, size_t threads,
		     size_t most_hops, struct causes *causes)
{
	const struct trail *trail = row->key.trail;
	const struct site *site = row->key.site->plain;
	struct finding finding = {
		.sleeper = party_at(row->key.site, &row->sleeper, 0),
		.cgroup = row->sleeper.actors[0]->cgroup,
		.aim = site->last.output_waits * 2 > site->last.waits ? AIM_OUTPUT : site->aim,
		.on_one_object = site->last.shared_waits * SHARED_ONE_IN >= site->last.waits,
		.threads = MAX(threads, 1),
		.times = row->times,
		.spread = row->spread,
		.behind = row->times.ns ? row->behind_ns / (double)row->times.ns : 0,
	};

	if (ledger->by_process && HASH_COUNT(ledger->rows) > ROWS_BY_PROCESS &&
	    row->times.ns + row->times.ongoing_ns < SLIGHT_NS)
		finding.sleeper.pid = 0;
	for (; trail->key.next; trail = trail->key.next, finding.hop_count++) {
		if (most_hops && (finding.hop_count == most_hops || trail->key.after_gap)) {
			finding.kind = WAKER_NONE;
			finding.name = CAUSE_ELSEWHERE;
			return causes_add(causes, &finding);
		}
		finding.hops[finding.hop_count] =
			party_at(trail->key.site, &row->hops, finding.hop_count);
		finding.has_gap |= trail->key.after_gap;
	}
	finding.kind = trail->key.site->kind;
	finding.name = trail->key.site->name;
	finding.file = trail->key.site->detail;
	if (trail->key.site->pid && !finding.hop_count)
		hangs_complete(ledger->hangs, trail->key.site->pid, most_hops, &finding);
	if (finding.kind == CAUSE_CPU)
		add_by_samples(causes, row, &finding);
	else
		add_with_rivals(causes, row, &finding);
}
