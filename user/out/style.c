#include "out/style.h"

#include <inttypes.h>

#include "base/cleanup.h"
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

struct short_text format_change(uint64_t ns, uint64_t base_ns)
{
	struct short_text out, size = format_duration(MAX(ns, base_ns) - MIN(ns, base_ns));

	snprintf(out.text, sizeof(out.text), "%s%.30s",
		 ns > base_ns ? "+" :
		 ns < base_ns ? "-" :
				"",
		 size.text);
	return out;
}

struct short_text format_growth(uint64_t ns, uint64_t base_ns)
{
	struct short_text out;

	if (ns && base_ns)
		snprintf(out.text, sizeof(out.text), "%+.0f%%",
			 100 * ((double)ns / (double)base_ns - 1));
	else
		snprintf(out.text, sizeof(out.text), "%s", ns ? "new" : base_ns ? "gone" : "+0%");
	return out;
}

char *loss_sentence(const struct loss *loss)
{
	return xasprintf("lost: %s=%" PRIu64 ": %s", loss->kind->name, loss->count,
			 loss->kind->advice);
}

const char *profile_title(const struct profile *profile)
{
	if (profile->base)
		return profile->wall ? "Change in wall-clock time" : "Change in off-CPU time";
	return profile->wall ? "Wall-clock time" : "Off-CPU time";
}

static char *diff_summary(const struct profile *profile)
{
	struct wait_times after = profile_total(profile), before = profile_total(profile->base);
	uint64_t ns = total_ns(&after), base_ns = total_ns(&before);

	return xasprintf("Threads' time%s went from %s to %s: %s (%s).",
			 profile->wall ? "" : " off the CPU", format_duration(base_ns).text,
			 format_duration(ns).text, format_change(ns, base_ns).text,
			 format_growth(ns, base_ns).text);
}

static char *summary_of(const struct report *report, struct wait_times total)
{
	uint64_t ns = report->end_ns - report->start_ns;
	struct short_text duration = format_duration(ns), all = format_duration(total_ns(&total));
	struct short_text blocked = format_duration(total.blocked_ns);
	struct short_text runq = format_duration(total.runq_ns);
	autofree char *subject =
		ns ? xasprintf("In %s, threads", duration.text) : xstrdup("Threads");

	if (report->profile->base)
		return diff_summary(report->profile);
	if (!report->profile->rows)
		return xasprintf("No %s%s%s.", report->profile->wall ? "threads" : "waits",
				 ns ? " in " : "", ns ? duration.text : "");
	if (report->profile->wall)
		return xasprintf("%s spent %s: %s running, %s runnable, %s blocked.", subject,
				 all.text, format_duration(total.running_ns).text, runq.text,
				 blocked.text);
	if (!total.count)
		return xasprintf("%s spent %s off the CPU.", subject, all.text);
	return xasprintf("%s spent %s off the CPU in %" PRIu64
			 " wait%s: %s blocked, %s on a run queue.",
			 subject, all.text, total.count, total.count == 1 ? "" : "s", blocked.text,
			 runq.text);
}

char *profile_summary(const struct report *report)
{
	struct wait_times total = profile_total(report->profile);
	uint64_t sampled_ns = report->profile->base ? 0 : profile_sampled_ns(report->profile);
	autofree char *of_threads = NULL;

	total.blocked_ns -= sampled_ns;
	of_threads = summary_of(report, total);
	if (!sampled_ns)
		return take_ptr(of_threads);
	return xasprintf("%s By samples, goroutines were parked for %s.", of_threads,
			 format_duration(sampled_ns).text);
}

FILE *words_begin(char **text, size_t *size)
{
	FILE *out = open_memstream(text, size);

	if (!out)
		out_of_memory();
	return out;
}

void words_end(FILE *out, const char *last)
{
	fputs(last, out);
	if (fclose(out))
		out_of_memory();
}
