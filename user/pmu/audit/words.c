/* Each finding as a sentence that a person can act on. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "pmu/audit/books.h"

#define RIVALS_NAMED 3
#define TSX_SLOT 3

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void write_actor(FILE *out, const struct perf_actor *actor)
{
	autofree char *phrase = actor_phrase(actor);

	fputs(phrase, out);
}

static void write_cause(FILE *out, const struct audit_finding *finding)
{
	if (!actor_is_known(&finding->culprit) || finding->reason == REASON_UNKNOWN)
		return;
	fputs(" when ", out);
	write_actor(out, &finding->culprit);
	if (finding->mixed)
		fputs(" opened or enabled an event", out);
	else
		fprintf(out, " %s an event", finding->reason == REASON_OPEN ? "opened" : "enabled");
}

static void write_rivals(FILE *out, const struct audit *audit, const struct audit_finding *finding)
{
	audit_rival_list rivals = rivals_of(audit, finding);

	for (size_t i = 0; i < MIN(rivals.len, RIVALS_NAMED); i++) {
		const struct audit_rival *rival = &rivals.at[i];

		fputs(i ? ", " : " The counters went to ", out);
		write_actor(out, &rival->owner);
		fprintf(out, " with %u %sevent%s", rival->events,
			rival->pinned == rival->events ? "pinned " : "", plural(rival->events));
	}
	if (rivals.len > RIVALS_NAMED)
		fprintf(out, " and %zu more", rivals.len - RIVALS_NAMED);
	fputs(rivals.len ? "." : "", out);
	vec_free(&rivals);
}

static void write_remedy(FILE *out, const struct audit_finding *finding, const char *own_remedy)
{
	if (actor_is_known(&finding->culprit) &&
	    !same_actor(&finding->culprit, &finding->row->event->is.owner)) {
		fputs(" Have ", out);
		write_actor(out, &finding->culprit);
		fprintf(out, " use fewer counters, or %s.", own_remedy);
	} else {
		fprintf(out, " To mend it, %s.", own_remedy);
	}
}

static void write_moved(FILE *out, const struct audit_finding *finding)
{
	fprintf(out, " was moved from slot %d to slot %d", finding->from_idx, finding->idx);
	write_cause(out, finding);
	if (finding->times > 1)
		fprintf(out, ", and %" PRIu64 " more time%s", finding->times - 1,
			plural(finding->times - 1));
	fputs(". The kernel may do so; code that uses rdpmc must reread the slot each time.", out);
}

static void write_churn(FILE *out, const struct audit_finding *finding)
{
	fprintf(out, " was restarted in the same slot %" PRIu64 " time%s", finding->times,
		plural(finding->times));
	write_cause(out, finding);
	fprintf(out,
		", and missed %.3f ms that its time_running does not show. Programs that keep "
		"their events open and enabled do not cause this.",
		(double)finding->stopped_ns / NS_PER_MS);
}

static void write_stalled(FILE *out, const struct audit_finding *finding)
{
	double length = seconds(finding->end_ns - finding->start_ns);

	if (finding->severity != SEVERITY_FAULT) {
		fprintf(out,
			" counted nothing in %.2f s. A rare event may do so; if this is not one, "
			"check its code.",
			length);
		return;
	}
	fprintf(out, " stood still in slot %d for %.2f s from %.6f, over %" PRIu64 " reads",
		finding->idx, length, seconds(finding->start_ns), finding->times);
	if (actor_is_known(&finding->culprit)) {
		fputs(", after a restart caused by ", out);
		write_actor(out, &finding->culprit);
	}
	fputs(". Discard its counts for that time, and disable and enable it to restart it.", out);
}

static void write_crowding(FILE *out, const struct audit *audit,
			   const struct audit_finding *finding)
{
	const char *remedy = "ask for fewer events at once";

	if (finding->kind == FOUND_MULTIPLEXED) {
		fprintf(out, " had a counter for %.1f%% of its time, so its count is an estimate.",
			finding->share * 100);
	} else if (finding->kind == FOUND_STARVED) {
		fprintf(out, " %s got a counter, so it has no count to go by, not a count of 0.",
			finding->share > 0 ? "almost never" : "never");
		remedy = "split its group into smaller ones";
	} else {
		fputs(" is pinned and found no counter", out);
		write_cause(out, finding);
		fputs(". That put it in ERROR, where it counts nothing until enabled again.", out);
		remedy = "pin fewer events";
	}
	write_rivals(out, audit, finding);
	write_remedy(out, finding, remedy);
}

char *finding_sentence(const struct audit *audit, const struct audit_finding *finding)
{
	const struct audit_event *event = finding->row->event;
	autofree char *subject = event_phrase(event->is.name, event->id, &event->is.owner);
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		out_of_memory();
	fputs(subject, out);
	if (finding->row->cpu >= 0)
		fprintf(out, " on CPU %d", finding->row->cpu);
	if (finding_is_crowding(finding))
		write_crowding(out, audit, finding);
	else if (finding->kind == FOUND_MOVED)
		write_moved(out, finding);
	else if (finding->kind == FOUND_CHURN)
		write_churn(out, finding);
	else
		write_stalled(out, finding);
	if (fclose(out))
		out_of_memory();
	return text;
}

const char *finding_hint(const struct audit *audit, const struct audit_finding *finding)
{
	bool may_be_x86 = !audit->arch[0] || streq(audit->arch, "x86_64");

	if (finding->kind == FOUND_STALLED && finding->severity == SEVERITY_FAULT &&
	    finding->idx == TSX_SLOT && may_be_x86)
		return "A hint only: on Intel CPUs with the TSX Force Abort erratum, slot 3 is "
		       "unreliable. Writing 0 to /sys/devices/cpu/allow_tsx_force_abort avoids it.";
	if (finding_is_crowding(finding) && audit->watchdog && may_be_x86)
		return "A hint only: the NMI watchdog may hold one more counter on each CPU. "
		       "kernel.nmi_watchdog=0 frees it.";
	return NULL;
}
