#include "sym/archive.h"

#include "base/util.h"
#include "base/vec.h"
#include "sym/locate.h"

#define PAGE UINT64_C(4096) /* divides every page size */
#define MAX_SEARCHED (UINT64_C(256) << 20)
#define MAX_MEMBERS 1024
#define CHUNK (UINT64_C(256) << 10)

struct member {
	uint64_t base;
	struct objfile *file; /* NULL until it is needed */
	bool is_unusable, was_used;
};

struct archive {
	const struct mapped_file *mapped;
	const struct sym_paths *paths;
	int handle;
	uint64_t searched_to;
	VEC(struct member) members; /* in order */
};

struct archive *archive_open(const struct mapped_file *mapped, const struct sym_paths *paths)
{
	struct archive archive = { mapped, paths, .handle = locate_not_elf(mapped) };

	return archive.handle < 0 ? NULL : xmemdup(&archive, sizeof(archive));
}

void archive_unload(struct archive *archive)
{
	vec_each(member, &archive->members)
		objfile_free(member->file);
	vec_free(&archive->members);
	archive->searched_to = 0;
}

void archive_free(struct archive *archive)
{
	if (!archive)
		return;
	archive_unload(archive);
	file_close_at(&archive->handle);
	free(archive);
}

/* No directory of members is read, so the kind of archive does not matter. */
static void search_past(struct archive *archive, uint64_t offset)
{
	autofree char *chunk = archive->searched_to <= offset ? xcalloc(CHUNK, 1) : NULL;

	for (; archive->searched_to <= offset; archive->searched_to += CHUNK) {
		ssize_t size = file_read(archive->handle, archive->searched_to, chunk, CHUNK, NULL);

		for (ssize_t at = 0; at + SELFMAG <= size; at += PAGE)
			if (memcmp(chunk + at, ELFMAG, SELFMAG) == 0 &&
			    archive->members.len < MAX_MEMBERS)
				vec_push(&archive->members,
					 (struct member){ .base = archive->searched_to + at });
	}
}

static bool has_code_in_page(struct archive *archive, struct member *member, uint64_t offset)
{
	uint64_t page = offset - offset % PAGE - member->base;
	struct code_segment code;

	if (!member->file && !member->is_unusable)
		member->is_unusable =
			objfile_open_member(archive->handle, member->base, archive->mapped,
					    archive->paths, &member->file);
	for (size_t i = 0; member->file && objfile_segment(member->file, i, &code); i++)
		if (code.offset < page + PAGE && page < code.offset + code.size)
			return true;
	return false;
}

/* A member may have ELF files of its own among its data, so the nearest need not be the one. */
struct objfile *archive_member_at(struct archive *archive, uint64_t *offset)
{
	if (*offset >= MAX_SEARCHED)
		return NULL;
	search_past(archive, *offset);
	for (size_t i = archive->members.len; i-- > 0;) {
		struct member *member = &archive->members.at[i];

		if (member->base <= *offset && has_code_in_page(archive, member, *offset)) {
			*offset -= member->base;
			member->was_used = true;
			return member->file;
		}
	}
	return NULL;
}

bool archive_is_sound(const struct archive *archive)
{
	bool any = false;

	vec_each(member, &archive->members) {
		if (member->was_used && objfile_damaged(member->file))
			return false;
		any |= member->was_used;
	}
	return any;
}
