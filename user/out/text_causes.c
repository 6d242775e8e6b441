/* The ranking of `why` as text: a sentence for each story, with its stacks. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/hang_words.h"
#include "out/sentence.h"
#include "out/style.h"

#define DEFAULT_TOP 10
#define DEFAULT_IDLE 5
/* Without --top, text leaves out what is so small beside the largest, or the tail of a chain. */
#define NEGLIGIBLE 50
#define SEARCHED 1000
#define MOST_DETAILS 5

struct page {
	const struct output *output;
	const struct report *report;
	FILE *out;
};

/* Whether the kernel stack may say more than the kind does. */
static bool is_kernels_doing(const struct standpoint *point, const struct stack *kernel)
{
	static const struct stack none = {};

	return point->kind == WAIT_OTHER || holds_up(wait_kind_at(&none, kernel));
}

static void write_thread(const struct page *page, const struct standpoint *point,
			 const struct example *example, bool with_kernel, const char *colour)
{
	fprintf(page->out, "      %s", style(page->output, colour));
	escape_write(page->out, point->comm, ESCAPE_TERMINAL);
	fprintf(page->out, "%s  ", style(page->output, STYLE_PLAIN));
	if (example->pid)
		fprintf(page->out, "pid %" PRIu32 "%s, ", example->pid,
			example->among_others ? " and others" : "");
	fputs(standpoint_words(point), page->out);
	if (example->title && !streq(example->title, point->comm)) {
		fputs(": ", page->out);
		escape_write(page->out, example->title, ESCAPE_TERMINAL);
	}
	fputc('\n', page->out);
	text_write_stack(page->output, "user", example->user, colour);
	if (with_kernel && (!example->user->depth || is_kernels_doing(point, example->kernel)))
		text_write_stack(page->output, "kernel", example->kernel, STYLE_DIM);
}

/* Takes over `sentence`. */
static void write_sentence(const struct page *page, char *sentence, const char *colour)
{
	fputs(style(page->output, colour), page->out);
	escape_write(page->out, sentence, ESCAPE_TERMINAL);
	fprintf(page->out, "%s\n", style(page->output, STYLE_PLAIN));
	free(sentence);
}

static void write_since(const struct page *page, const char *before, uint64_t since_ns)
{
	uint64_t unix_ns = since_ns + page->report->provenance.unix_offset_ns;

	fprintf(page->out, "%s%s", before,
		page->report->end_ns - since_ns < 3600 * NS_PER_S ?
			clock_time_of_day(unix_ns, 3).text :
			clock_local(unix_ns).text);
}

static void write_count(const struct page *page, const struct story *story)
{
	const struct cause_times *times = &story->causes.at[0]->times;

	if (!times->count)
		return;
	fputs("      ", page->out);
	if (story->causes.at[0]->key.hung)
		fprintf(page->out, "%s (%.0f%%) of this trace, in", format_duration(times->ns).text,
			100 * story->causes.at[0]->share);
	else
		fputs("In", page->out);
	fprintf(page->out, " %" PRIu64 " wait%s", times->count, times->count > 1 ? "s" : "");
	if (times->count > 1)
		fprintf(page->out, ", at most %s in one", format_duration(times->max_ns).text);
	if (times->since_ns)
		write_since(page, "; waiting since ", times->since_ns);
	fputs(".\n", page->out);
}

static void write_functions(const struct page *page, const struct story *story)
{
	uint64_t left_ns = story->ns;
	size_t i;

	for (i = 0; i < MIN(story->causes.len, MOST_DETAILS); i++) {
		const struct cause *cause = story->causes.at[i];

		if (cause->times.ns < story->ns / NEGLIGIBLE && i)
			break;
		fprintf(page->out, "        %9s in ", format_duration(cause->times.ns).text);
		escape_write(page->out,
			     last_standpoint(&cause->key)->place ?: "code without a name",
			     ESCAPE_TERMINAL);
		fputc('\n', page->out);
		left_ns -= cause->times.ns;
	}
	if (left_ns)
		fprintf(page->out, "        %9s in %zu more\n", format_duration(left_ns).text,
			story->causes.len - i);
}

