/* bcc's folded form, in microseconds. Rows that read alike, as two threads' may, are summed. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/formats.h"

struct line {
	char *text;
	uint64_t ns;
	UT_hash_handle hh;
};

static void write_name(FILE *out, const char *name)
{
	escape_write(out, *name ? name : "[unnamed]", ESCAPE_FOLDED);
}

static void write_stack(FILE *out, const struct stack *stack, bool leaf_first)
{
	for (size_t i = 0; i < stack->depth; i++) {
		fputc(';', out);
		write_name(out, stack->frames[leaf_first ? i : stack->depth - 1 - i]);
	}
}

static void write_pair(FILE *out, const struct stack *first, const struct stack *second,
		       bool leaf_first, bool delimit)
{
	write_stack(out, first, leaf_first);
	if (delimit && first->depth && second->depth)
		fputs(";-", out);
	write_stack(out, second, leaf_first);
}

static char *fold(const struct wait_identity *who, bool delimit)
{
	autofree char *waker = waker_label(who);
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		out_of_memory();
	write_name(out, who->sleeper.name);
	write_pair(out, who->sleeper.user, who->sleeper.kernel, false, delimit);
	fputs(";--", out);
	write_pair(out, who->waker.kernel, who->waker.user, true, delimit);
	fputc(';', out);
	write_name(out, waker);
	if (fclose(out))
		out_of_memory();
	return text;
}

static int largest_first(const struct line *a, const struct line *b)
{
	return compare(b->ns, a->ns) ?: strcmp(a->text, b->text);
}

static void line_free(struct line *line)
{
	free(line->text);
	free(line);
}

void folded_write(const struct output *output, const struct report *report)
{
	const struct profile *profile = report->profile;
	struct line *lines = NULL, *line;
	size_t left;

	if (report->row_source)
		return folded_write_rows(output, report->row_source);
	left = profile->top ?: SIZE_MAX;
	for (const struct wait_row *row = profile->rows; row; row = row->hh.next) {
		autofree char *text = fold(&row->who, profile->delimit);

		HASH_FIND_STR(lines, text, line);
		if (!line) {
			line = xnew(struct line);
			line->text = take_ptr(text);
			HASH_ADD_STR(lines, text, line);
		}
		line->ns += off_cpu_ns(&row->times);
	}
	HASH_SORT(lines, largest_first);
	for (line = lines; line && left; line = line->hh.next, left--)
		fprintf(output->file.stream, "%s %" PRIu64 "\n", line->text,
			(line->ns + NS_PER_US / 2) / NS_PER_US);
	hash_free(lines, line_free);
}
