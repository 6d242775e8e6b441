#include "agent/history/piece.h"

void notes_add_count(struct notes *notes, struct count_note note)
{
	note.kind = intern(&notes->pool, note.kind);
	note.name = intern(&notes->pool, note.name);
	note.advice = note.advice ? intern(&notes->pool, note.advice) : NULL;
	vec_push(&notes->counts, note);
}

void notes_add_losses(struct notes *notes, const char *collector, const struct report *report)
{
	vec_each(loss, &report->losses)
		if (loss->count)
			notes_add_count(notes, (struct count_note){ .kind = collector,
								    .name = loss->kind->name,
								    .advice = loss->kind->advice,
								    .count = loss->count });
}

void notes_add_finding(struct notes *notes, struct finding_note note)
{
	vec_push(&notes->findings, (struct finding_note){ intern(&notes->pool, note.kind),
							  intern(&notes->pool, note.severity),
							  intern(&notes->pool, note.sentence) });
}

void notes_free(struct notes *notes)
{
	vec_free(&notes->counts);
	vec_free(&notes->findings);
	pool_free(&notes->pool);
}

size_t piece_bytes(const struct step_piece *piece)
{
	const struct causes *causes = &piece->found.causes;
	size_t bytes = sizeof(*piece) + piece->notes.pool.bytes + causes->pool.bytes +
		       HASH_COUNT(causes->table) * sizeof(struct cause);

	vec_each(stall, &piece->found.stalls)
		bytes += strlen(stall->json);
	return bytes + (piece->waits ? kept_bytes(piece->waits) : 0);
}

void piece_free(struct step_piece *piece)
{
	if (!piece)
		return;
	kept_free(piece->waits);
	causes_clear(&piece->found.causes);
	vec_each(stall, &piece->found.stalls)
		free(stall->json);
	vec_free(&piece->found.stalls);
	notes_free(&piece->notes);
	free(piece);
}
