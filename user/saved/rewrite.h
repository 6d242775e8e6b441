/* Saved reports whose rows are not stacks, written again: they are only known by their members. */
#pragma once

#include "out/output.h"
#include "saved/saved.h"

/* The formats that the file has the data for, as a set. */
unsigned int saved_formats(const struct saved *saved);

/* As JSON as it was, as tables of text, or as a timeline. `top` limits each table; 0 does not. */
int saved_rewrite(struct saved *saved, struct output *output, size_t top);
