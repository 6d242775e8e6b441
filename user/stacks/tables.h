/* Makes unwind rules a chunk at a time, and publishes them to the BPF walker. */
#pragma once

#include <bpf/libbpf.h>

#include "abi/unwind.h"
#include "base/vec.h"
#include "model/report.h"
#include "stacks/images.h"
#include "sym/objfile.h"

/* Starts out zeroed. */
struct tables {
	const struct bpf_map *chunk_map;
	struct unwind_rule *shared_rules;
	__u32 *shared_rows;
	size_t row_capacity, rows_used;
	VEC(struct unwind_rule) rules;
	struct numbered_rule *numbers;
	struct chunk *chunks;
	uint64_t unpublished;
};

/* Before the object is loaded, and after. */
void tables_size(struct bpf_object *object, size_t rows);
int tables_open(struct tables *tables, struct bpf_object *object, struct unwind_rule *shared_rules);
void tables_close(struct tables *tables);

/* The rule at `offset` of `image`, whose file is `file`, or NULL if it has none to read. */
struct unwind_rule tables_rule(struct tables *tables, uint64_t image, struct objfile *file,
			       uint64_t offset);
/* Publishes all of a small file ahead of need, and takes its size from `budget`. */
void tables_preload(struct tables *tables, uint64_t image, struct objfile *file, uint64_t *budget);
/* Drops the rules of forgotten images, and starts afresh if the tables are half full. */
void tables_make_room(struct tables *tables, const struct images *images);
void tables_report_losses(struct tables *tables, struct report *report);
