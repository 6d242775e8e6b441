#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/outlet.h"

#define ERASE_LINE "\r\033[K"
#define MAX_PENDING (4 << 20) /* room for the log of a verifier */
#define MAX_LINE 8192

static _Atomic bool is_verbose;
static __thread struct captured_log *capture;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over the following */
static bool status_shown;
static struct outlet *outlet; /* NULL while messages are written directly */
static uint64_t dropped, dropped_told;

/* A child of fork() has neither the thread that writes, nor the one that may hold the lock. */
static void reset_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	outlet = NULL;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	pthread_atfork(NULL, NULL, reset_in_child);
}

static void put(const char *text)
{
	if (outlet)
		outlet_add(outlet, text, strlen(text));
	else
		fputs(text, stderr);
}

static void erase_status(void)
{
	if (status_shown)
		put(ERASE_LINE);
	status_shown = false;
}

static bool tell_dropped(void)
{
	char line[160];

	if (dropped == dropped_told)
		return false;
	snprintf(line, sizeof(line),
		 "bpfprof: warning: messages_dropped=%" PRIu64 ": " LOG_DROPPED_ADVICE "\n",
		 dropped - dropped_told);
	dropped_told = dropped;
	put(line);
	return true;
}

static void emit(const char *text)
{
	pthread_mutex_lock(&lock);
	if (outlet && outlet_pending(outlet) > MAX_PENDING) {
		dropped++;
	} else {
		erase_status();
		tell_dropped();
		put(text);
	}
	pthread_mutex_unlock(&lock);
}

PRINTF(2, 0) static void say(const char *prefix, const char *format, va_list args)
{
	autofree char *escaped = NULL, *whole = NULL;
	char line[MAX_LINE];

	vsnprintf(line, sizeof(line), format, args);
	escaped = escape(line, ESCAPE_TERMINAL);
	whole = xasprintf("%s%s\n", prefix, escaped);
	emit(whole);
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

void log_verbatim(const char *format, va_list args)
{
	autofree char *text = NULL;

	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	emit(text);
}

void log_status(const char *line)
{
	const char *term = line ? getenv("TERM") : NULL;
	autofree char *whole = NULL;

	if (line && (!isatty(STDERR_FILENO) || (term && strcmp(term, "dumb") == 0)))
		return;
	pthread_mutex_lock(&lock);
	if (!line) {
		erase_status();
	} else if (!outlet || !outlet_pending(outlet)) {
		whole = xasprintf(ERASE_LINE "%s", line);
		put(whole);
		status_shown = true;
	}
	pthread_mutex_unlock(&lock);
}

int log_start_writer(void)
{
	static int fd = STDERR_FILENO;
	int err;

	pthread_mutex_lock(&lock);
	err = outlet_open(&outlet, fd, put_to_descriptor, &fd, NULL);
	pthread_mutex_unlock(&lock);
	return err;
}

void log_stop_writer(void)
{
	pthread_mutex_lock(&lock);
	outlet_close(take_ptr(outlet));
	pthread_mutex_unlock(&lock);
}

const struct outlet *log_outlet(void)
{
	return outlet;
}

uint64_t log_dropped(void)
{
	uint64_t count;

	pthread_mutex_lock(&lock);
	count = dropped;
	pthread_mutex_unlock(&lock);
	return count;
}

bool log_tell_dropped(void)
{
	bool told;

	pthread_mutex_lock(&lock);
	told = tell_dropped();
	pthread_mutex_unlock(&lock);
	return told;
}

void log_set_verbose(bool verbose)
{
	is_verbose = verbose;
}

bool log_is_verbose(void)
{
	return is_verbose;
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