static void write_rivals(const struct page *page, const struct cause *cause)
{
	for (size_t i = 0; i < MIN(cause->rivals.len, MOST_DETAILS); i++) {
		const struct rival *rival = &cause->rivals.at[i];

		if (rival->ns < cause->times.ns / NEGLIGIBLE)
			break;
		fprintf(page->out, "        %9s behind ", format_duration(rival->ns).text);
		escape_write(page->out, rival->comm, ESCAPE_TERMINAL);
		if (rival->pid)
			fprintf(page->out, ", pid %" PRIu32, rival->pid);
		if (rival->cgroup) {
			fputs(", in ", page->out);
			escape_write(page->out, rival->cgroup, ESCAPE_TERMINAL);
		}
		fputc('\n', page->out);
	}
}

static void write_threads(const struct page *page, const struct cause *cause)
{
	const struct cause_key *key = &cause->key;

	if (key->hop_count || key->kind != WAKER_PREEMPTED)
		write_thread(page, &key->sleeper, &cause->sleeper, true, STYLE_SLEEPER);
	for (size_t i = 0; i < key->hop_count; i++)
		write_thread(page, &key->hops[i], &cause->hops[i], i + 1 == key->hop_count,
			     STYLE_WAKER);
}

static void write_deadlock(const struct page *page, const struct deadlock *deadlock)
{
	write_sentence(page, deadlock_heading(deadlock), STYLE_BOLD);
	for (size_t i = 0; i < deadlock->members.len; i++) {
		const struct deadlocked *member = &deadlock->members.at[i];

		fputs("    ", page->out);
		write_sentence(page, deadlock_sentence(deadlock, i), STYLE_BOLD);
		write_thread(page, &member->point, &member->example, true, STYLE_SLEEPER);
	}
	fputc('\n', page->out);
}

static void write_story(const struct page *page, const struct story *story)
{
	const struct cause *cause = story->causes.at[0];

	write_sentence(page, story_sentence(story), STYLE_BOLD);
	write_count(page, story);
	text_write_spread(page->out, "      ", cause->spread);
	write_threads(page, cause);
	if (story->causes.len > 1)
		write_functions(page, story);
	if (cause->rivals.len > 1)
		write_rivals(page, cause);
}

/* Whether `whole` tells the story of `part` too, and of nearly as much time. */
static bool includes(const struct story *whole, const struct story *part)
{
	const struct cause_key *a = &whole->causes.at[0]->key, *b = &part->causes.at[0]->key;
	const struct standpoint *hop;

	if (a->hop_count <= b->hop_count || a->kind != b->kind || a->name != b->name ||
	    whole->ns < part->ns - part->ns / 10)
		return false;
	hop = &a->hops[a->hop_count - b->hop_count - 1];
	return hop->comm == b->sleeper.comm && hop->user == b->sleeper.user &&
	       memcmp(hop + 1, b->hops, b->hop_count * sizeof(*hop)) == 0;
}

static bool is_included(const story_list *stories, const struct story *part)
{
	for (size_t i = 0; i < MIN(stories->len, SEARCHED); i++)
		if (includes(&stories->at[i], part))
			return true;
	return false;
}

/* Stories that are not shown. */
struct rest {
	size_t count;
	uint64_t ns;
};

static void write_rest(const struct page *page, struct rest rest, bool idle, const char *what)
{
	fprintf(page->out, "%s    %s", idle ? "" : "\n", format_duration(rest.ns).text);
	if (!idle)
		fprintf(page->out, " (%.0f%%)",
			100.0 * (double)rest.ns / (double)page->report->causes->ranked_ns);
	fprintf(page->out, " in %zu %s", rest.count, what);
}

static void write_ranking(const struct page *page, const cause_list *list, bool idle)
{
	cleanup_with(stories_free) story_list stories = stories_of(list);
	size_t top = page->report->causes->top, shown = 0;
	size_t limit = top ?: idle ? DEFAULT_IDLE : DEFAULT_TOP;
	struct rest included = {}, smaller = {};

	vec_each(story, &stories) {
		struct rest *rest = &smaller;

		if (shown < limit && (top || story->ns >= stories.at[0].ns / NEGLIGIBLE))
			rest = !top && is_included(&stories, story) ? &included : NULL;
		if (rest) {
			*rest = (struct rest){ rest->count + 1, rest->ns + story->ns };
			continue;
		}
		fprintf(page->out, "%s%2zu. ", idle ? "" : "\n", ++shown);
		if (idle)
			write_sentence(page, story_sentence(story), STYLE_DIM);
		else
			write_story(page, story);
	}
	if (included.count)
		write_rest(page, included, idle,
			   "more, of the threads that these chains pass through.\n");
	if (smaller.count) {
		write_rest(page, smaller, idle, "smaller; ");
		fprintf(page->out, "--top %zu shows them all.\n", stories.len);
	}
}

