/* What the readers behind saved.h share. */
#pragma once

#include "base/log.h"
#include "saved/parts.h"

#define MAX_SAVED_FRAMES 65536
#define MAX_SAVED_HOPS 64

int read_folded(struct saved *saved);
int read_json(struct saved *saved);
/* One of a report's "rows". Returns NULL, or what is wrong with it, which the pool owns. */
const char *read_json_row(struct saved *saved, const json_t *row);

/* A name as the file spells it. Most come many times, so what is worked out from one is kept. */
struct saved_word {
	const char *name; /* as saved_name() gives it */
	const struct stack_frame
		*frames[2]; /* as the user's, and as the kernel's; NULL until used */
	bool enters_kernel; /* a kernel stack starts with it */
	UT_hash_handle hh;
	char spelling[];
};

struct saved_word *saved_word(struct saved *saved, const char *text, size_t length);
/* The words come leaf first. */
const struct stack *saved_stack(struct saved *saved, struct saved_word *const *words, size_t depth,
				bool kernel);
/* A thread or an interrupt with empty stacks. */
struct party saved_party(struct saved *saved, const char *name);
/* `hops` runs from the direct waker outwards, and may be empty. NULL if the total overflows. */
struct wait_row *saved_add(struct saved *saved, struct wait_identity *who, struct hop *hops,
			   size_t hop_count, const struct wait_times *times);

/* Reads when, where and of what one report was made. What an older file lacks stays unknown. */
int saved_provenance(struct saved *saved, const json_t *object, size_t line,
		     struct provenance *provenance);
