/* A bar on the status line, for reading a long file. */
#pragma once

#include <stdint.h>

/* Starts out zeroed. */
struct progress {
	unsigned int percent;
};

/* In bytes. Cheap to call often. */
void progress_show(struct progress *progress, uint64_t done, uint64_t total);
