/* One image, for the files that make up images.h. */
#pragma once

#include "base/hash.h"
#include "stacks/images.h"
#include "stacks/jit.h"
#include "sym/archive.h"

struct image {
	uint64_t id;
	struct mapped_file mapped;
	struct witness witness;
	struct objfile *file;
	bool is_moved_text;
	uint64_t text_offset; /* where such an image begins in its file */
	struct archive *archive; /* in place of a file that is not ELF itself */
	struct jit *jit; /* in place of a file, for anonymous memory */
	unsigned int editions; /* new ones, since the last forgetting */
	int attempts, error;
	/* Masks of enum setback: since the last retry, and from before it but in no report yet. */
	unsigned int setbacks, unreported;
	bool lacks_rules; /* a setback hit its unwind tables */
	enum download download;
	uint64_t awaited_until_ns; /* a report waits for the download until then */
	bool used;
	bool named, counted; /* it has been in a report, and in its losses */
	UT_hash_handle hh;
};

/* Marks it as used, and opens it if that has not been tried. NULL if it was never announced. */
struct image *image_held(struct images *images, uint64_t id);
/* The ELF file that holds the image's `offset`, which becomes the offset in that file; or NULL. */
struct objfile *image_file_at(struct image *image, uint64_t *offset);
