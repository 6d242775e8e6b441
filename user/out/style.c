#include "out/style.h"

#include "base/util.h"

struct short_text format_duration(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	struct short_text out;
	double value = (double)ns;
	size_t unit = 0;
	int decimals = 0;

	for (; value >= 999.5 && unit < ARRAY_SIZE(units) - 1; unit++)
		value /= 1000;
	if (unit && value < 99.95)
		decimals = value < 9.995 ? 2 : 1;
	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, units[unit]);
	return out;
}
