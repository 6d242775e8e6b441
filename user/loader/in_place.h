/* The loader's half of bpf/lib/in_place.h. */
#pragma once

#include "loader/probes.h"

/*
 * Opens a skeleton that has only been created, and has its programs read kernel memory in place
 * where the kernel allows that. Returns a negative errno, and says nothing.
 */
int in_place_open(const struct probes *probes, struct bpf_object_skeleton *skeleton);
