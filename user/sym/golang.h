/* Names, lines and frame sizes from the tables that Go's runtime keeps for its own tracebacks. */
#pragma once

#include "sym/elffile.h"
#include "sym/lookup.h"

struct golang;

/* NULL unless the file was built by Go 1.18 or later. */
struct golang *golang_open(struct elf_file *elf);
void golang_free(struct golang *go);

bool golang_span(struct golang *go, uint64_t address, struct go_span *span);
size_t golang_lookup(struct golang *go, const struct lookup *lookup);
