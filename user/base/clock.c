#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>

#include "base/cleanup.h"
#include "base/util.h"

#define LAST_SECOND 9214646399 /* of 2261; soon after, nanoseconds overflow 63 bits */

static int64_t namespace_offset_ns;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* A time namespace shifts the process's monotonic clock, but not what BPF and perf record. */
static void read_namespace_offset(void)
{
	int saved = errno;
	autofclose FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	char line[80], *rest;

	while (offsets && fgets(line, sizeof(line), offsets)) {
		const char *numbers = after_prefix(line, "monotonic");

		if (numbers) {
			namespace_offset_ns = strtoll(numbers, &rest, 10) * (int64_t)NS_PER_S;
			namespace_offset_ns += strtoll(rest, NULL, 10);
		}
	}
	errno = saved;
}

uint64_t now_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_namespace_offset);
	return read_clock(CLOCK_MONOTONIC) - namespace_offset_ns;
}

/* Of a few tries, the quickest is the one in which the thread was not interrupted. */
int64_t clock_unix_offset_ns(void)
{
	uint64_t quickest = UINT64_MAX;
	int64_t offset = 0;

	for (int i = 0; i < 3; i++) {
		uint64_t before = now_ns(), unix_ns = read_clock(CLOCK_REALTIME);
		uint64_t took = now_ns() - before;

		if (took < quickest)
			offset = (int64_t)(unix_ns - before - took / 2);
		quickest = MIN(quickest, took);
	}
	return offset;
}

static struct tm split(uint64_t unix_ns, struct tm *(*in_zone)(const time_t *, struct tm *))
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct tm parts = {};

	in_zone(&seconds, &parts);
	return parts;
}

/* Appends the fraction of the second to the `length` bytes that `out` has. Returns its length. */
static size_t add_fraction(struct clock_text *out, size_t length, uint64_t unix_ns, int decimals)
{
	snprintf(out->text + length, sizeof(out->text) - length, ".%09" PRIu64, unix_ns % NS_PER_S);
	length += 1 + decimals;
	out->text[length] = '\0';
	return length;
}

uint64_t clock_next_round(uint64_t ns, uint64_t period_ns)
{
	return ns + period_ns - (ns + clock_unix_offset_ns()) % period_ns;
}

struct clock_text clock_rfc3339(uint64_t unix_ns)
{
	struct tm parts = split(unix_ns, gmtime_r);
	struct clock_text out = {};
	size_t length = strftime(out.text, sizeof(out.text), "%FT%T", &parts);

	out.text[add_fraction(&out, length, unix_ns, 9)] = 'Z';
	return out;
}

struct clock_text clock_local(uint64_t unix_ns)
{
	struct tm parts = split(unix_ns, localtime_r);
	struct clock_text out;
	size_t length = strftime(out.text, sizeof(out.text), "%F %T", &parts);

	length = add_fraction(&out, length, unix_ns, 3);
	strftime(out.text + length, sizeof(out.text) - length, " %z", &parts);
	return out;
}

struct clock_text clock_time_of_day(uint64_t unix_ns, int decimals)
{
	struct tm parts = split(unix_ns, localtime_r);
	struct clock_text out;

	add_fraction(&out, strftime(out.text, sizeof(out.text), "%T", &parts), unix_ns, decimals);
	return out;
}

bool clock_read_rfc3339(const char *text, uint64_t *unix_ns)
{
	struct tm parts = {}, zone = {};
	const char *at = strptime(text, "%Y-%m-%d", &parts);
	uint64_t fraction = 0, scale = NS_PER_S;
	int day = parts.tm_mday;
	time_t seconds;

	at = at && *at && strchr("Tt ", *at) ? strptime(at + 1, "%T", &parts) : NULL;
	if (at && *at == '.' && isdigit((unsigned char)at[1]))
		for (at++; isdigit((unsigned char)*at); at++)
			fraction += (*at - '0') * (scale /= 10);
	at = at ? strptime(at, streq(at, "z") ? "z" : "%z", &zone) : NULL;
	seconds = timegm(&parts) - zone.tm_gmtoff;
	/* timegm() moves a day that the month does not have into the next month. */
	if (!at || *at || parts.tm_mday != day || seconds < 0 || seconds > LAST_SECOND)
		return false;
	*unix_ns = seconds * NS_PER_S + fraction;
	return true;
}
