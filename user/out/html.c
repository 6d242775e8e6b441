/* One page with all that it needs: page/ has its parts, and tree.js says how the data is laid out.
 */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "model/idle.h"
#include "model/site.h"
#include "out/formats.h"
#include "out/palette.h"
#include "out/style.h"
#include "out/markup.h"
#include "out/navigator.h"

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(tree_js, "tree.js");
EMBED(words_js, "words.js");
EMBED(graph_js, "graph.js");
EMBED(threads_js, "threads.js");
EMBED(view_js, "view.js");
EMBED(tables_js, "tables.js");
EMBED(page_js, "page.js");

enum {
	CODE_UP,
	CODE_LOOK,
	CODE_NAMES,
};

/* A JSON string with no '<', so that nothing in it can end or confuse its <script>. */
static void write_string(FILE *out, const char *text)
{
	autofree char *safe = escape(text, ESCAPE_TERMINAL);

	fputc('"', out);
	for (const char *at = safe; *at; at++) {
		if (strchr("\"\\<", *at))
			fprintf(out, "\\u%04x", *at);
		else
			fputc(*at, out);
	}
	fputc('"', out);
}

/* Five bits a character, the lowest first, from '?' on: which leaves out '<'. */
static void write_code(FILE *out, uint64_t code)
{
	for (; code >= 32; code >>= 5)
		fputc_unlocked('?' + 32 + (int)(code & 31), out);
	fputc_unlocked('?' + (int)code, out);
}

/* Not JSON, as it is most of a large page, and so takes half the room and the time. */
static void write_tree(FILE *out, const struct flame *flame)
{
	/* A name mostly keeps its look, which is then not said again. */
	autofree uint8_t *looks = xcalloc(flame->names.len, 1);

	write_code(out, flame->nodes.len);
	vec_each(node, &flame->nodes) {
		uint8_t look = node->side * STEP_KINDS + node->kind;

		if (node->depth && node[-1].depth >= node->depth) {
			write_code(out, CODE_UP);
			write_code(out, node[-1].depth - node->depth + 1);
		}
		if (looks[node->name] != look) {
			write_code(out, CODE_LOOK);
			write_code(out, looks[node->name] = look);
		}
		write_code(out, CODE_NAMES + node->name);
	}
}

static uint32_t site_name(struct flame *flame, const struct stack_frame *site)
{
	return flame_name(flame, frame_text_in(&flame->path.texts, site));
}

static void write_sample(FILE *out, struct flame *flame, const struct flame_sample *sample,
			 bool tells_idle)
{
	const struct wait_row *row = sample->slice.row;
	const struct wait_identity *who = &row->who;
	bool waits = sample->slice.state == THREAD_OFF_CPU;
	bool by_task = waits && who->waker_kind == WAKER_TASK;

	fprintf(out, "%" PRIu32 ",%" PRIu64 ",%d,%" PRIu32 ",%" PRIu32, sample->node,
		sample->slice.ns, sample->in_base, who->sleeper.pid, who->sleeper.tid);
	fprintf(out, ",%" PRIu64 ",%" PRIu64, waits ? row->times.count : 0,
		waits ? row->times.max_ns : 0);
	fprintf(out, ",%" PRIu32, site_name(flame, site_of(&who->sleeper)));
	fprintf(out, ",%" PRIu32, site_name(flame, by_task ? site_of(&who->waker) : NULL));
	fprintf(out, ",%" PRIu32,
		flame_name(flame, slice_is_throttled(&sample->slice) ? "cgroup CPU limit" :
				  slice_wait_kind(&sample->slice)    ?:
								       ""));
	fprintf(out, ",%" PRIu64 ",%" PRId64,
		tells_idle && waits && wait_looks_idle(who) ?
			MIN(row->times.blocked_ns, sample->slice.ns) :
			0,
		by_task ? who->waker.tid : INT64_C(-1));
}

static void write_samples(FILE *out, struct flame *flame, bool tells_idle)
{
	fputs("\"samples\":[", out);
	vec_each(sample, &flame->samples) {
		fputs(sample == flame->samples.at ? "" : ",\n", out);
		write_sample(out, flame, sample, tells_idle);
	}
	fputs("],\n\"names\":[", out);
	vec_each(name, &flame->names) {
		fputs(name == flame->names.at ? "" : ",\n", out);
		write_string(out, *name);
	}
	fputs("],\n", out);
}

