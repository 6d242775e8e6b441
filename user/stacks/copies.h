/* Puts copied stacks together from their records, and finishes their walks. */
#pragma once

#include "stacks/store.h"
#include "stacks/tables.h"

struct copies {
	struct stack_store *store;
	struct tables *tables;
	struct peeker peeker;
	bool by_frame_pointer;
	bool lazy; /* walk the iterator's copies only when asked for: most never are */

	struct copy_source *sources;
	struct copy *by_id;
	struct copy *latest, *released; /* each copy is in one of these too */
	uint64_t not_stored;
};

struct copies copies_new(struct stack_store *store, struct tables *tables, struct peeker peeker,
			 bool by_frame_pointer);

/* Takes any of the RECORD_COPY_* records. */
void copies_receive(struct copies *copies, const void *record, size_t size);
/* The store's id of the stack in the copy `id`. Any other stack id is returned as it is. */
uint64_t copies_stack(struct copies *copies, uint64_t id);
/* Marks the copy `id` as in use, without walking it. Any other stack id is ignored. */
void copies_keep(struct copies *copies, uint64_t id);
/* Says that the wait or the sample with this stack is over. A copy may then be dropped in time. */
void copies_release(struct copies *copies, uint64_t id);
/* Drops the copies that were neither made nor asked for since the last call. */
void copies_forget_unused(struct copies *copies);

void copies_free(struct copies *copies);
