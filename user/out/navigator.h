/* What the agent adds to each page of its history: a time axis, tabs and filters. */
#pragma once

#include <stdio.h>

#include "model/report.h"

/* Writes a section with its script, or nothing if the report has no navigator. */
void navigator_write(FILE *out, const struct report *report);
