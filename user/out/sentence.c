#include "out/sentence.h"

#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/hot_path.h"
#include "out/hang_words.h"
#include "out/object_words.h"
#include "out/style.h"

/* What a sentence is made from: a cause, or the largest of a story's. */
struct telling {
	FILE *out;
	const struct cause *cause;
	uint64_t ns;
	double share;
};

/* Index 0 is the sleeper, and the hops follow. */
static const struct standpoint *point_at(const struct cause *cause, size_t index)
{
	return index ? &cause->key.hops[index - 1] : &cause->key.sleeper;
}

static const struct example *example_at(const struct cause *cause, size_t index)
{
	return index ? &cause->hops[index - 1] : &cause->sleeper;
}

/* A hop that has the name of one before it is told apart by its pid, or as another thread. */
static void say_hop(const struct telling *telling, size_t index)
{
	const struct example *example = example_at(telling->cause, index);
	const char *comm = point_at(telling->cause, index)->comm;
	bool same_name = false, same_process = true;

	for (size_t i = 0; i < index; i++) {
		if (point_at(telling->cause, i)->comm != comm)
			continue;
		same_name = true;
		same_process &= example_at(telling->cause, i)->pid == example->pid;
	}
	if (!same_name)
		fputs(comm, telling->out);
	else if (same_process && !example->among_others)
		fprintf(telling->out, "another %s thread", comm);
	else
		fprintf(telling->out, "%s (pid %" PRIu32 "%s)", comm, example->pid,
			example->among_others ? " and others" : "");
}

static void say_place(FILE *out, const struct standpoint *point)
{
	if (point->place)
		fprintf(out, " in %s", point->place);
}

/* For the last thread of a chain, where no hop says who held its object. */
static void say_awaited(const struct telling *telling, size_t index)
{
	const struct object *object = example_at(telling->cause, index)->object;
	enum wait_kind kind = point_at(telling->cause, index)->kind;
	autofree char *words = awaited_words(kind, object);
	autofree char *holder = holder_words(object);

	if (object || (kind != WAIT_OTHER && kind != WAIT_IDLE))
		fprintf(telling->out, " for %s%s", words, holder);
}

/* Beside the thread that was waited for, only an address or a path adds anything. */
static bool tells_the_way(const struct object *object)
{
	return object && (object->side || object->name[0] == '/');
}

/* Whom the thread at `index` waited for. */
static void say_for(const struct telling *telling, size_t index)
{
	const struct standpoint *waiter = point_at(telling->cause, index);
	const struct cause_key *key = &telling->cause->key;
	autofree char *words = awaited_words(waiter->kind, waiter->object);

	if (key->has_gap && index + 1 == key->hop_count)
		fputs("through further threads for ", telling->out);
	else if (waiter->kind == WAIT_LOCK && object_is_named(waiter->object) &&
		 waiter->object->kind == OBJECT_LOCK)
		fprintf(telling->out, "for %s, held by ", words);
	else if (waiter->kind == WAIT_LOCK)
		fputs("for a lock held by ", telling->out);
	else if (holds_up(waiter->kind))
		fprintf(telling->out, "for %s, through ", words);
	else if (tells_the_way(waiter->object))
		fprintf(telling->out, "on %s for ", waiter->object->name);
	else
		fputs("for ", telling->out);
	say_hop(telling, index + 1);
}

