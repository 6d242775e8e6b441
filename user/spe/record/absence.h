/* Why a machine has no SPE PMU. */
#pragma once

/* Tells the likely cause, with `aside` after it, and the remedy. Returns -EUNSUPPORTED. */
int spe_explain_absence(const char *aside);
