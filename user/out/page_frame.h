/* What the pages without a script of their own have around their sections. */
#pragma once

#include <stdio.h>

#include "model/report.h"

/* `title` and `css` are trusted. The lines of `opening` go under the title. */
void page_begin(FILE *out, const struct report *report, const char *title, const char *css,
		char *const *opening, size_t count);
/* With the report's losses and remarks. */
void page_end(FILE *out, const struct report *report);
