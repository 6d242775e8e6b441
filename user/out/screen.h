/* Reports that replace each other on a terminal, as top's do. */
#pragma once

#include "out/output.h"

/* Clears the screen, and returns how many lines it has; 0 where output is not redrawn. */
unsigned int screen_clear(struct output *output);
