/* What the spe commands share: their losses, and care for older files. */
#pragma once

#include "model/report.h"
#include "spe/recording.h"
#include "sys/outfile.h"

void spe_report_flaws(struct report *report, const struct spe_flaws *flaws);
/* Its flaws, what the decoder had to skip, and the top-level counts. */
void spe_report_recording(struct report *report, const struct spe_recording *recording);

/* Makes the file appear. With `keep_old`, one that it replaces lives on as NAME.old. */
int spe_commit(struct outfile *file, bool keep_old);
