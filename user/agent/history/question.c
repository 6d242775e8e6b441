#include "agent/history/question.h"

#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/escape.h"

#define DIGITS "0123456789"
/* The year 2255. A larger number is most likely one of milliseconds. */
#define LATEST_SECOND UINT64_C(9000000000)

static const char *const views[] = { "offwake", "why", "stalls", NULL };

const char *history_view_name(enum history_view view)
{
	return views[view];
}

int history_view_parse(const char *option, const char *text, enum history_view *view)
{
	int chosen = parse_choice(option, text, views);

	*view = MAX(chosen, 0);
	return MIN(chosen, 0);
}

unsigned int history_view_formats(enum history_view view)
{
	if (view == HISTORY_OFFWAKE)
		return PROFILE_FORMATS;
	return TABLE_FORMATS | FORMAT_BIT(FORMAT_HTML) |
	       FORMAT_BIT(view == HISTORY_WHY ? FORMAT_SVG : FORMAT_PERFETTO);
}

/* A double would lose the nanoseconds. */
static bool read_unix_seconds(const char *text, uint64_t *ns)
{
	size_t whole = strspn(text, DIGITS);
	const char *fraction = text + whole + (text[whole] == '.');

	if (!whole || fraction[strspn(fraction, DIGITS)] ||
	    strtoull(text, NULL, 10) > LATEST_SECOND)
		return false;
	*ns = strtoull(text, NULL, 10) * NS_PER_S;
	for (uint64_t unit = NS_PER_S / 10; *fraction && unit; unit /= 10)
		*ns += (*fraction++ - '0') * unit;
	return true;
}

static int parse_time(const char *option, const char *text, uint64_t *ns)
{
	autofree char *copy = xstrdup(text);
	size_t length = strlen(copy), zone = strlen("+01:00");

	/* In a query, a plus that was not encoded arrives as a space. */
	if (length > zone && copy[length - zone] == ' ' && copy[length - 3] == ':')
		copy[length - zone] = '+';
	if (!read_unix_seconds(copy, ns) && !clock_read_rfc3339(copy, ns))
		return log_usage(
			"invalid %s '%s'; give Unix seconds, or a time with its zone such as "
			"2026-03-01T03:12:00Z or 2026-03-01T04:12:00+01:00",
			option, text);
	*ns = MAX(*ns, 1);
	return 0;
}

static void set_text(char **member, const char *text)
{
	free(*member);
	*member = *text ? escape(text, ESCAPE_UTF8) : NULL;
}

/* As --cgroup of a trace takes it: with the mount or without, and with any slashes at the ends. */
static void set_cgroup(struct question *question, const char *text)
{
	const char *path = after_prefix(text, "/sys/fs/cgroup") ?: text;
	autofree char *plain = xasprintf("/%s", path + strspn(path, "/"));

	for (char *end = plain + strlen(plain); end > plain && end[-1] == '/';)
		*--end = '\0';
	set_text(&question->cgroup, plain);
}

static int set_idle(struct question *question, const char *option, const char *text)
{
	int chosen = parse_choice(option, text, (const char *[]){ "hide", "show", NULL });

	question->without_idle = chosen == 0;
	return MIN(chosen, 0);
}

int question_set(struct question *question, const char *prefix, const char *name, const char *value)
{
	const struct {
		const char *name;
		uint64_t *ns;
	} times[] = { { "from", &question->range.from },
		      { "to", &question->range.to },
		      { "base_from", &question->base.from },
		      { "base_to", &question->base.to } };
	autofree char *option = xasprintf("%s%s", prefix, name);

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		if (streq(name, times[i].name))
			return parse_time(option, value, times[i].ns);
	if (streq(name, "seconds"))
		return parse_seconds(option, value, &question->length_ns);
	if (streq(name, "pid"))
		return *value ? parse_ids(option, value, &question->pids) : 0;
	if (streq(name, "idle"))
		return set_idle(question, option, value);
	if (streq(name, "comm"))
		set_text(&question->comm, value);
	else if (streq(name, "cgroup"))
		set_cgroup(question, value);
	else
		return QUESTION_UNKNOWN;
	return 0;
}

int question_check(const struct question *question, const char *prefix)
{
	const struct time_span *range = &question->range, *base = &question->base;

	if (range->from && range->to && question->length_ns)
		return log_usage("%sfrom, %sto and %sseconds are one too many; leave one out",
				 prefix, prefix, prefix);
	if (range->to && range->from >= range->to)
		return log_usage("%sfrom is not before %sto; swap them", prefix, prefix);
	if ((base->from || base->to) && (!base->from || base->from >= base->to))
		return log_usage("a comparison needs base_from and a later base_to; give both");
	if ((base->to || question->without_idle) && question->view != HISTORY_OFFWAKE)
		return log_usage("only a profile can be compared, or have its idle waits hidden; "
				 "leave that out, or ask for /");
	return 0;
}

struct time_span question_range(const struct question *question, struct time_span whole)
{
	struct time_span range = question->range;
	uint64_t length_ns = question->length_ns;

	if (!range.to)
		range.to = range.from && length_ns ? range.from + length_ns :
						     MAX(whole.to, range.from);
	if (!range.from)
		range.from =
			length_ns ? range.to - MIN(length_ns, range.to) : MIN(whole.from, range.to);
	return range;
}

struct question question_copy(const struct question *question)
{
	struct question copy = *question;

	copy.pids = (id_list){};
	vec_each(pid, &question->pids)
		vec_push(&copy.pids, *pid);
	copy.comm = question->comm ? xstrdup(question->comm) : NULL;
	copy.cgroup = question->cgroup ? xstrdup(question->cgroup) : NULL;
	return copy;
}

void question_free(struct question *question)
{
	vec_free(&question->pids);
	free(take_ptr(question->comm));
	free(take_ptr(question->cgroup));
}

static enum match match_pid(const id_list *pids, uint32_t pid)
{
	vec_each(wanted, pids)
		if (*wanted == pid)
			return MATCH_YES;
	return !pids->len ? MATCH_YES : pid ? MATCH_NO : MATCH_UNKNOWN;
}

/* Causes have the threads of a pool under one pattern, such as "io-*". */
static enum match match_comm(const char *wanted, const char *comm)
{
	if (!wanted || !comm)
		return wanted ? MATCH_UNKNOWN : MATCH_YES;
	return streq(wanted, comm) || !fnmatch(wanted, comm, FNM_NOESCAPE) ||
			       !fnmatch(comm, wanted, FNM_NOESCAPE) ?
		       MATCH_YES :
		       MATCH_NO;
}

static enum match match_cgroup(const char *wanted, const char *cgroup)
{
	const char *rest;

	if (!wanted || !cgroup)
		return wanted ? MATCH_UNKNOWN : MATCH_YES;
	rest = after_prefix(cgroup, wanted);
	return rest && (!*rest || *rest == '/') ? MATCH_YES : MATCH_NO;
}

enum match question_matches(const struct question *question, const struct stored_thread *thread)
{
	enum match by_pid = match_pid(&question->pids, thread->pid);
	enum match by_comm = by_pid ? match_comm(question->comm, thread->comm) : MATCH_NO;
	enum match by_cgroup = match_cgroup(question->cgroup, thread->cgroup);

	return MIN(by_pid, MIN(by_comm, by_cgroup));
}