/* Why the last wait is not explained. */
static const char *excuse(const char *name)
{
	static const char *const excuses[][2] = {
		{ CAUSE_STILL_BLOCKED, "and was still waiting at the end" },
		{ CAUSE_KILLED, "until it was killed or its process ended" },
		{ CAUSE_BEFORE, "and was woken before the trace" },
		{ CAUSE_BEYOND, "until a thread beyond this pid namespace woke it" },
		{ CAUSE_OBSERVER, "until bpfprof woke it" },
		{ CAUSE_LOST, "and the records of why were lost" },
		{ CAUSE_NOT_SAMPLED, "and --max-overhead left no time to find out why" },
		{ CAUSE_ELSEWHERE, "for threads beyond --chain" },
		{ CAUSE_SMALLER, "in smaller causes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(excuses); i++)
		if (streq(name, excuses[i][0]))
			return excuses[i][1];
	return "and its waker was missed";
}

static void say_rival(FILE *out, const struct cause *cause)
{
	const struct rival *rival = cause->rivals.at;
	const char *how = cause->rivals.len == 1 && rival->ns > cause->times.ns / 2 ? "" :
			  rival->ns > cause->times.ns / 2			    ? " mostly" :
										      " most often";

	if (streq(rival->comm, RIVAL_IDLE)) {
		fprintf(out, ", which was%s waking from idle", how);
	} else if (streq(rival->comm, RIVAL_INTERRUPTS)) {
		fprintf(out, ", which interrupts%s had", how);
	} else {
		fprintf(out, ", which %s", rival->comm);
		if (rival->pid)
			fprintf(out, " (%" PRIu32 "%s%s)", rival->pid, rival->cgroup ? ", " : "",
				rival->cgroup ?: "");
		fprintf(out, "%s had", how);
	}
}

/* Those who had the CPU in the few waits that were recorded say nothing of all the others. */
static bool knows_rivals(const struct cause *cause)
{
	uint64_t known_ns = 0;

	vec_each(rival, &cause->rivals)
		known_ns += rival->ns;
	return known_ns > cause->times.ns / 4;
}

/* What ended the last wait, to follow "waited for the disk". */
static void say_ending(FILE *out, const struct cause *cause)
{
	const struct cause_key *key = &cause->key;

	if (key->kind == WAKER_TIMER)
		fputs(", until a timer ran out", out);
	else if (key->kind == WAKER_IRQ || key->kind == WAKER_SOFTIRQ)
		fprintf(out, ", until %s %s", key->kind == WAKER_IRQ ? "interrupt" : "softirq",
			key->name);
	else if (key->kind == WAKER_NONE)
		fprintf(out, ", %s", excuse(key->name));
	else if (key->file)
		fprintf(out, ", set in %s", key->file);
	else if (knows_rivals(cause))
		say_rival(out, cause);
}

static void say_computing(const struct telling *telling, const struct standpoint *hop)
{
	uint64_t ns = telling->cause->times.ns;

	fputs(", which was computing", telling->out);
	if (hop->place && ns < telling->ns - telling->ns / 20)
		fputs(ns > telling->ns / 2 ? ", mostly" : ", most often", telling->out);
	say_place(telling->out, hop);
}

static void say_last_hop(const struct telling *telling)
{
	const struct cause_key *key = &telling->cause->key;
	const struct standpoint *hop = last_standpoint(key);
	FILE *out = telling->out;

	if (hop->doing == DOING_RUNNING)
		return say_computing(telling, hop);
	if (hop->doing != DOING_WAITING) {
		fprintf(out, ", %s, %s",
			hop->doing == DOING_UNBORN ? "which had yet to start" : "which was late",
			excuse(key->name));
		return;
	}
	if (key->kind == WAKER_TIMER && (hop->kind == WAIT_SLEEP || hop->kind == WAIT_OTHER)) {
		fputs(", which slept on a timer", out);
		return say_place(out, hop);
	}
	fputs(hop->kind == WAIT_IDLE ? ", which was idle" : ", which waited", out);
	say_awaited(telling, key->hop_count);
	say_place(out, hop);
	say_ending(out, telling->cause);
}

static void say_hops(const struct telling *telling)
{
	const struct cause *cause = telling->cause;
	long behind = lround(cause->behind);
	FILE *out = telling->out;

	fputs(cause->key.sleeper.place ? ", " : " ", out);
	if (behind)
		fprintf(out, "behind %ld other%s, ", behind, behind == 1 ? "" : "s");
	say_for(telling, 0);
	for (size_t index = 1; index < cause->key.hop_count; index++) {
		const struct standpoint *hop = point_at(cause, index);

		if (hop->doing == DOING_UNBORN) {
			fputs(", which had yet to be started by ", out);
			say_hop(telling, index + 1);
			continue;
		}
		fputs(", which waited", out);
		if (holds_up(hop->kind))
			say_place(out, hop);
		fputc(' ', out);
		say_for(telling, index);
	}
	say_last_hop(telling);
}

static void say_time(const struct telling *telling, const char *verb)
{
	const struct cause *cause = telling->cause;

	if (!telling->ns)
		fprintf(telling->out, "%s been waiting %s", cause->threads > 1 ? "have" : "has",
			format_long_wait(MAX(cause->sleeper.waiting_ns, cause->times.ongoing_ns))
				.text);
	else
		fprintf(telling->out, "%s %s", verb, format_duration(telling->ns).text);
	if (telling->ns && !cause->idle)
		fprintf(telling->out, " (%.0f%%)", 100 * telling->share);
}

static bool is_own_sleep(const struct cause_key *key)
{
	return key->sleeper.kind == WAIT_SLEEP && key->kind == WAKER_TIMER && !key->hop_count;
}

static bool is_own_computing(const struct cause_key *key)
{
	return key->kind == CAUSE_CPU && !key->hop_count;
}

/* All that follows the place of a wait. */
static void say_reason(const struct telling *telling)
{
	const struct cause_key *key = &telling->cause->key;

	if (key->hop_count)
		return say_hops(telling);
	if (is_own_sleep(key))
		return (void)fputs(", on a timer", telling->out);
	if (key->sleeper.kind == WAIT_IDLE)
		fprintf(telling->out, " for %s", wait_kind_words(WAIT_IDLE));
	else
		say_awaited(telling, 0);
	if (telling->ns)
		say_ending(telling->out, telling->cause);
}

static char *tell_parked(const struct telling *telling, char **text)
{
	static const char *const awaited[FRAME_WAITS] = {
		[WAITS_FOR_LOCK] = "a mutex",
		[WAITS_FOR_CHANNEL] = "a channel",
		[WAITS_FOR_CHANNEL_ROOM] = "room in a channel",
		[WAITS_FOR_SELECT] = "a select",
	};
	const struct standpoint *place = &telling->cause->key.sleeper;

	fprintf(telling->out, "Goroutines of %s ", place->comm);
	say_time(telling, "were parked");
	say_place(telling->out, place);
	fprintf(telling->out, " for %s, by samples",
		awaited[stack_waits_for(place->user)] ?: wait_kind_words(place->kind));
	words_end(telling->out, ".");
	return *text;
}

static char *tell(const struct cause *cause, uint64_t ns, double share)
{
	const struct cause_key *key = &cause->key;
	char *text = NULL;
	size_t size;
	FILE *out = words_begin(&text, &size);
	const struct telling telling = { out, cause, ns, share };

	if (cause_is_sampled(key))
		return tell_parked(&telling, &text);
	if (cause->threads > 1)
		fprintf(out, "%zu threads named ", cause->threads);
	fprintf(out, "%s ", key->sleeper.comm);
	say_time(&telling, is_own_sleep(key)	 ? "slept" :
			   is_own_computing(key) ? "computed" :
						   "waited");
	say_place(out, &key->sleeper);
	if (cause->caller)
		fprintf(out, " under %s", cause->caller);
	if (!is_own_computing(key))
		say_reason(&telling);
	if (ns && !key->hop_count &&
	    cause->sleeper.waiting_ns > cause->times.max_ns + cause->times.max_ns / 10)
		fprintf(out, ", after %s in all", format_long_wait(cause->sleeper.waiting_ns).text);
	words_end(out, ".");
	return text;
}

char *cause_sentence(const struct cause *cause)
{
	return cause->key.hung ? hang_sentence(cause) : tell(cause, cause->times.ns, cause->share);
}

char *story_sentence(const struct story *story)
{
	double share = 0;

	if (story->causes.at[0]->key.hung)
		return hang_sentence(story->causes.at[0]);
	vec_each(cause, &story->causes)
		share += (*cause)->share;
	return tell(story->causes.at[0], story->ns, share);
}

char *story_clause(const struct story *story)
{
	const struct cause *cause = story->causes.at[0];
	char *text = NULL;
	size_t size;
	FILE *out;

	if (cause->key.hung)
		return hang_clause(cause);
	out = words_begin(&text, &size);
	if (is_own_computing(&cause->key)) {
		struct hot_path path = story_hot_path(story);

		fprintf(out, "computing%s%s%s%s", path.outer ? " in " : "", path.outer ?: "",
			path.inner ? " > " : "", path.inner ?: "");
	} else if (cause->key.sleeper.doing == DOING_UNKNOWN) {
		fputs("of which the records were lost", out);
	} else {
		fputs(is_own_sleep(&cause->key) ? "sleeping" : "waiting", out);
		say_place(out, &cause->key.sleeper);
		say_reason(&(struct telling){ out, cause, story->ns, 0 });
	}
	words_end(out, "");
	return text;
}

char *story_root_words(const struct story *story)
{
	const struct cause *cause = story->causes.at[0];
	const struct cause_key *key = &cause->key;
	const struct standpoint *last = last_standpoint(key);
	const struct example *example = example_at(cause, key->hop_count);
	const char *function = key->kind == CAUSE_CPU ? story_hot_path(story).shared : last->place;
	autofree char *awaited = awaited_words(last->kind, example->object);

	if (streq(key->name, CAUSE_DEADLOCK) && key->kind == WAKER_NONE)
		return xstrdup("is in a deadlock");
	if (last->doing != DOING_WAITING && last->doing != DOING_RUNNING)
		return xstrdup("was not recorded");
	return xasprintf("%s%s%s%s",
			 last->doing == DOING_RUNNING ? "was computing" :
			 last->kind == WAIT_SLEEP     ? "slept on " :
							"waited for ",
			 last->doing == DOING_RUNNING ? "" : awaited, function ? " in " : "",
			 function ?: "");
}

const char *standpoint_words(const struct standpoint *point)
{
	static const char *const words[] = { [DOING_RUNNING] = "running",
					     [DOING_UNBORN] = "not yet started",
					     [DOING_UNKNOWN] = "not recorded" };

	return words[point->doing] ?: wait_kind_name(point->kind);
}
