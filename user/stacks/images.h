/* The files and the JIT code that stacks pass through: opened when first needed, then kept. */
#pragma once

#include "abi/stacks.h"
#include "base/vec.h"
#include "model/report.h"
#include "sym/objfile.h"
#include "unwind/spans.h"

struct images {
	struct sym_paths paths;
	struct memory_reader memory; /* its read() is NULL if there is no way to */
	bool lines;

	uint64_t arrived_ns; /* the stacks that are met now were taken before this time */
	struct image *table;
	uint64_t added; /* since images_forget_unused() */
	uint64_t naming_epoch; /* grows when names that were given may have better ones */
	uint64_t retry_at_ns, retry_every_ns, recoveries;
	uint64_t cut_short; /* frames with too many inlined functions */
	uint64_t watched; /* the image whose perf map had the last turn */
	uint64_t replacements_ignored;
	bool told_of_permission;
	struct pool messages;
};

struct images images_new(struct sym_paths paths, struct memory_reader memory, bool lines);
void images_free(struct images *images);

void images_add(struct images *images, const struct image_record *record);
bool images_knows(const struct images *images, uint64_t id);
/* Marks an image as used, and opens it if that has not been tried. */
void images_hold(struct images *images, uint64_t id);
/* The same for a frame of a stack that has just arrived. Returns the frame to keep in its place. */
struct frame images_meet(struct images *images, struct frame frame);
/*
 * Looks at the next perf map in turn. Returns the id of an anonymous image that needs a new
 * edition, as code in it was replaced, or else 0.
 */
uint64_t images_find_replaced_code(struct images *images);

enum image_state {
	IMAGE_IS_OPEN,
	IMAGE_HAS_NO_RULES, /* JIT code, or a file with no ELF in it */
	IMAGE_AWAITS_WITNESS, /* the next thread that has it mapped may lead to it */
	IMAGE_AWAITS_RETRY, /* nothing changes before images_retry() */
};

/* Opens, if need be, the file of a mapping that `witness` has now. */
enum image_state images_open(struct images *images, const struct mapping *mapping,
			     struct witness witness);
/* NULL unless the image is open, and is an ELF file as it is on disk. */
struct objfile *images_file(struct images *images, uint64_t id);
/* As the process that was first seen to map it has it; "" for anything but a file. */
const char *images_path(const struct images *images, uint64_t id);
/* Of an image for which images_file() has a file. False after a setback, which may pass. */
bool images_exports(struct images *images, uint64_t id, struct exports *exports);
/* As objfile_read(); 0 unless the image is open. */
size_t images_read(struct images *images, struct frame from, void *to, size_t size);
/* As spans_of(). False if the image awaits a retry, which may give better rules. */
bool images_spans(struct images *images, uint64_t id, uint64_t from, uint64_t to, span_list *spans);
/* Gives what could not be opened or read another chance, if it is time. Returns whether it was. */
bool images_retry(struct images *images, uint64_t now);

/*
 * Appends at least one frame, the innermost first. With `places`, they get their file and offset.
 * Returns false for JIT code that has no name yet, and may have one when asked again.
 */
bool images_name(struct images *images, struct frame frame, bool places, struct pool *pool,
		 frame_list *named);
/* As objfile_variable(); NULL too if the image is not open, and cannot be opened. */
char *images_variable(struct images *images, const struct variable_place *place);
/* Before a report's frames are named: catches up with the perf maps and with downloads. */
void images_refresh(struct images *images);
/* After naming: adds what has newly turned out to be missing or damaged. */
void images_report_losses(struct images *images, struct report *report);

/* Closes the images that were neither announced nor held since the last call. */
void images_forget_unused(struct images *images);
