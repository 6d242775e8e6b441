/* Parts of a row of JSON by themselves. What is amiss in them is left empty, without a word. */
#pragma once

#include "saved/saved.h"

/* The bytes that a writer's \xNN stood for, interned. */
const char *saved_name(const struct saved *saved, const char *text, size_t length);
/* The member "kernel_stack", or "user_stack" with its "runtime". Takes NULL. */
const struct stack *saved_read_stack(struct saved *saved, const json_t *row, bool kernel);
/* The member "object"; NULL without one. */
const struct object *saved_read_object(struct saved *saved, const json_t *row);
