/* Names of kernel functions, with no need of /proc/kallsyms. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ksyms;

/* Call probes_prepare() first. */
int ksyms_open(struct ksyms **ksyms);
void ksyms_close(struct ksyms *ksyms);

/*
 * The function that holds `address` now, or the address in hexadecimal. The text lasts until
 * ksyms_close(), but ask again rather than keep it: a module may go, and another take its place.
 */
const char *ksyms_name(struct ksyms *ksyms, uint64_t address);
/* The same for a frame of a stack. `inner` names the one before it, and is NULL for the first. */
const char *ksyms_name_frame(struct ksyms *ksyms, uint64_t address, const char *inner);

/* Whether a function is a BPF program, or lies on the way from a tracepoint to one. */
bool ksyms_is_tracing(const char *name);
