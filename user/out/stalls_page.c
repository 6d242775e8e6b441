/*
 * The kept stalls as a page: along a time axis and in a list, and each as lanes of threads. It has
 * no script. A stall opens as the target of a link, so the URL says which one is shown.
 */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/markup.h"
#include "out/page_frame.h"
#include "out/stall_log.h"
#include "out/style.h"

EMBED(stalls_css, "stalls.css");

#define AXIS_HEIGHT 110
#define TICKS 5
#define LANE_HEIGHT 22
#define STACKS_OF_A_LANE 3
#define LEAST_PERCENT 0.25

/* A stretch of time that is drawn across the page. */
struct scale {
	uint64_t from, to;
};

static double percent_at(struct scale scale, uint64_t ns)
{
	ns = MIN(MAX(ns, scale.from), scale.to);
	return 100 * (double)(ns - scale.from) / (double)MAX(scale.to - scale.from, 1);
}

/* The attributes that place a stall or a segment. */
static void write_extent(FILE *out, struct scale scale, const json_t *item)
{
	uint64_t start_ns = number_in(item, "start_ns");
	double left = percent_at(scale, start_ns);
	double width = percent_at(scale, start_ns + number_in(item, "duration_ns")) - left;

	fprintf(out, "x=\"%.3f%%\" width=\"%.3f%%\"", left, MAX(width, LEAST_PERCENT));
}

static void write_key(FILE *out, const char *const *classes, const char *const *words, size_t count)
{
	fputs("<p class=\"key\">", out);
	for (size_t i = 0; i < count; i++)
		fprintf(out,
			"<span><svg><rect class=\"%s\" width=\"10\" height=\"10\"/></svg>%s</span>",
			classes[i], words[i]);
	fputs("</p>\n", out);
}

static void write_ticks(FILE *out, const struct report *report, struct scale scale)
{
	for (int tick = 0; tick <= TICKS; tick++) {
		uint64_t ns = portion(scale.to - scale.from, tick, TICKS);
		int x = 100 * tick / TICKS;

		fprintf(out,
			"<line x1=\"%d%%\" x2=\"%d%%\" y2=\"%d\"/>"
			"<text x=\"%d%%\" y=\"%d\" text-anchor=\"%s\">%s</text>\n",
			x, x, AXIS_HEIGHT + 3, x, AXIS_HEIGHT + 16,
			!tick	      ? "start" :
			tick == TICKS ? "end" :
					"middle",
			report_start_time(report) ?
				clock_time_of_day(report_start_time(report) + ns, 1).text :
				format_duration(ns).text);
	}
}

static int longest_first(const void *a, const void *b, void *stalls)
{
	return compare(number_in(json_array_get(stalls, *(const size_t *)b), "duration_ns"),
		       number_in(json_array_get(stalls, *(const size_t *)a), "duration_ns"));
}

/* The longest come first, so that they hide none. */
static void write_axis(FILE *out, const struct report *report, json_t *stalls)
{
	const struct scale scale = { report->start_ns, report->end_ns };
	size_t count = json_array_size(stalls);
	autofree size_t *order = xcalloc(count, sizeof(*order));
	uint64_t longest_ns;

	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), longest_first, stalls);
	longest_ns = number_in(json_array_get(stalls, order[0]), "duration_ns");
	fprintf(out,
		"<section id=\"axis\"><svg role=\"group\" aria-label=\"Stalls over time\" "
		"height=\"%d\">\n",
		AXIS_HEIGHT + 20);
	write_ticks(out, report, scale);
	for (size_t i = 0; i < count; i++) {
		const json_t *stall = json_array_get(stalls, order[i]);
		uint64_t height =
			8 + portion(AXIS_HEIGHT - 8, number_in(stall, "duration_ns"), longest_ns);

		fprintf(out, "<a href=\"#stall-%zu\"><rect class=\"%s\" ", order[i] + 1,
			streq(text_in(stall, "kind"), "busy") ? "busy" : "wait");
		write_extent(out, scale, stall);
		fprintf(out, " y=\"%" PRIu64 "\" height=\"%" PRIu64 "\">", AXIS_HEIGHT - height,
			height);
		markup_element(out, "title", "", text_in(stall, "sentence"));
		fputs("</rect></a>\n", out);
	}
	fputs("</svg>\n", out);
	write_key(out, (const char *[]){ "wait", "busy" },
		  (const char *[]){ "One long wait", "Away from its work" }, 2);
	fprintf(out, "<p>The tallest lasted %s. Choose a stall to see its threads.</p></section>\n",
		format_duration(longest_ns).text);
}

