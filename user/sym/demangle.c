#include "sym/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

/* Keeps out libiberty.h, whose xmemdup() and ARRAY_SIZE clash with ours. */
#define LIBIBERTY_H
#include <libiberty/demangle.h>

#include "base/alloc.h"
#include "base/util.h"

/* libiberty refuses longer C++ names. It stops before the parameters, so the start may do. */
#define MAX_CXX_INPUT (DEMANGLE_RECURSION_LIMIT / 2)
#define CPU_LIMIT_NS (50 * NS_PER_MS)
#define LIMIT_SIGNAL (SIGRTMAX - 1)

struct output {
	char text[SYMBOL_NAME_MAX];
	size_t length;
};

enum {
	FINISHED,
	OUTPUT_FULL,
	OUT_OF_TIME
};

/* Set while libiberty runs in this thread. Its callback interface holds no lock to be left held. */
static __thread sigjmp_buf *volatile way_out;

void strip_symbol_suffixes(char *name)
{
	static const char *const marks[] = { "cold",	 "part",       "isra", "constprop",
					     "lto_priv", "localalias", "llvm", "__uniq" };

	*strchrnul(name, '@') = '\0';
	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < ARRAY_SIZE(marks) && dot > name; i++) {
			const char *rest = after_prefix(dot + 1, marks[i]);

			/* In a legacy Rust name, ".." stands for "::". */
			if (rest && (!*rest || *rest == '.') && dot[-1] != '.') {
				*dot = '\0';
				return;
			}
		}
	}
}

bool is_mangled(const char *name)
{
	return after_prefix(name, "_Z") || after_prefix(name, "_R");
}

static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	size_t room = sizeof(output->text) - 1 - output->length;

	memcpy(output->text + output->length, text, MIN(length, room));
	output->length += MIN(length, room);
	if (length > room)
		siglongjmp(*way_out, OUTPUT_FULL);
}

static void on_limit(int signal UNUSED)
{
	if (way_out)
		siglongjmp(*way_out, OUT_OF_TIME);
}

/* Back references let a short name cost exponential time, in part without any output. */
static bool start_timer(timer_t *timer)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = LIMIT_SIGNAL };
	struct sigaction action = { .sa_handler = on_limit, .sa_flags = SA_NODEFER | SA_RESTART };
	struct itimerspec limit = { .it_value.tv_nsec = CPU_LIMIT_NS };
	sigset_t signals;

	event._sigev_un._tid = gettid();
	sigemptyset(&signals);
	sigaddset(&signals, LIMIT_SIGNAL);
	sigaction(LIMIT_SIGNAL, &action, NULL);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer) < 0)
		return false;
	timer_settime(*timer, 0, &limit, NULL);
	return true;
}

static bool run_demanglers(const char *name, struct output *output)
{
	char start[MAX_CXX_INPUT + 1] = {};

	/* Rust first: its legacy names are valid C++ too. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
		return true;
	output->length = 0;
	memcpy(start, name, strnlen(name, MAX_CXX_INPUT));
	return cplus_demangle_v3_callback(start, DMGL_RET_DROP, append, output);
}

static bool run_within_limits(const char *name, struct output *output)
{
	volatile bool ok = false;
	sigjmp_buf here;

	switch (sigsetjmp(here, 0)) {
	case FINISHED:
		way_out = &here;
		ok = run_demanglers(name, output);
		break;
	case OUTPUT_FULL:
		ok = true;
		break;
	default:
		break;
	}
	way_out = NULL;
	return ok;
}

static void strip_abi_tags(char *text)
{
	char *end;

	while ((text = strstr(text, "[abi:")) && (end = strchr(text, ']')))
		memmove(text, end + 1, strlen(end + 1) + 1);
}

/* libiberty keeps the parameters of the function that a thunk leads to. */
static void strip_parameters(char *text)
{
	char *at = strrchr(text, ')');

	if (!at || !(streq(at, ")") || streq(at, ") const")))
		return;
	for (int depth = 0; at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

char *demangle(const char *name)
{
	struct output output = {};
	timer_t timer;
	bool ok;

	/* glibc's prefix for calls from within itself. */
	name = after_prefix(name, "__GI_") ?: name;
	if (!is_mangled(name) || !start_timer(&timer))
		return xstrdup(name);
	ok = run_within_limits(name, &output);
	timer_delete(timer);
	if (!ok || !output.length)
		return xstrdup(name);
	output.text[output.length] = '\0';
	strip_abi_tags(output.text);
	if (after_prefix(name, "_ZT"))
		strip_parameters(output.text);
	return xstrdup(output.text);
}
