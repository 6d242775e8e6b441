#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/escape.h"

#define ERASE_LINE "\r\033[K"

static _Atomic bool is_verbose;
static __thread struct captured_log *capture;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool status_shown; /* under the lock */

/* A child of fork() has only the thread that called it, so no other can release the lock. */
static void reset_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(NULL, NULL, reset_in_child);
}

PRINTF(2, 0) static void say(const char *prefix, const char *format, va_list args)
{
	autofree char *escaped = NULL;
	char line[8192];

	vsnprintf(line, sizeof(line), format, args);
	escaped = escape(line, ESCAPE_TERMINAL);
	pthread_mutex_lock(&lock);
	fprintf(stderr, "%s%s%s\n", status_shown ? ERASE_LINE : "", prefix, escaped);
	status_shown = false;
	pthread_mutex_unlock(&lock);
}

PRINTF(2, 0) static int say_error(int code, const char *format, va_list args)
{
	errno = -code;
	if (!capture)
		say("bpfprof: ", format, args);
	else if (!capture->error[0])
		vsnprintf(capture->error, sizeof(capture->error), format, args);
	return code < 0 ? code : -EIO;
}

int log_error(int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	code = say_error(code, format, args);
	va_end(args);
	return code;
}

int log_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_error(-EINVAL, format, args);
	va_end(args);
	return -EUSAGE;
}

int log_unsupported(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say_error(-errno, format, args);
	va_end(args);
	return -EUNSUPPORTED;
}

void log_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!capture)
		say("bpfprof: warning: ", format, args);
	else if (!capture->warning[0])
		vsnprintf(capture->warning, sizeof(capture->warning), format, args);
	va_end(args);
}

void log_info(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!capture)
		say("", format, args);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (is_verbose)
		say("bpfprof: debug: ", format, args);
	va_end(args);
}

void log_status(const char *line)
{
	const char *term = getenv("TERM");

	if (line && (!isatty(STDERR_FILENO) || (term && strcmp(term, "dumb") == 0)))
		return;
	pthread_mutex_lock(&lock);
	if (line || status_shown)
		fprintf(stderr, ERASE_LINE "%s", line ?: "");
	status_shown = line;
	pthread_mutex_unlock(&lock);
}

void log_set_verbose(bool verbose)
{
	is_verbose = verbose;
}

bool log_is_verbose(void)
{
	return is_verbose;
}

void log_capture(struct captured_log *into)
{
	if (into)
		*into = (struct captured_log){};
	capture = into;
}

int log_collect(struct captured_log *said, int (*work)(void *context), void *context)
{
	struct captured_log *outer = capture;
	int result;

	*said = (struct captured_log){};
	capture = said;
	result = work(context);
	capture = outer;
	return result;
}

enum exit_status exit_status_of(int code)
{
	if (code == -EUSAGE)
		return STATUS_USAGE;
	if (code == -EUNSUPPORTED)
		return STATUS_UNSUPPORTED;
	return code < 0 ? STATUS_FAILED : STATUS_DONE;
}
