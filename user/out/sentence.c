#include "out/sentence.h"

#include "base/util.h"
#include "out/style.h"

static void say_place(FILE *out, const struct standpoint *point)
{
	if (point->place)
		fprintf(out, " in %s", point->place);
}

static void say_for(FILE *out, const struct standpoint *waiter, const struct standpoint *waker)
{
	if (waiter->kind == WAIT_LOCK)
		fprintf(out, "for a lock held by %s", waker->comm);
	else if (holds_up(waiter->kind))
		fprintf(out, "for %s, through %s", wait_kind_words(waiter->kind), waker->comm);
	else
		fprintf(out, "for %s", waker->comm);
}

/* What ended the last wait, to follow "waited for the disk". */
static void say_ending(FILE *out, const struct cause_key *key)
{
	if (key->kind == WAKER_TIMER)
		fputs(", until a timer ran out", out);
	else if (key->kind == WAKER_IRQ || key->kind == WAKER_SOFTIRQ)
		fprintf(out, ", until %s %s", key->kind == WAKER_IRQ ? "interrupt" : "softirq",
			key->name);
	else if (key->kind == WAKER_NONE && streq(key->name, "still blocked"))
		fputs(", and was still waiting at the end", out);
	else if (key->kind == WAKER_NONE)
		fputs(", and its waker was missed", out);
}

static void say_last_hop(FILE *out, const struct cause_key *key, const struct standpoint *hop)
{
	if (!hop->waited) {
		fputs(key->kind == CAUSE_CPU ? ", which was computing" :
					       ", which was in other waits",
		      out);
		if (hop->place)
			fprintf(out, ", and woke it from %s", hop->place);
	} else if (hop->kind == WAIT_IDLE) {
		fputs(", which was idle", out);
		say_ending(out, key);
	} else if (key->kind == WAKER_TIMER &&
		   (hop->kind == WAIT_SLEEP || hop->kind == WAIT_OTHER)) {
		fputs(", which slept on a timer", out);
		say_place(out, hop);
	} else {
		fputs(", which waited", out);
		if (hop->kind != WAIT_OTHER)
			fprintf(out, " for %s", wait_kind_words(hop->kind));
		say_place(out, hop);
		say_ending(out, key);
	}
}

static void say_hops(FILE *out, const struct cause_key *key)
{
	const struct standpoint *last = &key->hops[key->hop_count - 1];

	fputs(key->sleeper.place ? ", " : " ", out);
	say_for(out, &key->sleeper, key->hops);
	for (const struct standpoint *hop = key->hops; hop < last; hop++) {
		fputs(", which waited", out);
		if (holds_up(hop->kind))
			say_place(out, hop);
		fputc(' ', out);
		say_for(out, hop, hop + 1);
	}
	say_last_hop(out, key, last);
}

char *cause_sentence(const struct cause *cause)
{
	const struct cause_key *key = &cause->key;
	bool slept = key->sleeper.kind == WAIT_SLEEP && key->kind == WAKER_TIMER && !key->hop_count;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		out_of_memory();
	if (cause->threads > 1)
		fprintf(out, "%zu threads named ", cause->threads);
	fprintf(out, "%s %s %s (%.0f%%)", key->sleeper.comm, slept ? "slept" : "waited",
		format_duration(cause->ns).text, 100 * cause->share);
	say_place(out, &key->sleeper);
	if (cause->caller)
		fprintf(out, " under %s", cause->caller);
	if (key->hop_count)
		say_hops(out, key);
	else if (slept)
		fputs(", on a timer", out);
	else if (key->sleeper.kind != WAIT_OTHER)
		fprintf(out, " for %s", wait_kind_words(key->sleeper.kind));
	if (!key->hop_count && !slept)
		say_ending(out, key);
	fputc('.', out);
	if (fclose(out))
		out_of_memory();
	return text;
}
