/* The distribution that --hist adds to a row, in the form that kwork gives its own. */
#include <inttypes.h>

#include "base/util.h"
#include "out/formats.h"
#include "out/style.h"

#define BAR_WIDTH 40

/* From the first that has a count to the last. */
static int first_octave(const struct spread *spread, int *end)
{
	int first = 0;

	for (*end = OCTAVES - 1; *end && !spread->counts[*end - 1];)
		--*end;
	while (first < *end && !spread->counts[first])
		first++;
	return first;
}

void row_set_spread(json_t *row, const struct spread *spread)
{
	json_t *list;
	int end;

	if (!spread)
		return;
	json_object_set_new(row, "histogram", list = json_array());
	for (int octave = first_octave(spread, &end); octave < end; octave++) {
		json_t *entry = json_object();

		row_set_number(entry, "from_ns", (int64_t)(1ULL << octave));
		row_set_number(entry, "below_ns", (int64_t)MIN(2ULL << octave, INT64_MAX));
		row_set_number(entry, "count", (int64_t)spread->counts[octave]);
		json_array_append_new(list, entry);
	}
}

void text_write_spread(FILE *out, const char *indent, const struct spread *spread)
{
	uint64_t tallest = 0;
	int end;

	if (!spread)
		return;
	for (int octave = 0; octave < OCTAVES; octave++)
		tallest = MAX(tallest, spread->counts[octave]);
	for (int octave = first_octave(spread, &end); octave < end; octave++) {
		uint64_t count = spread->counts[octave];
		int bar = count ? (int)MAX(portion(BAR_WIDTH, count, tallest), 1) : 0;

		fprintf(out, "%s%8s to %-8s %8" PRIu64 "%s%.*s\n", indent,
			format_duration(1ULL << octave).text, format_duration(2ULL << octave).text,
			count, bar ? "  " : "", bar, "########################################");
	}
}
