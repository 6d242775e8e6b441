/* The limit on open files. Each mapped file stays open, so a trace may well reach it. */
#pragma once

#include <stdbool.h>

/* Raises it to the hard limit, less a reserve. */
void descriptors_raise_limit(void);
/* Lends the reserve to what a report cannot do without, or takes it back. */
void descriptors_use_reserve(bool use);

bool descriptors_have_room(unsigned int count);
/* Or says so. Without room, libbpf and the probes of the kernel fail with misleading errors. */
int descriptors_require_for_loading(void);
