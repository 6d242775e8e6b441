/* The saved JSON of stalls, as text, a page or a timeline. */
#pragma once

#include "out/output.h"
#include "saved/saved.h"

/* `top` is as for the command. */
int saved_write_stalls(struct saved *saved, struct output *output, size_t top);
