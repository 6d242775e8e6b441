/* Rows of named values. JSON gets the rows as they are; text gets the listed columns. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "model/profile.h"

enum column_kind {
	COLUMN_TEXT,
	COLUMN_COUNT, /* an integer, aligned right */
	COLUMN_DURATION, /* nanoseconds, shown in the unit that suits each value */
	COLUMN_MS, /* nanoseconds, shown as milliseconds */
	COLUMN_TIMESTAMP, /* nanoseconds, shown as seconds to the microsecond */
	COLUMN_REAL, /* shown to six digits */
	COLUMN_SHARE, /* a real from 0 to 1, shown as a percentage */
	COLUMN_BAR, /* a real from 0 to 1, drawn */
};

struct column {
	const char *key; /* "owner.pid" reaches into an object; a missing value shows as "-" */
	const char *title;
	enum column_kind kind;
	int width; /* the least; needed only where rows are streamed */
};

struct table {
	const char *key; /* tables with one key share a JSON list; NULL is for text only */
	char *title; /* may be NULL */
	const struct column *columns; /* ends with a NULL key; NULL is for JSON only */
	json_t *rows;
};

typedef void (*take_row)(json_t *row, void *to);

/* Rows too many to hold: each() makes them one by one, and lends each to take(). */
struct row_source {
	const struct column *columns;
	void (*each)(const struct row_source *self, take_row take, void *to);
};

/* Appends an empty row, which the table owns. */
json_t *table_add_row(struct table *table);

/* Untrusted bytes as a JSON string; NULL gives null. */
json_t *json_text(const char *text);

void row_set_text(json_t *row, const char *key, const char *text);
void row_set_number(json_t *row, const char *key, int64_t number);
/* "cgroup", and those of "container_id", "pod_uid" and "unit" that its path tells. */
void row_set_cgroup(json_t *row, const char *path);
