#pragma once

#include <stdio.h>

/* Writes the data as one gzip file. A failed write is left in the stream's error flag. */
void gzip_write(FILE *out, const char *data, size_t size);
/* The same in memory. `size` is changed to that of the result, which the caller frees. */
char *gzip_bytes(const char *data, size_t *size);
