/* Where results go, and in which format. */
#pragma once

#include "model/report.h"
#include "sys/outfile.h"

#define JSON_SCHEMA 1

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_FOLDED,
	FORMAT_HTML,
	FORMAT_SVG,
	FORMAT_PPROF,
	FORMAT_PERFETTO,
	FORMAT_COUNT,
};

/* A command's formats, as a set. */
#define FORMAT_BIT(format) (1U << (format))
#define TABLE_FORMATS (FORMAT_BIT(FORMAT_TEXT) | FORMAT_BIT(FORMAT_JSON))
#define PROFILE_FORMATS \
	(TABLE_FORMATS | FORMAT_BIT(FORMAT_FOLDED) | FORMAT_BIT(FORMAT_HTML) | \
	 FORMAT_BIT(FORMAT_SVG) | FORMAT_BIT(FORMAT_PPROF))

struct output {
	struct outfile file;
	enum format format;
	struct timeline *timeline; /* see out/timeline.h; NULL unless the format is perfetto */
	bool terminal, colour;
	unsigned int reports; /* written so far */
	bool flawed; /* one of them had a loss or a fault */
	int64_t unix_offset_ns; /* in a live run: turns the time of an event into clock time */
	uint64_t events_dropped, reports_put_off; /* since the last report */
	uint64_t messages_counted; /* dropped messages that reports have told of */
};

/* The format called `name`; without a name the one of `path`'s extension, else text. */
int format_choose(const char *name, const char *path, unsigned int offered);
const char *format_name(enum format format);
/* ".json" and so on, with ".gz" if the format is compressed. */
const char *format_extension(enum format format);
/* Whether a file of this format holds just one report. */
bool format_is_document(enum format format);

/* A `path` that ends with .gz is compressed. */
int output_open(struct output *output, const char *path, enum format format);
/* Likewise, with threads that write it and the log. See run/delivery.h for how they end. */
int output_open_queued(struct output *output, const char *path, enum format format);

/* These keep the queue bounded: false if the reader is too far behind, which counts as a loss. */
bool output_admits_event(struct output *output);
bool output_admits_report(struct output *output);
/* Adds those losses, and resets them. */
void output_add_losses(struct output *output, struct report *report);

/* Writes the report, and tells its losses on stderr. */
int output_report(struct output *output, const struct report *report);
/* For a report that was written some other way. */
void output_tell_losses(struct output *output, const struct report *report);
/* Makes the file appear. Returns the exit status that `strict` asks for, or an error. */
int output_finish(struct output *output, bool strict);
void output_close(struct output *output);

/* Into memory. After output_close(), `data` is the caller's to free. */
void output_open_memory(struct output *output, enum format format, char **data, size_t *size);
/* For such an output: as output_report(), but without a word on stderr. It returns 0. */
int output_write(struct output *output, const struct report *report);
/* The report as a whole file in memory, without a word on stderr. The caller frees it. */
char *output_render(enum format format, const struct report *report, size_t *size);

/* For events that are printed as they come: a line of the table, or of JSON. */
void output_stream_header(struct output *output, const struct column *columns);
void output_stream_row(struct output *output, const struct column *columns, const json_t *row);
