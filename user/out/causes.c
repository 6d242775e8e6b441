/* The ranking of `why`: a sentence for each cause, with its stacks in text and in JSON. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/sentence.h"
#include "out/style.h"
#include "out/frames.h"

#define DEFAULT_TOP 10
#define DEFAULT_IDLE 5
/* Without --top, text leaves out what is so small beside the largest, or the tail of a chain. */
#define NEGLIGIBLE 50
#define SEARCHED 1000

/* Whether the kernel stack may say more than the kind does. */
static bool is_kernels_doing(const struct standpoint *point, const struct stack *kernel)
{
	static const struct stack none = {};

	return point->kind == WAIT_OTHER || holds_up(wait_kind_at(&none, kernel));
}

static void write_standpoint(const struct output *output, const struct standpoint *point,
			     uint32_t pid, const struct stack *user, const struct stack *kernel,
			     const char *colour)
{
	FILE *out = output->file.stream;

	fprintf(out, "      %s", style(output, colour));
	escape_write(out, point->comm, ESCAPE_TERMINAL);
	fprintf(out, "%s  pid %" PRIu32 ", %s\n", style(output, STYLE_PLAIN), pid,
		point->waited ? wait_kind_name(point->kind) : "at the wakeup");
	text_write_stack(output, "user", user, colour);
	if (kernel && (!user->depth || is_kernels_doing(point, kernel)))
		text_write_stack(output, "kernel", kernel, STYLE_DIM);
}

static void write_sentence(const struct output *output, size_t rank, const struct cause *cause,
			   const char *colour)
{
	autofree char *sentence = cause_sentence(cause);
	FILE *out = output->file.stream;

	fprintf(out, "%2zu. %s", rank, style(output, colour));
	escape_write(out, sentence, ESCAPE_TERMINAL);
	fprintf(out, "%s\n", style(output, STYLE_PLAIN));
}

static void write_cause(const struct output *output, size_t rank, const struct cause *cause)
{
	const struct cause_key *key = &cause->key;
	bool queued = key->kind == WAKER_PREEMPTED;

	fputc('\n', output->file.stream);
	write_sentence(output, rank, cause, STYLE_BOLD);
	if (key->hop_count || !queued)
		write_standpoint(output, &key->sleeper, cause->sleeper.pid, cause->sleeper_user,
				 cause->sleeper.kernel, STYLE_SLEEPER);
	for (size_t i = 0; i < key->hop_count; i++)
		write_standpoint(output, &key->hops[i], cause->hop_pids[i], cause->hop_users[i],
				 i + 1 == key->hop_count ? cause->last_kernel : NULL, STYLE_WAKER);
	if (!key->hop_count && key->sleeper.kind == WAIT_CPU_LIMIT && cause->cgroup) {
		fputs("      The limit is cpu.max of ", output->file.stream);
		escape_write(output->file.stream, cause->cgroup, ESCAPE_TERMINAL);
		fputs(", or of a cgroup above it.\n", output->file.stream);
	}
}

/* Whether `whole` tells the story of `part` too, and of nearly as much time. */
static bool includes(const struct cause *whole, const struct cause *part)
{
	const struct cause_key *a = &whole->key, *b = &part->key;
	const struct standpoint *hop;

	if (a->hop_count <= b->hop_count || a->kind != b->kind || a->name != b->name ||
	    whole->ns < part->ns - part->ns / 10)
		return false;
	hop = &a->hops[a->hop_count - b->hop_count - 1];
	return hop->comm == b->sleeper.comm && hop->user == b->sleeper.user &&
	       memcmp(hop + 1, b->hops, b->hop_count * sizeof(*hop)) == 0;
}

static bool is_included(const cause_list *list, const struct cause *part)
{
	for (size_t i = 0; i < MIN(list->len, SEARCHED); i++)
		if (includes(list->at[i], part))
			return true;
	return false;
}

static uint64_t sum_from(const cause_list *list, size_t first)
{
	uint64_t ns = 0;

	for (size_t i = first; i < list->len; i++)
		ns += list->at[i]->ns;
	return ns;
}

static void write_ranking(const struct output *output, const cause_list *list, size_t top,
			  bool idle)
{
	size_t limit = top ?: idle ? DEFAULT_IDLE : DEFAULT_TOP, shown = 0, next;

	for (next = 0; next < list->len && shown < limit; next++) {
		const struct cause *cause = list->at[next];

		if (!top && cause->ns < list->at[0]->ns / NEGLIGIBLE)
			break;
		if (!top && is_included(list, cause))
			continue;
		if (idle)
			write_sentence(output, ++shown, cause, STYLE_DIM);
		else
			write_cause(output, ++shown, cause);
	}
	if (next < list->len)
		fprintf(output->file.stream, "%s    %s in %zu smaller; --top %zu shows them all.\n",
			idle ? "" : "\n", format_duration(sum_from(list, next)).text,
			list->len - next, list->len);
}

