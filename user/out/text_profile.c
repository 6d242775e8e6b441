/* Each wait reads from the top down: the sleeper's root to its leaf, then the waker's likewise. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "model/wait_groups.h"
#include "out/formats.h"
#include "out/style.h"
#include "sys/cgroup.h"

#define DEFAULT_TOP 20
#define LINE_WIDTH 100
#define INDENT "      "

static size_t repeats(const struct stack *stack, size_t from)
{
	size_t count = 1;

	while (count <= from && stack->frames[from - count] == stack->frames[from])
		count++;
	return count;
}

/* Frames run on like words, so that a wait fits on a screen. Recursion is folded. */
static void write_stack(const struct output *output, const char *label, const struct stack *stack,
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
		autofree char *name = escape(stack->frames[left - 1], ESCAPE_TERMINAL);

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
	else if (party->tid)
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
	write_stack(output, "user", party->user, colour);
	write_stack(output, "kernel", party->kernel, STYLE_DIM);
}

static void write_times(const struct output *output, const struct wait_times *times,
			uint64_t total_ns)
{
	FILE *out = output->file.stream;
	uint64_t ns = off_cpu_ns(times);

	fprintf(out, "\n%s%4.1f%% %s%s in %" PRIu64 " wait%s", style(output, STYLE_BOLD),
		100.0 * (double)ns / (double)MAX(total_ns, 1), format_duration(ns).text,
		style(output, STYLE_PLAIN), times->count, times->count == 1 ? "" : "s");
	fprintf(out, ", mean %s, longest %s (%s blocked, %s run queue)\n",
		format_duration(ns / MAX(times->count, 1)).text,
		format_duration(times->max_ns).text, format_duration(times->blocked_ns).text,
		format_duration(times->runq_ns).text);
}

static void write_row(const struct output *output, const struct wait_group *row, uint64_t total_ns)
{
	const struct wait_identity *who = &row->who;
	bool woken = who->waker_kind != WAKER_NONE && who->waker_kind != WAKER_PREEMPTED;
	autofree char *waker = waker_label(who);

	write_times(output, &row->times, total_ns);
	write_name(output, "sleeper", who->sleeper.name, &who->sleeper, row->sleepers,
		   STYLE_SLEEPER);
	if (who->state[0])
		fprintf(output->file.stream, ", state %s", who->state);
	write_owner(output->file.stream, who->cgroup);
	write_stacks(output, &who->sleeper, STYLE_SLEEPER);
	write_name(output, woken ? "woken by" : "no waker", waker, &who->waker, row->wakers,
		   STYLE_WAKER);
	write_stacks(output, &who->waker, STYLE_WAKER);
}

static void write_rest(FILE *out, const wait_groups *rows, size_t shown, uint64_t total_ns)
{
	uint64_t ns = 0;

	for (size_t i = shown; i < rows->len; i++)
		ns += off_cpu_ns(&rows->at[i].times);
	fprintf(out, "\n%4.1f%% %s in %zu smaller rows; --top %zu shows them all\n",
		100.0 * (double)ns / (double)MAX(total_ns, 1), format_duration(ns).text,
		rows->len - shown, rows->len);
}

void text_write_profile(const struct output *output, const struct report *report)
{
	struct short_text duration = format_duration(report->end_ns - report->start_ns);
	struct wait_times total = profile_total(report->profile);
	wait_groups rows = profile_grouped(report->profile);
	size_t shown = MIN(report->profile->top ?: DEFAULT_TOP, rows.len);
	FILE *out = output->file.stream;

	if (!rows.len)
		fprintf(out, "No waits in %s.\n", duration.text);
	else
		fprintf(out,
			"In %s, threads spent %s off the CPU in %" PRIu64
			" wait%s: %s blocked, %s on a run queue.\n",
			duration.text, format_duration(off_cpu_ns(&total)).text, total.count,
			total.count == 1 ? "" : "s", format_duration(total.blocked_ns).text,
			format_duration(total.runq_ns).text);
	for (size_t i = 0; i < shown; i++)
		write_row(output, &rows.at[i], off_cpu_ns(&total));
	if (shown < rows.len)
		write_rest(out, &rows, shown, off_cpu_ns(&total));
	vec_free(&rows);
}
