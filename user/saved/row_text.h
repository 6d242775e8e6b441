/* Parses a report's rows one at a time, as all at once they take ten times the room of their text.
 */
#pragma once

#include <jansson.h>

#include "sys/infile.h"

/* What is left between the brackets of "rows". */
struct row_text {
	const char *at, *end;
	bool begun, broken;
};

/* Returns the object with an empty list of rows; or NULL if it has no such list, or is bad JSON. */
json_t *parse_without_rows(const struct json_piece *piece, struct row_text *rows);
/* NULL after the last row, or once the list has proved `broken`. */
json_t *parse_next_row(struct row_text *rows);