/* The kind of the last wait that is known, unless that is only where a thread was busy. */
static const char *root_of(const struct cause_key *key)
{
	const struct standpoint *last =
		key->hop_count ? &key->hops[key->hop_count - 1] : &key->sleeper;

	if (!last->waited)
		return key->kind == CAUSE_CPU ? "computing" : CAUSE_ELSEWHERE;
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

/* A convoy spreads its time over many chains. This line still shows it. */
static void write_summary(FILE *out, const cause_list *list, uint64_t all_ns, bool by_root)
{
	struct heading headings[WAIT_KINDS + 2] = {};

	vec_each(cause, list) {
		const struct cause_key *key = &(*cause)->key;
		const char *name = by_root ? root_of(key) : wait_kind_name(key->sleeper.kind);
		struct heading *heading = headings;

		while (heading->name && !streq(heading->name, name))
			heading++;
		*heading = (struct heading){ name, heading->ns + (*cause)->ns };
	}
	qsort(headings, ARRAY_SIZE(headings), sizeof(*headings), largest_first);
	fputs(by_root ? "At the root:" : "Waited for: ", out);
	for (size_t i = 0; i < ARRAY_SIZE(headings) && headings[i].ns > all_ns / NEGLIGIBLE; i++)
		fprintf(out, "%s %s %.0f%%", i ? "," : "", headings[i].name,
			100.0 * (double)headings[i].ns / (double)all_ns);
	fputc('\n', out);
}

void text_write_causes(const struct output *output, const struct report *report)
{
	const struct causes *causes = report->causes;
	uint64_t waited_ns = sum_from(&causes->ranked, 0), idle_ns = sum_from(&causes->idle, 0);
	FILE *out = output->file.stream;

	fprintf(out, "In %s, threads waited %s",
		format_duration(report->end_ns - report->start_ns).text,
		format_duration(waited_ns).text);
	if (causes->idle.len)
		fprintf(out, ", and were idle for %s more", format_duration(idle_ns).text);
	fputs(".\n", out);
	if (waited_ns) {
		write_summary(out, &causes->ranked, waited_ns, false);
		write_summary(out, &causes->ranked, waited_ns, true);
		fputs("Shares below are of all that the threads of one name waited.\n", out);
	}
	write_ranking(output, &causes->ranked, causes->top, false);
	if (!idle_ns || (!causes->top && idle_ns < waited_ns / NEGLIGIBLE))
		return;
	fputs("\nProbably only waiting for work:\n", out);
	write_ranking(output, &causes->idle, causes->top, true);
}

static json_t *standpoint_json(const struct standpoint *point, uint32_t pid,
			       const struct stack *user)
{
	json_t *object = json_object();

	row_set_text(object, "comm", point->comm);
	row_set_number(object, "pid", pid);
	json_object_set_new(object, "user_stack", json_stack(user));
	row_set_text(object, "function", point->place);
	row_set_text(object, "wait_kind", point->waited ? wait_kind_name(point->kind) : NULL);
	return object;
}

static json_t *cause_json(const struct cause *cause)
{
	const struct cause_key *key = &cause->key;
	json_t *row = standpoint_json(&key->sleeper, cause->sleeper.pid, cause->sleeper_user);
	json_t *hops = json_array(), *root = json_object();
	autofree char *sentence = cause_sentence(cause);

	row_set_number(row, "blocked_ns", (int64_t)cause->ns);
	json_object_set_new(row, "share", json_real(cause->share));
	row_set_number(row, "threads", (int64_t)cause->threads);
	row_set_cgroup(row, cause->cgroup);
	for (size_t i = 0; i < key->hop_count; i++)
		json_array_append_new(hops, standpoint_json(&key->hops[i], cause->hop_pids[i],
							    cause->hop_users[i]));
	json_object_set_new(row, "hops", hops);
	row_set_text(root, "kind", cause_kind_name(key->kind));
	row_set_text(root, "name", key->name);
	json_object_set_new(row, "cause", root);
	row_set_text(row, "sentence", sentence);
	return row;
}

static void write_list(FILE *out, const char *key, const cause_list *list, size_t top)
{
	fprintf(out, ", \"%s\": [", key);
	for (size_t i = 0; i < MIN(list->len, top ?: SIZE_MAX); i++) {
		json_auto_t *row = cause_json(list->at[i]);

		fputs(i ? ", " : "", out);
		json_dumpf(row, out, JSON_LINE);
	}
	fputc(']', out);
}

void json_write_causes(FILE *out, const struct causes *causes)
{
	write_list(out, "rows", &causes->ranked, causes->top);
	write_list(out, "idle", &causes->idle, causes->top);
}
