#include "base/parse.h"

#include <inttypes.h>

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

int parse_seconds(const char *option, const char *text, uint64_t *ns)
{
	char *end;
	double seconds = strtod(text, &end);

	if (text[strspn(text, "0123456789.")] || *end || seconds < 1e-6 || seconds > MAX_SECONDS)
		return log_usage("invalid %s '%s'; give a positive number of seconds, such as 2.5",
				 option, text);
	*ns = (uint64_t)(seconds * 1e9 + 0.5);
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

		if (streq(text, choices[i]))
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", i ? ", " : "", choices[i]);
	}
	return log_usage("invalid %s '%s'; choose from %s", option, text, list);
}
