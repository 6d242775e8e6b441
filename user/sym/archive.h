/* A file that holds ELF files, uncompressed and each at the start of a page, as an APK does. */
#pragma once

#include "sym/objfile.h"

struct archive;

/* Any mapped file that is not ELF may be one. NULL if it cannot be opened. Both must outlive it. */
struct archive *archive_open(const struct mapped_file *mapped, const struct sym_paths *paths);
void archive_free(struct archive *archive);
/* Drops the members, so that they are looked for again. */
void archive_unload(struct archive *archive);

/* The member that has code in the page at `offset`, which becomes the offset in that; or NULL. */
struct objfile *archive_member_at(struct archive *archive, uint64_t *offset);
/* Whether members were asked for and found, and none of those is damaged. */
bool archive_is_sound(const struct archive *archive);
