/*
 * Chosen sections of a file, as a small ELF image in private memory, for libdw to read.
 *
 * The image starts out as untouched zero pages, and view_load() fills in what is needed. Memory
 * thus follows use, as with mmap, but nothing that later happens to the file can reach libdw.
 */
#pragma once

#include <libelf.h>

#include "sym/elffile.h"

#define VIEW_MAX_PARTS 12

struct view_part {
	const char *name;
	struct extent stored;
	uint32_t compression; /* ELFCOMPRESS_*, or 0 */
	bool failed;
	uint64_t size;
	char *data; /* followed by a NUL */
	uint8_t *loaded; /* a flag for each block */
};

struct view {
	struct elf_file *file;
	struct view_part parts[VIEW_MAX_PARTS];
	size_t count;
	char *image;
	size_t image_size;
	Elf *elf;
};

static inline struct view view_of(struct elf_file *file)
{
	return (struct view){ .file = file };
}

/* Both return NULL for a part that is absent or unusable. `name` must outlive the view. */
struct view_part *view_add(struct view *view, const char *name, struct extent extent);
struct view_part *view_add_section(struct view *view, const char *name);

/* Lays out the parts, and sets `elf`. */
bool view_open(struct view *view);
void view_close(struct view *view);

/* Makes a range readable, as far as it lies in the part. A compressed part is loaded whole. */
bool view_load(struct view *view, struct view_part *part, uint64_t offset, uint64_t size);
/* Succeeds for a NULL part. */
bool view_load_all(struct view *view, struct view_part *part);

static inline bool view_part_has(const struct view_part *part, const void *pointer)
{
	return part && (uintptr_t)pointer - (uintptr_t)part->data < part->size;
}