/* Only these words become a class, whatever a saved file has. */
static const char *class_of(const json_t *segment)
{
	for (enum step_state state = 0; state < STEP_UNKNOWN; state++)
		if (streq(text_in(segment, "state"), step_state_name(state)))
			return step_state_name(state);
	return "unknown";
}

static char *words_of(const json_t *segment)
{
	const char *function = text_in(segment, "function"), *object = text_in(segment, "object");
	const char *kind = text_in(segment, "wait_kind");

	return xasprintf("%s%s%s%s%s%s", json_object_get(segment, "mixed") ? "mostly " : "",
			 *kind ? kind : class_of(segment), *function ? " in " : "", function,
			 *object ? ", on " : "", object);
}

static void write_segment(FILE *out, struct scale scale, const json_t *segment)
{
	autofree char *words = words_of(segment);
	autofree char *title =
		xasprintf("%s: %s", format_duration(number_in(segment, "duration_ns")).text, words);

	fputs("<svg ", out);
	write_extent(out, scale, segment);
	fprintf(out, "><rect class=\"%s%s\" width=\"100%%\" height=\"%d\">", class_of(segment),
		json_object_get(segment, "mixed") ? " mixed" : "", LANE_HEIGHT);
	markup_element(out, "title", "", title);
	fputs("</rect>", out);
	if (number_in(segment, "duration_ns") > (scale.to - scale.from) / 20)
		markup_element(out, "text", "class=\"label\" x=\"4\" y=\"15\"", words);
	fputs("</svg>\n", out);
}

/* The segment whose stack has the most time among those that `taken` has not marked; or NULL. */
static const json_t *take_heaviest(const json_t *segments, size_t stacks, bool *taken, uint64_t *ns)
{
	autofree uint64_t *sums = xcalloc(stacks + 1, sizeof(*sums));
	const json_t *segment, *best = NULL;
	size_t index;

	*ns = 0;
	json_array_foreach(segments, index, segment) {
		size_t stack = number_in(segment, "stack");

		if (!json_object_get(segment, "stack") || stack >= stacks || taken[stack])
			continue;
		sums[stack] += number_in(segment, "duration_ns");
		if (sums[stack] > *ns) {
			*ns = sums[stack];
			best = segment;
		}
	}
	if (best)
		taken[number_in(best, "stack")] = true;
	return best;
}

static void write_stacks(FILE *out, const json_t *segments, const json_t *stacks)
{
	autofree bool *taken = xcalloc(json_array_size(stacks) + 1, sizeof(*taken));
	const json_t *segment;
	uint64_t ns;

	fputs("<div class=\"stacks\">\n", out);
	for (int shown = 0;
	     shown < STACKS_OF_A_LANE &&
	     (segment = take_heaviest(segments, json_array_size(stacks), taken, &ns));
	     shown++) {
		const json_t *frames = json_array_get(stacks, number_in(segment, "stack"));
		autofree char *words = words_of(segment);
		autofree char *heading = xasprintf("%s %s", format_duration(ns).text, words);

		fprintf(out, "<details%s>", shown ? "" : " open");
		markup_element(out, "summary", "", heading);
		fputs("<ul>", out);
		for (size_t left = json_array_size(frames); left; left--)
			markup_element(out, "li", "",
				       json_string_value(json_array_get(frames, left - 1)) ?: "");
		fputs("</ul></details>\n", out);
	}
	fputs("</div>\n", out);
}

static char *name_of_lane(const json_t *lane)
{
	return xasprintf("%s (pid %" PRIu64 ", tid %" PRIu64 ")", text_in(lane, "comm"),
			 number_in(lane, "pid"), number_in(lane, "tid"));
}

static void write_lanes(FILE *out, const json_t *stall)
{
	const json_t *lanes = json_object_get(stall, "lanes"), *lane, *segment;
	const json_t *first =
		json_array_get(json_object_get(json_array_get(lanes, 0), "segments"), 0);
	uint64_t start_ns = number_in(stall, "start_ns");
	const struct scale scale = { first ? number_in(first, "start_ns") : start_ns,
				     start_ns + number_in(stall, "duration_ns") };
	size_t i, j;

	fprintf(out,
		"<div class=\"lanes\"><svg height=\"16\"><text x=\"%.3f%%\" y=\"13\">|&#8592; the "
		"stall</text><text x=\"100%%\" y=\"13\" text-anchor=\"end\">%s "
		"&#8594;|</text></svg>\n",
		percent_at(scale, start_ns), format_duration(number_in(stall, "duration_ns")).text);
	json_array_foreach(lanes, i, lane) {
		autofree char *name = name_of_lane(lane);

		markup_element(out, "div", "", name);
		fprintf(out, "<svg class=\"lane\" height=\"%d\">\n", LANE_HEIGHT + 4);
		json_array_foreach(json_object_get(lane, "segments"), j, segment)
			write_segment(out, scale, segment);
		fputs("</svg>\n", out);
	}
	fputs("</div>\n", out);
	write_key(out, (const char *[]){ "running", "runnable", "blocked", "unknown" },
		  (const char *[]){ "Running", "Waiting for a CPU", "Blocked", "Not recorded" }, 4);
	json_array_foreach(lanes, i, lane) {
		autofree char *name = name_of_lane(lane);

		markup_element(out, "h3", "", name);
		write_stacks(out, json_object_get(lane, "segments"),
			     json_object_get(stall, "stacks"));
	}
}

