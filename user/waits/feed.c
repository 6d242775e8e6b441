#include "waits/feed.h"

#include "base/util.h"
#include "out/style.h"

struct wait_feed wait_feed_new(struct copies *copies, struct wait_namer *namer,
			       struct timeline *timeline, bool hide_sleepers)
{
	return (struct wait_feed){ .copies = copies,
				   .namer = namer,
				   .timeline = timeline,
				   .hide_sleepers = hide_sleepers };
}

void wait_feed_add(struct wait_feed *feed, const struct wait_total *total)
{
	if (total->sleeper.idle)
		wait_sums_add(&feed->idle_kernel_threads, &total->sums);
	else if (total->sums.max_ns || total->sleeper.kind == ROW_SAMPLE)
		wait_rows_add(&feed->rows, total, NULL, 0);
}

/* Takes the last `ns` off a single wait, and returns them. */
static struct wait_sums split_off(const struct wait_feed *feed, struct wait_sums *wait, uint64_t ns)
{
	uint64_t length = wait->blocked_ns + wait->runq_ns, taken = MIN(ns, length);
	struct wait_sums tail = { .count = wait->count,
				  .max_ns = feed->whole_lengths ? wait->max_ns : taken };

	tail.runq_ns = MIN(taken, wait->runq_ns);
	tail.blocked_ns = taken - tail.runq_ns;
	wait->runq_ns -= tail.runq_ns;
	wait->blocked_ns -= tail.blocked_ns;
	wait->max_ns = taken < length ? wait->max_ns - taken : 0;
	return tail;
}

static void resolve_copy(struct wait_feed *feed, __u64 *stack, bool wanted, bool done)
{
	uint64_t id = *stack;

	if (wanted)
		*stack = copies_stack(feed->copies, id);
	if (done)
		copies_release(feed->copies, id);
}

static void draw(struct wait_feed *feed, const struct wait_total *total, uint64_t ended_ns)
{
	struct wait_identity who = name_wait(feed->namer, &total->sleeper, &total->waker);
	uint64_t began_ns = ended_ns - total->sums.max_ns;

	if (total->sleeper.kind == ROW_WAIT)
		return timeline_add_wait(feed->timeline, &who, began_ns,
					 began_ns + total->sums.blocked_ns, ended_ns);
	timeline_add_run(feed->timeline, &who.sleeper, began_ns, ended_ns);
}

static bool slept_throughout(const struct wait_feed *feed, const struct wait_total *total)
{
	const struct report *report = feed->report;

	return report && feed->hide_sleepers && total->sleeper.kind == ROW_WAIT &&
	       !total->sleeper.idle && total->sums.blocked_ns >= report->end_ns - report->start_ns;
}

void wait_feed_receive(struct wait_feed *feed, const struct wait_record *record)
{
	bool done = record->ended_at || record->total.sleeper.kind == ROW_SAMPLE, wanted;
	const struct report *report = feed->report;
	struct wait_total total = record->total;
	struct wait_sums late = {};

	if (report && record->ended_at > report->end_ns)
		late = split_off(feed, &total.sums, record->ended_at - report->end_ns);
	if (slept_throughout(feed, &total)) {
		wait_sums_add(&feed->slept_throughout, &total.sums);
		total.sums = (struct wait_sums){};
		wait_namer_keep_wait(feed->namer, &total.sleeper, &total.waker);
		copies_keep(feed->copies, total.sleeper.user_stack);
	}
	wanted = total.sums.count || late.count;
	resolve_copy(feed, &total.sleeper.user_stack, wanted, done);
	resolve_copy(feed, &total.waker.user_stack, wanted, done);
	wait_feed_add(feed, &total);
	if (late.max_ns)
		vec_push(&feed->late, (struct wait_total){ late, total.sleeper, total.waker });
	if (feed->timeline && total.sums.max_ns && !total.sleeper.idle)
		draw(feed, &total,
		     report ? MIN(record->ended_at ?: UINT64_MAX, report->end_ns) :
			      record->ended_at);
}

void wait_feed_restart(struct wait_feed *feed)
{
	wait_rows_clear(&feed->rows);
	vec_each(total, &feed->late)
		wait_feed_add(feed, total);
	feed->late.len = 0;
}

void wait_feed_report_hidden(struct wait_feed *feed, struct report *report)
{
	uint64_t kernel_ns =
		feed->idle_kernel_threads.blocked_ns + feed->idle_kernel_threads.runq_ns;
	json_t *hidden = json_object();

	log_info("Hidden: %s of idle kernel threads, and %s of %llu threads that slept throughout; "
		 "--idle shows them.",
		 format_duration(kernel_ns).text,
		 format_duration(feed->slept_throughout.blocked_ns).text,
		 feed->slept_throughout.count);
	row_set_number(hidden, "idle_kernel_ns", (int64_t)kernel_ns);
	row_set_number(hidden, "slept_throughout_ns", (int64_t)feed->slept_throughout.blocked_ns);
	row_set_number(hidden, "slept_throughout_threads", (int64_t)feed->slept_throughout.count);
	json_object_set_new(report->fields, "hidden", hidden);
	feed->idle_kernel_threads = feed->slept_throughout = (struct wait_sums){};
}

void wait_feed_free(struct wait_feed *feed)
{
	wait_rows_clear(&feed->rows);
	vec_free(&feed->late);
}
