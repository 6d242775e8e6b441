#include "waits/feed.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/probes.h"
#include "out/style.h"

static void resolve_alias(struct wait_feed *feed, __u64 *stack)
{
	*stack = copies_stack(feed->copies, *stack);
}

static void add_row(struct wait_feed *feed, struct wait_total *total, struct chain *chain)
{
	if (!feed->chained || !chain)
		return wait_rows_add(&feed->rows, total, NULL);
	resolve_alias(feed, &total->sleeper.user_stack);
	resolve_alias(feed, &total->waker.user_stack);
	chain->links = MIN(chain->links, MAX_HOPS - 1);
	for (size_t i = 0; i < chain->links; i++) {
		resolve_alias(feed, &chain->hops[i].link.user_stack);
		resolve_alias(feed, &chain->hops[i].link.waker.user_stack);
	}
	wait_rows_add(&feed->rows, total, chain);
}

static void count_wait(struct wait_feed *feed, struct wait_total *total, struct chain *chain)
{
	if (total->sleeper.idle)
		wait_sums_add(&feed->idle_kernel_threads, &total->sums);
	else if (total->sums.max_ns || total->sleeper.kind == ROW_SAMPLE)
		add_row(feed, total, chain);
}

/* Takes the last `ns` off a single wait, and returns them. */
static struct wait_sums split_off(struct wait_sums *wait, uint64_t ns)
{
	struct wait_sums tail = { .count = wait->count, .max_ns = MIN(ns, wait->max_ns) };

	tail.runq_ns = MIN(tail.max_ns, wait->runq_ns);
	tail.blocked_ns = tail.max_ns - tail.runq_ns;
	wait->runq_ns -= tail.runq_ns;
	wait->blocked_ns -= tail.blocked_ns;
	wait->max_ns -= tail.max_ns;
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
	struct chain chain;

	if (feed->chained)
		chain = record->chain;
	if (report && record->ended_at > report->end_ns)
		late = split_off(&total.sums, record->ended_at - report->end_ns);
	if (slept_throughout(feed, &total)) {
		wait_sums_add(&feed->slept_throughout, &total.sums);
		total.sums = (struct wait_sums){};
	}
	wanted = total.sums.count || late.count;
	resolve_copy(feed, &total.sleeper.user_stack, wanted, done);
	resolve_copy(feed, &total.waker.user_stack, wanted, done);
	count_wait(feed, &total, &chain);
	if (late.max_ns)
		vec_push(&feed->late, (struct wait_total){ late, total.sleeper, total.waker });
	if (feed->timeline && total.sums.max_ns && !total.sleeper.idle)
		draw(feed, &total,
		     report ? MIN(record->ended_at ?: UINT64_MAX, report->end_ns) :
			      record->ended_at);
}

static int drain_aside(struct wait_feed *feed, enum aside which, uint64_t epoch,
		       struct wait_sums *into)
{
	int map = bpf_map__fd(feed->set_aside);
	size_t cpus = possible_cpus(), size = cpus * sizeof(*into);
	autofree struct wait_sums *sums = xcalloc(1, size);
	__u32 key = 2 * which + epoch;
	int err = bpf_map_lookup_elem(map, &key, sums);

	for (size_t cpu = 0; cpu < cpus; cpu++)
		wait_sums_add(into, &sums[cpu]);
	memset(sums, 0, size);
	return err ?: bpf_map_update_elem(map, &key, sums, BPF_ANY);
}

static int drain_rows(struct wait_feed *feed, uint64_t epoch)
{
	int fd = bpf_map__fd(feed->totals), err = 0;
	VEC(uint64_t) keys = {};
	struct chained_total row;
	uint64_t key;

	for (void *last = NULL; bpf_map_get_next_key(fd, last, &key) == 0; last = &key)
		if ((key & 1) == epoch)
			vec_push(&keys, key);
	for (size_t i = 0; i < keys.len && !err; i++) {
		err = bpf_map_lookup_and_delete_elem(fd, &keys.at[i], &row);
		if (!err)
			add_row(feed, &row.total, &row.chain);
	}
	feed->rows_drained += keys.len;
	vec_free(&keys);
	return err;
}

int wait_feed_drain(struct wait_feed *feed, uint64_t epoch)
{
	int err = drain_rows(feed, epoch);

	err = err ?: drain_aside(feed, ASIDE_OVERFLOW, epoch, &feed->rows.overflow);
	err = err ?: drain_aside(feed, ASIDE_OVERFLOW_ON_CPU, epoch, &feed->rows.overflow_on_cpu);
	err = err ?: drain_aside(feed, ASIDE_IDLE, epoch, &feed->idle_kernel_threads);
	return err ? log_error(err, "cannot read the kernel's sums: %m; run again with -v") : 0;
}

void wait_feed_restart(struct wait_feed *feed)
{
	wait_rows_clear(&feed->rows);
	vec_each(total, &feed->late)
		count_wait(feed, total, NULL);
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
