/* From a linker's name for a function to a programmer's. */
#pragma once

#include <stdbool.h>

/* Longer names are cut. It counts the NUL. */
#define SYMBOL_NAME_MAX 4096

/* Removes a version (@GLIBC_2.2.5) and the marks of compiler-made copies (.cold, .isra.0). */
void strip_symbol_suffixes(char *name);

bool is_mangled(const char *name);

/*
 * A C++ or Rust name without parameters, return type or hash; any other name as it is. The caller
 * frees it. Time is bounded with a timer that raises SIGRTMAX-1 in the calling thread.
 */
char *demangle(const char *name);
