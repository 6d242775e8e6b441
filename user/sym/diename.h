/* The qualified name of a function in DWARF. */
#pragma once

#include "sym/units.h"

/* Spelled as its symbol would be after demangle(). NULL without a name; the caller frees it. */
char *die_function_name(struct units *units, Dwarf_Die *die);
