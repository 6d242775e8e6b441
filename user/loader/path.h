/* Paths as BPF programs read them: the loader's half of bpf/lib/path.h. */
#pragma once

#include <stddef.h>

#include "abi/stacks.h"

/* The names in the first `size` bytes of `path`, as "/a/b". The caller frees it. */
char *path_text(const struct reversed_path *path, size_t size);
