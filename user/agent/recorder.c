#include "agent/recorder.h"

#include "base/cleanup.h"
#include "base/clock.h"

void recorder_begin(struct recorder *self, uint64_t now)
{
	self->trace = now + clock_unix_offset_ns();
	self->handed_to_ns = now;
	self->due_ns = clock_next_round(now, self->step_ns);
}

static const char *keep_text(struct step_piece *piece, const char *text)
{
	return text ? intern(&piece->notes.pool, text) : NULL;
}

static int hand_over(struct recorder *self, const struct report *report, bool ends_step)
{
	struct step_piece *piece = xnew(struct step_piece);
	int err;

	*piece = (struct step_piece){ .from_ns = self->handed_to_ns,
				      .to_ns = report->end_ns,
				      .trace = self->trace,
				      .min_stall_ns = self->sources->waits.history_stall_ns,
				      .ends_step = ends_step,
				      .waits = take_ptr(self->waits) };
	err = sources_explain(self->sources, piece->from_ns, report, &piece->found);
	piece->notes = self->sources->notes;
	self->sources->notes = (struct notes){};
	if (piece->waits)
		notes_add_losses(&piece->notes, "waits", &piece->waits->report);
	piece->provenance = (struct provenance){ report->provenance.unix_offset_ns,
						 keep_text(piece, report->provenance.host),
						 keep_text(piece, report->provenance.target) };
	self->handed_to_ns = report->end_ns;
	historian_add(self->historian, piece);
	return err;
}

int recorder_add(struct recorder *self, const struct report *report, bool wanted)
{
	bool ends_step = report->last || report->end_ns >= self->due_ns;

	if (report->profile) {
		self->waits =
			self->waits ?:
				      kept_new("offwake", report->start_ns, KEEP_PID | KEEP_OBJECTS);
		kept_add(self->waits, report, report->profile);
	}
	if (ends_step)
		self->due_ns = clock_next_round(report->end_ns, self->step_ns);
	return ends_step || wanted ? hand_over(self, report, ends_step) : 0;
}

void recorder_free(struct recorder *self)
{
	kept_free(take_ptr(self->waits));
}