static void write_colours(FILE *out, const struct profile *profile)
{
	struct legend_entry legend[MAX_LEGEND];

	fputs("\"paints\":[", out);
	for (unsigned int look = 0; look < FLAME_SIDES * STEP_KINDS; look++) {
		struct paint paint = paint_of(look / STEP_KINDS, look % STEP_KINDS);

		fprintf(out, "%s[\"#%06" PRIx32 "\",\"#%06" PRIx32 "\"]", look ? "," : "",
			paint.fill, paint.ink);
	}
	fputs("],\n\"changes\":[", out);
	for (int step = -100; step <= 100; step++)
		fprintf(out, "%s\"#%06" PRIx32 "\"", step > -100 ? "," : "",
			paint_of_change(100 + MIN(step, 0), 100 - MAX(step, 0)).fill);
	fputs("],\n\"legend\":[", out);
	legend_of(profile, legend);
	for (const struct legend_entry *entry = legend; entry->label; entry++)
		fprintf(out, "%s[\"%s\",\"#%06" PRIx32 "\"]", entry == legend ? "" : ",",
			entry->label, entry->fill);
	fputs("],\n", out);
}

static void write_notes(FILE *out, const struct report *report)
{
	fputs("\"losses\":[", out);
	vec_each(loss, &report->losses) {
		fputs(loss == report->losses.at ? "[" : ",[", out);
		write_string(out, loss->kind->name);
		fprintf(out, ",%" PRIu64 ",", loss->count);
		write_string(out, loss->kind->advice);
		fputc(']', out);
	}
	fputs("],\n\"remarks\":[", out);
	vec_each(remark, &report->remarks) {
		fputs(remark == report->remarks.at ? "" : ",", out);
		write_string(out, *remark);
	}
	fputs("],\n", out);
}

static void write_data(FILE *out, const struct report *report, struct flame *flame)
{
	const struct profile *profile = report->profile;

	fputc('{', out);
	write_samples(out, flame, report->navigator != NULL);
	write_colours(out, profile);
	write_notes(out, report);
	fprintf(out, "\"wall\":%d,\"diff\":%d}", profile->wall, profile->base != NULL);
}

static void write_part(FILE *out, const char *part, const struct report *report,
		       struct flame *flame)
{
	if (after_prefix(part, "title}}")) {
		fputs(profile_title(report->profile), out);
	} else if (after_prefix(part, "summary}}")) {
		autofree char *summary = profile_summary(report);

		fputs(summary, out);
	} else if (after_prefix(part, "heading}}")) {
		autofree char *heading = report_heading(report);

		if (heading)
			markup_element(out, "p", "id=\"heading\"", heading);
	} else if (after_prefix(part, "navigator}}")) {
		navigator_write(out, report);
	} else if (after_prefix(part, "version}}")) {
		fputs(BPFPROF_VERSION, out);
	} else if (after_prefix(part, "style}}")) {
		fputs(page_css, out);
	} else if (after_prefix(part, "data}}")) {
		write_data(out, report, flame);
	} else if (after_prefix(part, "tree}}")) {
		write_tree(out, flame);
	} else {
		const char *const scripts[] = { tree_js, words_js,  graph_js, threads_js,
						view_js, tables_js, page_js };

		for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
			fputs(scripts[i], out);
	}
}

void html_write(const struct output *output, const struct report *report)
{
	FILE *out = output->file.stream;
	const char *rest = page_html;
	struct flame flame;

	if (report->stalls)
		return html_write_stalls(output, report);
	if (report->causes)
		return html_write_causes(output, report);
	flame_build(&flame, report->profile);
	for (const char *hole; (hole = strstr(rest, "{{")); rest = strstr(hole, "}}") + 2) {
		fwrite(rest, 1, hole - rest, out);
		write_part(out, hole + 2, report, &flame);
	}
	fputs(rest, out);
	flame_free(&flame);
}
