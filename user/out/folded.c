/* bcc's folded form, in microseconds. Rows that read alike, as two threads' may, are summed. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "model/path.h"
#include "out/formats.h"

struct line {
	char *text;
	uint64_t ns;
	UT_hash_handle hh;
};

static bool changes_space(const struct step *a, const struct step *b)
{
	return step_is_frame(a) && step_is_frame(b) && a->kind != b->kind;
}

static char *fold(struct path *path, const struct share *share, bool delimit)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		out_of_memory();
	path_of(path, &share->row->who, share->state);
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
	struct path path = {};
	share_list shares;
	size_t left;

	if (report->row_source)
		return folded_write_rows(output, report->row_source);
	left = profile->top ?: SIZE_MAX;
	shares = profile_shares(profile, 0);
	vec_each(share, &shares) {
		autofree char *text = fold(&path, share, profile->delimit);

		HASH_FIND_STR(lines, text, line);
		if (!line) {
			line = xnew(struct line);
			line->text = take_ptr(text);
			HASH_ADD_STR(lines, text, line);
		}
		line->ns += share->ns;
	}
	vec_free(&shares);
	path_free(&path);
	HASH_SORT(lines, largest_first);
	for (line = lines; line && left; line = line->hh.next, left--)
		fprintf(output->file.stream, "%s %" PRIu64 "\n", line->text,
			(line->ns + NS_PER_US / 2) / NS_PER_US);
	hash_free(lines, line_free);
}
