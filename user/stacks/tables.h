/* Makes unwind rules a chunk at a time, and publishes them to the BPF walker. */
#pragma once

#include "stacks/images.h"

/* Where the walker finds rules; abi/unwind.h describes the tables. */
struct rule_maps {
	struct unwind_rule *rules; /* MAX_RULES of them */
	__u32 *rows;
	size_t row_capacity, chunk_capacity;
	/* Adds a chunk, or removes it if `place` is NULL. False if there is no room. */
	bool (*set_chunk)(void *context, uint64_t key, const struct unwind_chunk *place);
	/* Returns once no walk, and no cache, holds anything of a removed chunk. */
	void (*flush)(void *context);
	void *context;
};

struct tables {
	struct images *images;
	struct rule_maps maps;
	uint64_t preload_bytes; /* for so much more code, small files that are met are done whole */

	size_t rows_used;
	VEC(struct unwind_rule) rules;
	struct numbered_rule *numbers;
	struct chunk *chunks;
	uint64_t unpublished;
};

struct tables tables_new(struct images *images, struct rule_maps maps);
void tables_free(struct tables *tables);

/* The rule at `offset` of the image of a mapping that `witness` has now. */
struct unwind_rule tables_rule(struct tables *tables, const struct mapping *mapping,
			       struct witness witness, uint64_t offset);
/* After images_retry(): takes back the rules that stood in for those of unreadable files. */
void tables_drop_provisional(struct tables *tables);
/* Drops the rules of forgotten images, and starts afresh if a table is half full. */
void tables_make_room(struct tables *tables);
void tables_report_losses(struct tables *tables, struct report *report);
