/* What the readers behind saved.h share. */
#pragma once

#include "base/log.h"
#include "saved/saved.h"

#define MAX_SAVED_FRAMES 65536
#define MAX_SAVED_HOPS 64

int read_folded(struct saved *saved);
int read_json(struct saved *saved);
/* One of a report's "rows". Returns NULL, or what is wrong with it, which the pool owns. */
const char *read_json_row(struct saved *saved, const json_t *row);

/* The bytes that a writer's \xNN stood for, interned. */
const char *saved_name(const struct saved *saved, const char *text, size_t length);
/* The texts are those that saved_name() gave, leaf first. */
const struct stack *saved_stack(struct saved *saved, const char *const *texts, size_t depth,
				bool kernel);
/* A thread or an interrupt with empty stacks. */
struct party saved_party(struct saved *saved, const char *name);
/* `hops` runs from the direct waker outwards, and may be empty. False if the total overflows. */
bool saved_add(struct saved *saved, struct wait_identity *who, struct hop *hops, size_t hop_count,
	       const struct wait_times *times);

/* Reads when, where and of what one report was made. What an older file lacks stays unknown. */
int saved_provenance(struct saved *saved, const json_t *object, size_t line,
		     struct provenance *provenance);
