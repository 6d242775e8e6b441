/* Each wait reads from the top down: the sleeper's root to its leaf, then the waker's likewise. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "model/wait_groups.h"
#include "out/formats.h"
#include "out/object_words.h"
#include "out/style.h"
#include "sys/cgroup.h"
#include "out/frames.h"

#define LINE_WIDTH 100
#define INDENT "      "

static size_t repeats(const struct stack *stack, size_t from)
{
	size_t count = 1;

	while (count <= from && frames_read_alike(stack->frames[from - count], stack->frames[from]))
		count++;
	return count;
}

/* Frames run on like words, so that a wait fits on a screen. Recursion is folded. */
void text_write_stack(const struct output *output, const char *label, const struct stack *stack,
		      const char *colour)
{
	FILE *out = output->file.stream;
	const int margin = (int)strlen(INDENT) + 10;
	size_t column = margin;

	if (!stack->depth)
		return;
	fprintf(out, INDENT "  %-8s%s", label, style(output, colour));
	for (size_t left = stack->depth; left;) {
		size_t count = repeats(stack, left - 1);
		autofree char *text = frame_text(stack->frames[left - 1]);
		autofree char *name = escape(text, ESCAPE_TERMINAL);

		if (left < stack->depth && column + strlen(name) + 3 > LINE_WIDTH) {
			fprintf(out, "\n%*s> ", margin, "");
			column = margin + 2;
		} else if (left < stack->depth) {
			column += fprintf(out, " > ");
		}
		column += fprintf(out, "%s", name);
		if (count > 1)
			column += fprintf(out, " (x%zu)", count);
		left -= count;
	}
	fprintf(out, "%s\n", style(output, STYLE_PLAIN));
}

static void write_name(const struct output *output, const char *role, const char *name,
		       const struct party *party, struct crowd crowd, const char *colour)
{
	FILE *out = output->file.stream;

	fprintf(out, INDENT "%-10s%s%s", role, style(output, STYLE_BOLD), style(output, colour));
	escape_write(out, name, ESCAPE_TERMINAL);
	fputs(style(output, STYLE_PLAIN), out);
	if (crowd.processes > 1)
		fprintf(out, "  %zu threads in %zu processes", crowd.threads, crowd.processes);
	else if (crowd.threads > 1)
		fprintf(out, "  pid %" PRIu32 ", %zu threads", party->pid, crowd.threads);
	else if (crowd.threads && party->tid)
		fprintf(out, "  pid %" PRIu32 ", tid %" PRIu32, party->pid, party->tid);
}

static void write_owner(FILE *out, const char *cgroup)
{
	struct cgroup_owner owner;

	if (!cgroup || streq(cgroup, "/"))
		return;
	cgroup_owner_of(cgroup, &owner);
	if (owner.pod_uid[0])
		fprintf(out, ", pod %s", owner.pod_uid);
	if (owner.container_id[0]) {
		fprintf(out, ", container %.12s", owner.container_id);
	} else {
		fputs(owner.unit[0] ? ", unit " : ", cgroup ", out);
		escape_write(out, owner.unit[0] ? owner.unit : cgroup, ESCAPE_TERMINAL);
	}
}

static void write_stacks(const struct output *output, const struct party *party, const char *colour)
{
	fputc('\n', output->file.stream);
	text_write_stack(output, "user", party->user, colour);
	text_write_stack(output, "kernel", party->kernel, STYLE_DIM);
}

static double percent(uint64_t part, uint64_t whole)
{
	return 100.0 * (double)part / (double)MAX(whole, 1);
}

/* A folded file has no counts, and does not tell blocked from runnable. */
static void write_times(const struct output *output, const struct wait_group *row, uint64_t all_ns)
{
	const struct wait_times *times = &row->times;
	FILE *out = output->file.stream;

	fprintf(out, "\n%s%4.1f%% %s%s", style(output, STYLE_BOLD), percent(row->ns, all_ns),
		format_duration(row->ns).text, style(output, STYLE_PLAIN));
	if (row->state != THREAD_OFF_CPU)
		fprintf(out, " %s", thread_state_name(row->state));
	else if (times->count)
		fprintf(out,
			" in %" PRIu64 " wait%s, mean %s, longest %s (%s blocked, %s run queue)",
			times->count, times->count == 1 ? "" : "s",
			format_duration(row->ns / times->count).text,
			format_duration(times->max_ns).text,
			format_duration(times->blocked_ns).text,
			format_duration(times->runq_ns).text);
	if (row->who.throttled && row->state != THREAD_RUNNING && row->state != THREAD_BLOCKED)
		fputs(", held back by its cgroup CPU limit", out);
	fputc('\n', out);
}

static void write_waker(const struct output *output, const struct hop *hop, bool direct,
			struct crowd crowd)
{
	const char *role = direct ? "woken by" : "and it by";
	autofree char *label = hop_label(hop);

	write_name(output, hop_woke(hop) ? role : "no waker", label, &hop->waker, crowd,
		   STYLE_WAKER);
	write_stacks(output, &hop->waker, STYLE_WAKER);
}

