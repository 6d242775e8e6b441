/*
 * bcc's folded form, in microseconds. Rows that read alike, as two threads' may, are summed. With a
 * base each line has two counts, which flamegraph.pl draws as a differential graph.
 */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "out/path.h"
#include "out/formats.h"

struct line {
	char *text;
	uint64_t ns, base_ns;
	UT_hash_handle hh;
};

static bool changes_space(const struct step *a, const struct step *b)
{
	return step_is_frame(a) && step_is_frame(b) &&
	       (a->kind == STEP_KERNEL) != (b->kind == STEP_KERNEL);
}

static char *fold(struct path *path, const struct slice *slice, bool delimit)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		out_of_memory();
	path_of(path, &slice->row->who, slice->state);
	vec_each(step, &path->steps) {
		if (step != path->steps.at)
			fputs(delimit && changes_space(step - 1, step) ? ";-;" : ";", out);
		if (step->kind == STEP_BORDER)
			fputs(step->name, out);
		else
			escape_write(out, step->name, ESCAPE_FOLDED);
	}
	if (fclose(out))
		out_of_memory();
	return text;
}

static int largest_first(const struct line *a, const struct line *b)
{
	return compare(MAX(b->ns, b->base_ns), MAX(a->ns, a->base_ns)) ?: strcmp(a->text, b->text);
}

static void line_free(struct line *line)
{
	free(line->text);
	free(line);
}

static void add_lines(struct line **lines, const struct profile *profile, bool delimit, bool base)
{
	slice_list slices = profile_slices(profile, 0);
	struct path path = {};
	struct line *line;

	vec_each(slice, &slices) {
		autofree char *text = fold(&path, slice, delimit);

		HASH_FIND_STR(*lines, text, line);
		if (!line) {
			line = xnew(struct line);
			line->text = take_ptr(text);
			HASH_ADD_STR(*lines, text, line);
		}
		*(base ? &line->base_ns : &line->ns) += slice->ns;
	}
	vec_free(&slices);
	path_free(&path);
}

static void write_count(FILE *out, uint64_t ns)
{
	fprintf(out, " %" PRIu64, (ns + NS_PER_US / 2) / NS_PER_US);
}

void folded_write(const struct output *output, const struct report *report)
{
	const struct profile *profile = report->profile;
	FILE *out = output->file.stream;
	struct line *lines = NULL;
	size_t left;

	if (report->row_source)
		return folded_write_rows(output, report->row_source);
	left = profile->top ?: SIZE_MAX;
	add_lines(&lines, profile, profile->delimit, false);
	if (profile->base)
		add_lines(&lines, profile->base, profile->delimit, true);
	HASH_SORT(lines, largest_first);
	for (const struct line *line = lines; line && left; line = line->hh.next, left--) {
		fputs(line->text, out);
		if (profile->base)
			write_count(out, line->base_ns);
		write_count(out, line->ns);
		fputc('\n', out);
	}
	hash_free(lines, line_free);
}
