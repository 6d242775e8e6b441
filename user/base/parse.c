#include "base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"

#define MAX_SECONDS 1e9

static bool read_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	const char *hex = after_prefix(text, "0x"), *digits = hex ?: text;
	uint64_t number;

	if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
		return false;
	errno = 0;
	number = strtoull(digits, NULL, hex ? 16 : 10);
	if (errno || number < min || number > max)
		return false;
	*value = number;
	return true;
}

int parse_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	if (read_number(text, min, max, value))
		return 0;
	return log_usage("invalid %s '%s'; give a whole number from %" PRIu64 " to %" PRIu64,
			 option, text, min, max);
}

/* The seconds in one of the unit whose name is the first `length` bytes of `text`, or 0. */
static double seconds_in_unit(const char *text, size_t length)
{
	static const struct {
		double seconds;
		const char *names[7];
	} units[] = {
		{ 1e-6, { "us", "usec", "usecs" } },
		{ 1e-3, { "ms", "msec", "msecs", "millisecond", "milliseconds" } },
		{ 1, { "s", "sec", "secs", "second", "seconds" } },
		{ 60, { "m", "min", "mins", "minute", "minutes" } },
		{ 3600, { "h", "hr", "hrs", "hour", "hours" } },
		{ 86400, { "d", "day", "days" } },
		{ 604800, { "w", "week", "weeks" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (const char *const *name = units[i].names; *name; name++)
			if (strlen(*name) == length && strncasecmp(text, *name, length) == 0)
				return units[i].seconds;
	return 0;
}

static const char *skip_space(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Adds up "1h30m". A number without a unit must stand alone, as "1m30" may mean two things. */
static bool read_seconds(const char *text, double *seconds)
{
	double last_unit = INFINITY;

	*seconds = 0;
	for (const char *at = skip_space(text); *at;) {
		size_t digits = strspn(at, "0123456789."), letters = 0;
		autofree char *number = xstrndup(at, digits);
		char *end;
		double count = strtod(number, &end), unit;

		at = skip_space(at + digits);
		while (isalpha((unsigned char)at[letters]))
			letters++;
		unit = !*at && isinf(last_unit) ? 1 : seconds_in_unit(at, letters);
		if (!digits || *end || !unit || unit >= last_unit)
			return false;
		*seconds += count * unit;
		last_unit = unit;
		at = skip_space(at + letters);
	}
	return true;
}

int parse_seconds(const char *option, const char *text, uint64_t *ns)
{
	double seconds;

	if (!read_seconds(text, &seconds) || seconds < 1e-6 || seconds > MAX_SECONDS)
		return log_usage("invalid %s '%s'; give a positive number of seconds, such as 2.5, "
				 "or a time such as 500ms, 30s, 5m, 2h or 7d",
				 option, text);
	*ns = (uint64_t)(seconds * 1e9 + 0.5);
	return 0;
}

/* 0 if it is none. */
static double bytes_in_unit(const char *unit)
{
	static const char prefixes[] = "kmgt";
	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
	const char *rest = unit + (prefix != NULL);
	double power = prefix ? (double)(prefix - prefixes + 1) : 0;

	if (!strcasecmp(rest, "b"))
		return pow(1000, power);
	if (!*rest || (prefix && (!strcasecmp(rest, "i") || !strcasecmp(rest, "ib"))))
		return pow(1024, power);
	return 0;
}

int parse_bytes(const char *option, const char *text, uint64_t least_mib, uint64_t *bytes)
{
	size_t digits = strspn(text, "0123456789.");
	autofree char *number = xstrndup(text, digits);
	char *end;
	double value = strtod(number, &end) * bytes_in_unit(skip_space(text + digits));

	if (*end || value < (double)(least_mib << 20) || value > 1e18)
		return log_usage("invalid %s '%s'; give at least %" PRIu64
				 " MiB, in bytes or as in 500M "
				 "or 2GiB",
				 option, text, least_mib);
	*bytes = (uint64_t)value;
	return 0;
}

int parse_ids(const char *option, const char *text, id_list *ids)
{
	autofree char *copy = xstrdup(text);
	char *rest = copy;
	uint64_t id;

	for (const char *item; (item = strsep(&rest, ","));) {
		if (!read_number(item, 1, INT32_MAX, &id))
			return log_usage(
				"invalid %s '%s'; give ids separated by commas, such as 12,34",
				option, text);
		vec_push(ids, id);
	}
	return 0;
}

int parse_choice(const char *option, const char *text, const char *const *choices)
{
	char list[512] = "";

	for (int i = 0; choices[i]; i++) {
		size_t used = strlen(list);

		if (strcasecmp(text, choices[i]) == 0)
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", i ? ", " : "", choices[i]);
	}
	return log_usage("invalid %s '%s'; choose from %s", option, text, list);
}
