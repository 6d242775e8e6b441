/*
 * Messages for stderr, and the error convention.
 *
 * Functions return a negative code on failure. The one function that knows both cause and remedy
 * speaks, as "cause; remedy", and its callers pass the code up in silence. Every message is
 * escaped for the terminal, so untrusted names may be passed as they are. Any thread may speak.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

enum exit_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_UNSUPPORTED = 3,
	STATUS_STRICT = 4,
};

/* Codes beyond errno's range. Negated like an errno, they select their own exit status. */
enum {
	EUSAGE = 4096,
	EUNSUPPORTED,
};

/* Each returns a negative code. In log_error's format, %m describes `code`, a negative errno. */
int log_error(int code, const char *format, ...) PRINTF(2, 3);
int log_usage(const char *format, ...) PRINTF(1, 2);
int log_unsupported(const char *format, ...) PRINTF(1, 2);

void log_warning(const char *format, ...) PRINTF(1, 2);
void log_info(const char *format, ...) PRINTF(1, 2); /* without the program's name */
void log_debug(const char *format, ...) PRINTF(1, 2); /* only under -v */
/* For a library's own log: nothing is added, and nothing escaped. */
void log_verbatim(const char *format, va_list args) PRINTF(1, 0);

/* Replaces the terminal's status line; NULL removes it. Nothing unless stderr is a terminal. */
void log_status(const char *line);

/*
 * Between these two calls a thread writes the messages, so that speaking never waits. Those that
 * find 4 MiB still unread are dropped. The first returns a negative errno, and says nothing.
 */
int log_start_writer(void);
void log_stop_writer(void);
/* For the thread that made those calls; NULL outside them. */
const struct outlet *log_outlet(void);

#define LOG_DROPPED_ADVICE "standard error was not being read; read it, or send it to a file"
uint64_t log_dropped(void);
/* Tells of dropped messages, as the next message would. Returns whether there were any. */
bool log_tell_dropped(void);

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

/* The first error and the first warning of some work; empty where there was none. */
struct captured_log {
	char error[512];
	char warning[512];
};

/* Runs `work` and returns its result. What it says in this thread goes into `said` instead. */
int log_collect(struct captured_log *said, int (*work)(void *context), void *context);

enum exit_status exit_status_of(int code);
