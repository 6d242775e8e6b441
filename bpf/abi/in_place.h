/* How the loader turns on reads in place. See lib/in_place.h. */
#pragma once

/* No kernel has a helper with this number. The loader puts bpf_rdonly_cast() in its place. */
#define CAST_PLACEHOLDER 0x0ca57ed0
#define IN_PLACE_SECTION ".rodata.in_place"
