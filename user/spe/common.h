/* The losses that the spe commands share. */
#pragma once

#include "model/report.h"
#include "spe/recording.h"

void spe_report_flaws(struct report *report, const struct spe_flaws *flaws);
/* Its flaws, what the decoder had to skip, and the top-level counts. */
void spe_report_recording(struct report *report, const struct spe_recording *recording);
