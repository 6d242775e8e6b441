/* For spe record --dry-run. */
#pragma once

#include "model/report.h"
#include "spe/record/plan.h"

/* Adds a row for each attribute. */
void spe_report_plan(const struct spe_plan *plan, struct report *report);
