/* The files and the JIT code that stacks pass through: opened when first needed, then kept. */
#pragma once

#include "abi/stacks.h"
#include "base/vec.h"
#include "model/report.h"
#include "sym/objfile.h"

/* Starts out zeroed but for the first three members. */
struct images {
	struct sym_paths paths;
	struct memory_reader memory;
	bool lines;
	struct image *table;
	uint64_t cut_short; /* frames with too many inlined functions */
	bool told_of_permission;
};

/* The path in a record, whose first `size` bytes of names are taken. The caller frees it. */
char *path_unreverse(const struct reversed_path *path, size_t size);

void images_add(struct images *images, const struct image_record *record);

bool images_knows(const struct images *images, uint64_t id);
/* Gets hold of an image, while the process that announced it may still live. */
void images_hold(struct images *images, uint64_t id);

/*
 * The file of a mapping that `witness` has now; NULL for JIT code and for what cannot be read.
 * `settled` says whether another witness could change that.
 */
struct objfile *images_file(struct images *images, const struct mapping *mapping,
			    struct witness witness, bool *settled);

/* Before naming frames: catches up with the perf maps. */
void images_refresh(struct images *images, struct report *report);
/* Appends at least one frame, the innermost first. With `places`, they get their file and offset.
 */
void images_name(struct images *images, struct frame frame, bool places, struct pool *pool,
		 frame_list *named);
/* After naming: adds the files that have newly turned out to be missing or damaged. */
void images_report_losses(struct images *images, struct report *report);

/* Closes the images that were neither announced nor held since the last call. */
void images_forget_unused(struct images *images);
void images_free(struct images *images);
