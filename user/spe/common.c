#include "spe/common.h"

#include <errno.h>
#include <inttypes.h>

static const struct loss_kind truncations = {
	"aux_truncations",
	"a CPU's buffer was full, and sampling stopped until it was drained; record with a larger "
	"--aux-size or a longer period (-c)",
};
static const struct loss_kind collisions = {
	"aux_collisions",
	"in so many stretches the hardware skipped samples, as the one before was still in flight; "
	"record with a longer period (-c)",
};
static const struct loss_kind lost_sideband = {
	"lost_sideband_records",
	"the kernel dropped mappings, names or switches, so some records may be given to the wrong "
	"thread or file; record fewer processes or CPUs",
};
static const struct loss_kind cut_records = {
	"cut_records",
	"records without their start or end, as at the edge of a full buffer, are left out; if "
	"they "
	"are many, record with a larger --aux-size",
};
static const struct loss_kind damaged_places = {
	"damaged_places",
	"the trace stops making sense in so many places; spe dump shows them",
};
static const struct loss_kind skipped_bytes = {
	"skipped_bytes",
	"so much lay between damage and the next whole record; spe dump shows it",
};
static const struct loss_kind damaged_file = {
	"damaged_file",
	"this covers only what stands before the damage; copy or record the file again",
};

void spe_report_flaws(struct report *report, const struct spe_flaws *flaws)
{
	report_add_loss(report, &truncations, flaws->truncations);
	report_add_loss(report, &collisions, flaws->collisions);
	report_add_loss(report, &lost_sideband, flaws->lost_sideband);
}

void spe_report_recording(struct report *report, const struct spe_recording *recording)
{
	const struct spe_decoder *decoder = &recording->decoder;

	spe_report_flaws(report, &recording->flaws);
	report_add_loss(report, &cut_records, decoder->cut_records);
	report_add_loss(report, &damaged_places, decoder->damaged_places);
	report_add_loss(report, &skipped_bytes, decoder->skipped_bytes);
	report_add_loss(report, &damaged_file, recording->damage != 0);
	row_set_number(report->fields, "records", (int64_t)decoder->records);
	if (recording->damage == -EBADMSG)
		row_set_number(report->fields, "damage_offset",
			       (int64_t)recording->reader.damage_offset);
	if (decoder->skipped_bytes)
		log_info("The first damage to the trace is at offset %" PRIu64 ".",
			 recording->first_damage_offset);
}