/* Under --interval. They have no counted time yet, so they come last in the list. */
static void write_ongoing(const struct page *page, const cause_list *list, bool *headed)
{
	size_t shown = 0, limit = page->report->causes->top ?: DEFAULT_IDLE;

	vec_each(cause, list) {
		if ((*cause)->times.ns || shown++ >= limit)
			continue;
		if (!*headed)
			fputs("\nStill waiting, and counted in the report in which that ends:\n",
			      page->out);
		*headed = true;
		fputs("  ", page->out);
		if ((*cause)->times.since_ns)
			write_since(page, "since ", (*cause)->times.since_ns);
		fputs("  ", page->out);
		write_sentence(page, cause_sentence(*cause),
			       (*cause)->idle ? STYLE_DIM : STYLE_BOLD);
		if ((*cause)->key.hung && !(*cause)->idle)
			write_threads(page, *cause);
	}
	if (shown > limit)
		fprintf(page->out, "  and in %zu more places.\n", shown - limit);
}

/* The kind of the last wait that is known, unless that is only where a thread was busy. */
static const char *root_of(const struct cause_key *key)
{
	const struct standpoint *last = last_standpoint(key);

	if (cause_is_sampled(key))
		return "parked goroutines";
	if (key->kind == CAUSE_CPU || key->kind == WAKER_NONE)
		return key->kind == CAUSE_CPU ? "computing" : key->name;
	if (last->kind == WAIT_IDLE && key->hop_count)
		last = key->hop_count > 1 ? last - 1 : &key->sleeper;
	return wait_kind_name(last->kind);
}

struct heading {
	const char *name;
	uint64_t ns;
};

static int largest_first(const void *a, const void *b)
{
	return compare(((const struct heading *)b)->ns, ((const struct heading *)a)->ns);
}

static void write_summary(FILE *out, const struct causes *causes, bool by_root)
{
	VEC(struct heading) headings = {};

	vec_each(cause, &causes->ranked) {
		const struct cause_key *key = &(*cause)->key;
		const char *name = by_root ? root_of(key) : wait_kind_name(key->sleeper.kind);
		size_t i = 0;

		while (i < headings.len && !streq(headings.at[i].name, name))
			i++;
		if (i == headings.len)
			vec_push(&headings, (struct heading){ name, 0 });
		headings.at[i].ns += (*cause)->times.ns;
	}
	vec_sort(&headings, largest_first);
	fputs(by_root ? "At the root:" : "Waited for: ", out);
	for (size_t i = 0; i < headings.len && headings.at[i].ns > causes->ranked_ns / NEGLIGIBLE;
	     i++)
		fprintf(out, "%s %s %.0f%%", i ? "," : "", headings.at[i].name,
			100.0 * (double)headings.at[i].ns / (double)causes->ranked_ns);
	fputc('\n', out);
	vec_free(&headings);
}

void text_write_causes(const struct output *output, const struct report *report)
{
	const struct page page = { output, report, output->file.stream };
	const struct causes *causes = report->causes;
	bool headed = false;

	vec_each(deadlock, &causes->deadlocks)
		write_deadlock(&page, deadlock);
	if (causes->has_path)
		text_write_path(output, report);
	fprintf(page.out, "In %s, threads waited %s",
		format_duration(report->end_ns - report->start_ns).text,
		format_duration(causes->ranked_ns).text);
	if (causes->idle_ns)
		fprintf(page.out, ", and were idle for %s more",
			format_duration(causes->idle_ns).text);
	fputs(".\n", page.out);
	if (causes->ranked_ns) {
		write_summary(page.out, causes, false);
		write_summary(page.out, causes, true);
	}
	write_ranking(&page, &causes->ranked, false);
	if (causes->idle_ns && (causes->top || causes->idle_ns >= causes->ranked_ns / NEGLIGIBLE)) {
		fputs("\nProbably only waiting for work:\n", page.out);
		write_ranking(&page, &causes->idle, true);
	}
	write_ongoing(&page, &causes->ranked, &headed);
	write_ongoing(&page, &causes->idle, &headed);
}
