/* From facts and their sites back to the models. Whatever a damaged site lacks is left empty. */
#pragma once

#include "agent/history/facts.h"
#include "model/causes.h"
#include "saved/saved.h"

/* The caller sets the first three members, and leaves the last zero. */
struct rebuilder {
	struct dictionary *dictionary;
	struct saved *saved; /* its pool takes the names and stacks */
	int64_t unix_offset_ns; /* of the report that is being made */
	struct rebuilt_stack *stacks;
};

void rebuilder_free(struct rebuilder *self);

/* With `summed`, the fact joins the row that stands for its thread's small ones of its kind. */
void rebuild_wait(struct rebuilder *self, struct profile *profile, const struct fact *fact,
		  bool summed);
void rebuild_cause(struct rebuilder *self, struct causes *causes, const struct fact *fact,
		   bool summed);
/* `members` is as describe_deadlock() made it. */
void rebuild_deadlock(struct rebuilder *self, struct causes *causes, const json_t *members);
/* Its name and advice are in the pool. */
const struct loss_kind *rebuild_loss(struct rebuilder *self, int64_t site);

/* The bytes that a stored text stands for, in the pool. Takes NULL. */
const char *rebuild_text(struct rebuilder *self, const char *text);
