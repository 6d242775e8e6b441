/* A critical path as text: a line for each stay with one program, in the order of time. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/util.h"
#include "model/causes.h"
#include "out/formats.h"
#include "out/style.h"

/* Without --top, stays with less than this part of the time are summed with their neighbours. */
#define NEGLIGIBLE 200
#define DEFAULT_TOP 40

struct stay {
	const struct path_step *first, *longest;
	uint64_t ns, state_ns[STEP_STATES];
	size_t count; /* of the short stays that it sums */
};

typedef VEC(struct stay) stay_list;

static stay_list stays_of(const struct causes *causes)
{
	stay_list stays = {};

	vec_each(step, &causes->path) {
		struct stay *stay;

		if (!stays.len || step[-1].pid != step->pid || step[-1].comm != step->comm)
			vec_push(&stays, (struct stay){ .first = step, .longest = step });
		stay = &stays.at[stays.len - 1];
		stay->ns += step->duration_ns;
		stay->state_ns[step->state] += step->duration_ns;
		if (step->duration_ns > stay->longest->duration_ns)
			stay->longest = step;
	}
	return stays;
}

static int largest_first(const void *a, const void *b)
{
	return compare(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* The least time with which a stay gets a line of its own. */
static uint64_t least_shown(const stay_list *stays, uint64_t whole_ns, size_t top)
{
	uint64_t least = top ? 0 : whole_ns / NEGLIGIBLE;
	VEC(uint64_t) times = {};

	top = top ?: DEFAULT_TOP;
	vec_each(stay, stays)
		vec_push(&times, stay->ns);
	vec_sort(&times, largest_first);
	if (times.len > top)
		least = MAX(least, times.at[top] + 1);
	vec_free(&times);
	return least;
}

static void write_stay(const struct output *output, const struct stay *stay, uint64_t began_ns)
{
	const struct path_step *step = stay->longest;
	FILE *out = output->file.stream;

	fprintf(out, "%s%9.3f %9s", style(output, stay->count ? STYLE_DIM : STYLE_PLAIN),
		(double)(stay->first->start_ns - began_ns) / NS_PER_S,
		format_duration(stay->ns).text);
	for (int state = 0; state < STEP_UNKNOWN; state++)
		fprintf(out, " %9s",
			stay->state_ns[state] ? format_duration(stay->state_ns[state]).text : "-");
	if (stay->count) {
		fprintf(out, " %7s  (%zu short)", "", stay->count);
	} else {
		fprintf(out, " %7" PRIu32 "  ", step->pid);
		escape_write(out, step->title ?: step->comm, ESCAPE_TERMINAL);
	}
	if (!stay->count && step->function) {
		fprintf(out, "  %s(%s in ", style(output, STYLE_DIM), step_state_name(step->state));
		escape_write(out, step->function, ESCAPE_TERMINAL);
		fputc(')', out);
	}
	fprintf(out, "%s\n", style(output, STYLE_PLAIN));
}

static void add_short(struct stay *sum, const struct stay *stay)
{
	if (!sum->count++)
		sum->first = sum->longest = stay->first;
	sum->ns += stay->ns;
	for (int state = 0; state < STEP_STATES; state++)
		sum->state_ns[state] += stay->state_ns[state];
}

void text_write_path(const struct output *output, const struct report *report)
{
	stay_list stays = stays_of(report->causes);
	struct stay whole = {}, between = {};
	FILE *out = output->file.stream;
	uint64_t least_ns;

	vec_each(stay, &stays)
		add_short(&whole, stay);
	least_ns = least_shown(&stays, whole.ns, report->causes->top);
	fprintf(out, "The critical path takes %s", format_duration(whole.ns).text);
	for (int state = 0, told = 0; state < STEP_STATES; state++)
		if (whole.state_ns[state])
			fprintf(out, "%s %s %s", told++ ? "," : ":",
				format_duration(whole.state_ns[state]).text,
				step_state_name(state) ?: "without records");
	fprintf(out, ".\n\n%s%9s %9s %9s %9s %9s %7s  COMMAND%s\n", style(output, STYLE_BOLD),
		"START", "TIME", "RUNNING", "RUNNABLE", "BLOCKED", "PID",
		style(output, STYLE_PLAIN));
	vec_each(stay, &stays) {
		if (stay->ns < least_ns) {
			add_short(&between, stay);
			continue;
		}
		if (between.count)
			write_stay(output, &between, whole.first->start_ns);
		between = (struct stay){};
		write_stay(output, stay, whole.first->start_ns);
	}
	if (between.count)
		write_stay(output, &between, whole.first->start_ns);
	fputc('\n', out);
	vec_free(&stays);
}
