/* The writers behind output.h: one file each. A failed write is left in the stream's error flag. */
#pragma once

#include "out/output.h"

struct cause;
struct deadlock;
struct stall;

/* ASCII only, so that no name can bring a control character to a terminal. */
#define JSON_LINE (JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9))

#define TEXT_TOP 20 /* rows of a profile, unless --top says otherwise */

void text_write(const struct output *output, const struct report *report);
void json_write(const struct output *output, const struct report *report);
void folded_write(const struct output *output, const struct report *report);
void html_write(const struct output *output, const struct report *report);
void svg_write(const struct output *output, const struct report *report);
void pprof_write(const struct output *output, const struct report *report);

void folded_write_rows(const struct output *output, const struct row_source *source);
void text_write_profile(const struct output *output, const struct report *report);
void text_write_diff(const struct output *output, const struct report *report);
void text_write_stack(const struct output *output, const char *label, const struct stack *stack,
		      const char *colour);
void text_write_path(const struct output *output, const struct report *report);
void text_write_causes(const struct output *output, const struct report *report);
void html_write_causes(const struct output *output, const struct report *report);
void svg_write_causes(const struct output *output, const struct report *report);
void json_write_causes(FILE *out, const struct report *report);
void json_write_profile(FILE *out, const struct profile *profile);
void text_write_table(const struct output *output, const struct table *table);
/* One line of a streamed table; a NULL row gives the titles. */
void text_write_line(const struct output *output, const struct column *columns, const json_t *row);
/* When, where and of what, after an empty line if `gap`. Returns whether any of that is known. */
bool text_write_heading(const struct output *output, const struct report *report, bool gap);
/* JSON's null for NULL. */
json_t *waited_object_json(const struct object *object);
json_t *cause_json(const struct cause *cause, int64_t unix_offset_ns);
json_t *deadlock_json(const struct deadlock *deadlock);
json_t *stall_json(const struct stall *stall, int64_t unix_offset_ns, size_t most_causes);
void html_write_stalls(const struct output *output, const struct report *report);
void timeline_write_stalls(struct timeline *timeline, const struct stall_log *log);
/* These two take NULL. */
void row_set_spread(json_t *row, const struct spread *spread);
void text_write_spread(FILE *out, const char *indent, const struct spread *spread);
