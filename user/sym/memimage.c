#include "sym/memimage.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/cfi.h"
#include "sym/dynamic.h"
#include "sym/gofind.h"

#define PAGE UINT64_C(4096) /* divides every page size */
/* How much further from the header code may be in memory than in the file. */
#define MAX_SKEW (UINT64_C(8) << 20)
#define MAX_FETCHED (UINT64_C(48) << 20)
#define MAX_FILE_SIZE (UINT64_C(1) << 40)

struct source {
	const struct mapped_file *mapped;
	const struct memory_reader *memory;
	uint64_t budget;
};

/* The first page of a file, which has the program headers too. */
union first_page {
	Elf64_Ehdr header;
	char bytes[PAGE];
};

static bool peek(const struct source *source, uint64_t address, void *to, size_t size)
{
	return source->memory->read(source->memory->context, source->mapped, address, to, size) ==
	       0;
}

static bool fetch(struct elf_file *elf, uint64_t offset, size_t size)
{
	struct source *source = elf->fetch_context;
	struct extent segment;
	uint64_t address;
	char page[PAGE];

	if (size > source->budget || !elffile_address_of(elf, offset, &address) ||
	    !elffile_extent_at(elf, address, &segment) || size > segment.size)
		return false;
	source->budget -= size;
	for (size_t done = 0, step; done < size; done += step) {
		step = MIN(size - done, PAGE - (address + done) % PAGE);
		if (!peek(source, elf->bias + address + done, page, step) ||
		    pwrite(elf->fd, page, step, (off_t)(offset + done)) != (ssize_t)step)
			return false;
	}
	return true;
}

/* Whether loading this file with its header at `base` gives the mapping. If so, sets the bias. */
static bool explains_mapping(struct elf_file *elf, uint64_t base, const struct mapped_file *mapped)
{
	const Elf64_Phdr *first = elffile_segment(elf, PT_LOAD);

	if (!first)
		return false;
	elf->bias = base - (first->p_vaddr - first->p_offset);
	for (size_t i = 0; i < elf->segment_count; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    mapped->offset < segment->p_offset + segment->p_filesz &&
		    segment->p_offset < mapped->offset + (mapped->end - mapped->start) &&
		    elf->bias + segment->p_vaddr - segment->p_offset ==
			    mapped->start - mapped->offset)
			return true;
	}
	return false;
}

static int open_at_base(struct source *source, uint64_t base, struct elf_file **result)
{
	autoclose int fd = -EBADF;
	union first_page page;
	struct elf_file *elf;

	if (!peek(source, base, &page, SELFMAG) || memcmp(&page, ELFMAG, SELFMAG) != 0 ||
	    !peek(source, base, &page, sizeof(page)) || page.header.e_ident[EI_CLASS] != ELFCLASS64)
		return -ENOEXEC;
	page.header.e_shnum = 0; /* section headers are not loaded */
	fd = scratch_file_of(&page, sizeof(page));
	if (fd < 0)
		return fd;
	if (ftruncate(fd, (off_t)MAX(MIN(source->mapped->size, MAX_FILE_SIZE), PAGE)) < 0)
		return -ENOMEM;
	if (elffile_open_copy(take_fd(&fd), &elf) < 0)
		return -ENOEXEC;
	if (!explains_mapping(elf, base, source->mapped)) {
		elffile_free(elf);
		return -ENOEXEC;
	}
	*result = elf;
	return 0;
}

/* The result reads through to the process for as long as `source` lives. */
static int open_image(struct source *source, struct elf_file **elf)
{
	uint64_t highest = source->mapped->start - source->mapped->offset;
	int error = -ENOEXEC;
	char probe;

	if (!peek(source, source->mapped->start, &probe, 1) && !peek(source, highest, &probe, 1))
		return -ENOENT;
	for (uint64_t skew = 0; skew <= MIN(MAX_SKEW, highest) && error == -ENOEXEC; skew += PAGE)
		error = open_at_base(source, highest - skew, elf);
	if (error)
		return error;
	(*elf)->fetch = fetch;
	(*elf)->fetch_context = source;
	if (!(*elf)->build_id.size)
		elffile_read_build_id(*elf);
	return 0;
}

void memimage_build_id(const struct mapped_file *mapped, const struct memory_reader *memory,
		       struct build_id *id)
{
	struct source source = { mapped, memory, MAX_FETCHED };
	struct elf_file *elf;

	if (open_image(&source, &elf) < 0)
		return;
	*id = elf->build_id;
	elffile_free(elf);
}

static bool copy(struct elf_file *elf, struct extent extent)
{
	return !extent.size || (elffile_holds(elf, extent.offset, extent.size) &&
				fetch(elf, extent.offset, extent.size));
}

/* Holes read as zeros, which would pass for rules and names: a table is whole or it is absent. */
static void disown(struct elf_file *elf, uint32_t segment_type)
{
	elf->damaged = true;
	for (size_t i = 0; i < elf->segment_count; i++)
		if (elf->segments[i].p_type == segment_type)
			elf->segments[i].p_type = PT_NULL;
}

int memimage_rebuild(const struct mapped_file *mapped, const struct memory_reader *memory,
		     struct elf_file **result)
{
	struct source source = { mapped, memory, MAX_FETCHED };
	struct symbol_section dynamic;
	struct go_tables go;
	struct extent frames;
	struct elf_file *elf;
	int error = open_image(&source, &elf);

	if (error)
		return error;
	frames = cfi_frames_extent(elf);
	if (!copy(elf, cfi_index_extent(elf)) || !copy(elf, frames))
		disown(elf, PT_GNU_EH_FRAME);
	if (dynamic_symbols(elf, &dynamic) &&
	    (!copy(elf, dynamic.symbols) || !copy(elf, dynamic.names)))
		disown(elf, PT_DYNAMIC);
	/* The search copies all that it reads, so it ends the same way when it is run again. */
	if (go_find_tables(elf, &go) && !copy(elf, go.pclntab))
		disown(elf, PT_NOTE);
	elf->fetch = NULL;
	elf->fetch_context = NULL;
	*result = elf;
	return 0;
}
