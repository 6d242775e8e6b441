/* The colours of flame graphs, which the page and the static picture share. */
#pragma once

#include <stdint.h>

#include "out/flame.h"

#define STEP_KINDS (STEP_SCRIPT + 1)

/* As 0xRRGGBB. */
#define COLOUR_GREW 0xe5484d
#define COLOUR_SHRANK 0x3e8ede
#define COLOUR_SAME 0xe8eaee

struct paint {
	uint32_t fill, ink;
};

struct paint paint_of(enum flame_side side, enum step_kind kind);
/* Deeper, the larger the change is beside the frame's own time. */
struct paint paint_of_change(uint64_t ns, uint64_t base_ns);

struct legend_entry {
	const char *label;
	uint32_t fill;
};

#define MAX_LEGEND 7

/* Ends with a NULL label. */
void legend_of(const struct profile *profile, struct legend_entry legend[MAX_LEGEND]);
