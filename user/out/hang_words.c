#include "out/hang_words.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/object_words.h"

struct short_text format_long_wait(uint64_t ns)
{
	unsigned int seconds = ns / NS_PER_S, minutes = seconds / 60, hours = minutes / 60;
	struct short_text out;

	if (minutes < 2)
		return format_duration(ns);
	if (!hours)
		snprintf(out.text, sizeof(out.text), "%u min %u s", minutes, seconds % 60);
	else if (hours < 48)
		snprintf(out.text, sizeof(out.text), "%u h %u min", hours, minutes % 60);
	else
		snprintf(out.text, sizeof(out.text), "%u d %u h", hours / 24, hours % 24);
	return out;
}

static void say_length(FILE *out, uint64_t waiting_ns)
{
	if (waiting_ns)
		fprintf(out, " %s", format_long_wait(waiting_ns).text);
}

/* " in reload for config_lock, held by writer (pid 7)" */
static void say_wait(FILE *out, const struct standpoint *point, const struct example *example,
		     bool with_holder)
{
	autofree char *words = awaited_words(point->kind, example->object);
	autofree char *holder = holder_words(with_holder ? example->object : NULL);

	if (point->place)
		fprintf(out, " in %s", point->place);
	if (example->object || point->kind != WAIT_OTHER)
		fprintf(out, " for %s%s", words, holder);
}

static void say_holder(FILE *out, const struct standpoint *point, const struct example *example,
		       bool with_holder)
{
	if (point->doing == DOING_RUNNING) {
		fprintf(out, ", which is running%s%s", point->place ? " in " : "",
			point->place ?: "");
		return;
	}
	fprintf(out, ", which has been %s", point->kind == WAIT_STOPPED ? "stopped" : "waiting");
	say_length(out, example->waiting_ns);
	if (point->kind != WAIT_STOPPED)
		say_wait(out, point, example, with_holder);
}

static const char *ending_of(const char *root)
{
	static const char *const endings[][2] = {
		{ CAUSE_DEADLOCK, ": a deadlock" },
		{ CAUSE_OWNER_DIED, ", whose owner has died without unlocking it" },
		{ CAUSE_OWNER_FORKED,
		  ", which a thread of another process had locked before a fork" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (streq(root, endings[i][0]))
			return endings[i][1];
	return "";
}

static void say_chain(FILE *out, const struct cause *cause)
{
	const struct cause_key *key = &cause->key;
	bool died = streq(key->name, CAUSE_OWNER_DIED);

	say_wait(out, &key->sleeper, &cause->sleeper, key->hop_count || !died);
	for (size_t i = 0; i < key->hop_count; i++) {
		bool last = i + 1 == key->hop_count;

		if (last && key->has_gap)
			fprintf(out,
				", which waits through further threads for %s (pid %" PRIu32 ")",
				key->hops[i].comm, cause->hops[i].pid);
		say_holder(out, &key->hops[i], &cause->hops[i], !last || !died);
	}
	fputs(ending_of(key->name), out);
}

char *hang_clause(const struct cause *cause)
{
	char *text = NULL;
	size_t size;
	FILE *out = words_begin(&text, &size);

	fputs("waiting", out);
	say_chain(out, cause);
	words_end(out, "");
	return text;
}

char *hang_sentence(const struct cause *cause)
{
	const char *comm = cause->key.sleeper.comm;
	char *text = NULL;
	size_t size;
	FILE *out = words_begin(&text, &size);

	if (cause->times.count > 1)
		fprintf(out, "%" PRIu64 " threads named %s have been waiting%s", cause->times.count,
			comm, cause->sleeper.waiting_ns ? " up to" : "");
	else
		fprintf(out, "%s has been waiting", comm);
	say_length(out, cause->sleeper.waiting_ns);
	say_chain(out, cause);
	words_end(out, ".");
	return text;
}

char *deadlock_heading(const struct deadlock *deadlock)
{
	autofree char *who =
		deadlock->members.len > 1 ?
			xasprintf("%zu threads wait for each other", deadlock->members.len) :
			xstrdup("a thread waits for itself");
	uint64_t ns = UINT64_MAX;

	vec_each(member, &deadlock->members)
		ns = MIN(ns, member->example.waiting_ns);
	return xasprintf("Deadlock%s%s: %s.", ns ? " for " : "",
			 ns ? format_long_wait(ns).text : "", who);
}

char *deadlock_sentence(const struct deadlock *deadlock, size_t member)
{
	const struct deadlocked *thread = &deadlock->members.at[member];
	char *text = NULL;
	size_t size;
	FILE *out = words_begin(&text, &size);

	fprintf(out, "%s (tid %" PRIu32 ") has been waiting", thread->point.comm,
		thread->example.tid);
	say_length(out, thread->example.waiting_ns);
	say_wait(out, &thread->point, &thread->example, true);
	words_end(out, ".");
	return text;
}