static void write_figure(FILE *out, const char *text)
{
	markup_element(out, "td", "class=\"figure\"", text);
}

static void write_stall(FILE *out, const json_t *stall, size_t number)
{
	autofree char *heading =
		xasprintf("%s  %s", stall_time_of_day(stall).text, text_in(stall, "sentence"));
	const json_t *item;
	size_t index;

	fprintf(out, "<section class=\"stall\" id=\"stall-%zu\">", number);
	markup_element(out, "h2", "", heading);
	fputs("<table class=\"list\">\n", out);
	json_array_foreach(json_object_get(stall, "breakdown"), index, item) {
		fputs("<tr>", out);
		write_figure(out, format_duration(number_in(item, "ns")).text);
		markup_element(out, "td", "", text_in(item, "text"));
		fputs("</tr>\n", out);
	}
	json_array_foreach(json_object_get(stall, "deadlock"), index, item) {
		fputs("<tr>", out);
		write_figure(out, index ? "" : "Deadlock");
		markup_element(out, "td", "", text_in(item, "sentence"));
		fputs("</tr>\n", out);
	}
	fputs("</table>\n", out);
	write_lanes(out, stall);
	fputs("<p><a href=\"#axis\">Close</a></p></section>\n", out);
}

static void write_list(FILE *out, const struct report *report, const json_t *stalls)
{
	const json_t *stall;
	size_t index;

	fputs("<section id=\"stalls\"><h2>In the order of time</h2>\n<table class=\"list\">\n",
	      out);
	json_array_foreach(stalls, index, stall) {
		fprintf(out, "<tr><td class=\"figure\"><a href=\"#stall-%zu\">%s</a></td>",
			index + 1, stall_time_of_day(stall).text);
		markup_element(out, "td", "", text_in(stall, "sentence"));
		markup_element(
			out, "td", "",
			text_in(json_array_get(json_object_get(stall, "breakdown"), 0), "text"));
		fputs("</tr>\n", out);
	}
	fputs("</table>\n", out);
	if (report->stalls->added > json_array_size(stalls))
		fprintf(out, "<p>These are the %zu longest.</p>\n", json_array_size(stalls));
	fputs("</section>\n", out);
}

static void write_places(FILE *out, const json_t *places)
{
	static const char *const lengths[] = { "p50_ns", "p99_ns", "max_ns" };
	const json_t *place;
	size_t index;

	fputs("<section id=\"places\"><h2>By place</h2>\n<table class=\"list\">\n"
	      "<tr><th class=\"figure\">Count</th><th class=\"figure\">p50</th>"
	      "<th class=\"figure\">p99</th><th class=\"figure\">Longest</th><th>Thread</th>"
	      "<th>Place</th></tr>\n",
	      out);
	json_array_foreach(places, index, place) {
		fprintf(out, "<tr><td class=\"figure\">%" PRIu64 "</td>",
			number_in(place, "count"));
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
			write_figure(out, format_duration(number_in(place, lengths[i])).text);
		markup_element(out, "td", "", text_in(place, "comm"));
		markup_element(out, "td", "", text_in(place, "place"));
		fputs("</tr>\n", out);
	}
	fputs("</table></section>\n", out);
}

void html_write_stalls(const struct output *output, const struct report *report)
{
	json_auto_t *stalls = stall_log_kept(report->stalls);
	autofree char *heading = report_heading(report);
	char *opening[] = { heading ?: "", report->remarks.at[0] };
	FILE *out = output->file.stream;
	const json_t *stall;
	size_t index;

	page_begin(out, report, "Stalls", stalls_css, opening, ARRAY_SIZE(opening));
	if (json_array_size(stalls)) {
		write_axis(out, report, stalls);
		json_array_foreach(stalls, index, stall)
			write_stall(out, stall, index + 1);
		write_places(out, report->tables.at[0]->rows);
		write_list(out, report, stalls);
	}
	page_end(out, report);
}