static void write_object(const struct output *output, const struct wait_group *row)
{
	const struct object *object = row->who.object;
	autofree char *words = object_words(object);
	autofree char *holder = holder_words(row->holders_differ ? NULL : object);
	FILE *out = output->file.stream;

	fprintf(out, INDENT "%-10s%s", "waits for", style(output, STYLE_BOLD));
	escape_write(out, words, ESCAPE_TERMINAL);
	fputs(style(output, STYLE_PLAIN), out);
	escape_write(out, holder, ESCAPE_TERMINAL);
	fputc('\n', out);
}

static void write_row(const struct output *output, const struct wait_group *row, uint64_t all_ns)
{
	const struct wait_identity *who = &row->who;
	struct hop first = first_hop(who);
	bool wall = row->state != THREAD_OFF_CPU;

	write_times(output, row, all_ns);
	text_write_spread(output->file.stream, INDENT, row->spread);
	write_name(output,
		   wall		? "thread" :
		   who->sampled ? "parked in" :
				  "sleeper",
		   who->sleeper.name, &who->sleeper, row->sleepers, STYLE_SLEEPER);
	if (who->state[0])
		fprintf(output->file.stream, ", state %s", who->state);
	write_owner(output->file.stream, who->cgroup);
	write_stacks(output, &who->sleeper, STYLE_SLEEPER);
	if (who->object)
		write_object(output, row);
	if (wall || !has_waker(who))
		return;
	write_waker(output, &first, true, row->wakers);
	for (const struct hop *hop = who->chain; hop; hop = hop->next)
		write_waker(output, hop, false, (struct crowd){ !row->chains_differ, 1 });
}

static void write_rest(FILE *out, const wait_groups *rows, size_t shown, uint64_t all_ns)
{
	uint64_t ns = 0;

	for (size_t i = shown; i < rows->len; i++)
		ns += rows->at[i].ns;
	fprintf(out, "\n%4.1f%% %s in %zu smaller rows; --top %zu shows them all\n",
		percent(ns, all_ns), format_duration(ns).text, rows->len - shown, rows->len);
}

static void add_thread(struct table *table, const struct thread_total *thread)
{
	static const char *const shares[] = { "running_share", "runnable_share", "blocked_share" };
	uint64_t all_ns = total_ns(&thread->times);
	json_t *row = table_add_row(table);

	row_set_text(row, "comm", thread->name);
	if (thread->tid) {
		row_set_number(row, "pid", thread->pid);
		row_set_number(row, "tid", thread->tid);
	}
	row_set_number(row, "total", (int64_t)all_ns);
	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		uint64_t ns = state_ns(&thread->times, state);

		row_set_number(row, thread_state_name(state), (int64_t)ns);
		json_object_set_new(row, shares[state], json_real(percent(ns, all_ns) / 100));
	}
}

static void write_threads(const struct output *output, const struct profile *profile)
{
	static const struct column columns[] = {
		{ "comm", "THREAD", COLUMN_TEXT, 0 },
		{ "pid", "PID", COLUMN_COUNT, 0 },
		{ "tid", "TID", COLUMN_COUNT, 0 },
		{ "total", "TOTAL", COLUMN_DURATION, 0 },
		{ "running", "RUNNING", COLUMN_DURATION, 10 },
		{ "running_share", "", COLUMN_SHARE, 0 },
		{ "runnable", "RUNNABLE", COLUMN_DURATION, 10 },
		{ "runnable_share", "", COLUMN_SHARE, 0 },
		{ "blocked", "BLOCKED", COLUMN_DURATION, 10 },
		{ "blocked_share", "", COLUMN_SHARE, 0 },
		{},
	};
	json_auto_t *rows = json_array();
	struct table table = { .columns = columns, .rows = rows };
	thread_totals threads = profile_threads(profile);
	size_t shown = MIN(MAX(profile->top, TEXT_TOP), threads.len);

	for (size_t i = 0; i < shown; i++)
		add_thread(&table, &threads.at[i]);
	fputc('\n', output->file.stream);
	text_write_table(output, &table);
	if (shown < threads.len)
		fprintf(output->file.stream, "%zu less busy threads; --top %zu shows them all\n",
			threads.len - shown, threads.len);
	vec_free(&threads);
}

void text_write_profile(const struct output *output, const struct report *report)
{
	const struct profile *profile = report->profile;
	struct wait_times total = profile_total(profile);
	wait_groups rows = profile_grouped(profile);
	size_t shown = MIN(profile->top ?: TEXT_TOP, rows.len);
	autofree char *summary = profile_summary(report);
	FILE *out = output->file.stream;

	fprintf(out, "%s\n", summary);
	if (profile->wall && rows.len)
		write_threads(output, profile);
	for (size_t i = 0; i < shown; i++)
		write_row(output, &rows.at[i], total_ns(&total));
	if (shown < rows.len)
		write_rest(out, &rows, shown, total_ns(&total));
	wait_groups_free(&rows);
}
