#include "sym/cfi.h"

#include <dwarf.h>

#include "base/util.h"

#define MAX_FUNCTIONS (16 << 20)

/* .eh_frame_hdr, in the one encoding that linkers write. */
struct index_header {
	uint8_t version, frames_encoding, count_encoding, entry_encoding;
	int32_t frames; /* from this field */
	uint32_t count;
};

/* Both are counted from the header. */
struct index_entry {
	int32_t function, fde;
};

struct extent cfi_index_extent(const struct elf_file *elf)
{
	const Elf64_Phdr *segment = elffile_segment(elf, PT_GNU_EH_FRAME);

	if (!segment)
		return (struct extent){};
	return (struct extent){ segment->p_offset, segment->p_vaddr, segment->p_filesz };
}

static bool read_index(struct elf_file *elf, struct extent index, struct index_header *header)
{
	return index.size >= sizeof(*header) &&
	       elffile_read(elf, index.offset, header, sizeof(*header)) && header->version == 1 &&
	       header->frames_encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
	       header->count_encoding == DW_EH_PE_udata4 &&
	       header->entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && header->count &&
	       header->count <= MAX_FUNCTIONS &&
	       header->count <= (index.size - sizeof(*header)) / sizeof(struct index_entry);
}

static bool read_entries(struct elf_file *elf, struct extent index, size_t first,
			 struct index_entry *entries, size_t count)
{
	uint64_t offset = index.offset + sizeof(struct index_header) + first * sizeof(*entries);

	return elffile_read(elf, offset, entries, count * sizeof(*entries));
}

/* Nothing records the size of .eh_frame, and its terminator is optional: find its last FDE. */
static struct extent frames_by_index(struct elf_file *elf)
{
	struct extent index = cfi_index_extent(elf), frames;
	struct index_entry entries[1024];
	struct index_header header;
	int32_t last = INT32_MIN;
	uint32_t length;

	if (!read_index(elf, index, &header))
		return (struct extent){};
	for (size_t done = 0; done < header.count; done += ARRAY_SIZE(entries)) {
		size_t count = MIN(ARRAY_SIZE(entries), header.count - done);

		if (!read_entries(elf, index, done, entries, count))
			return (struct extent){};
		for (size_t i = 0; i < count; i++)
			last = MAX(last, entries[i].fde);
	}
	if (!elffile_read_at(elf, index.address + last, &length, sizeof(length)) ||
	    !elffile_extent_at(
		    elf, index.address + offsetof(struct index_header, frames) + header.frames,
		    &frames))
		return (struct extent){};
	frames.size =
		MIN(frames.size, index.address + last + sizeof(length) + length - frames.address);
	return frames;
}

struct extent cfi_frames_extent(struct elf_file *elf)
{
	const Elf64_Shdr *section = elffile_section(elf, ".eh_frame");

	return section ? section_extent(section) : frames_by_index(elf);
}

uint64_t cfi_next_function(struct elf_file *elf, uint64_t address)
{
	struct extent index = cfi_index_extent(elf);
	struct index_header header;
	uint64_t next = UINT64_MAX;

	if (!read_index(elf, index, &header))
		return next;
	for (size_t low = 0, high = header.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		struct index_entry entry;

		if (!read_entries(elf, index, middle, &entry, 1))
			break;
		if (index.address + entry.function > address) {
			next = index.address + entry.function;
			high = middle;
		} else {
			low = middle + 1;
		}
	}
	return next;
}

/* A view is a 64-bit image, in which the pointers of a 32-bit file would be misread. */
static bool first_try(struct cfi *cfi, struct elf_file *elf)
{
	if (cfi->tried)
		return false;
	cfi->tried = true;
	cfi->view = view_of(elf);
	return elffile_is_64(elf);
}

#define USES_PER_TABLE 4096

Dwarf_CFI *cfi_eh_frame(struct cfi *cfi, struct elf_file *elf)
{
	struct view_part *frames, *index = NULL;
	struct index_header header;

	/* libdw keeps every entry that it has read, and with an index finds them again at once. */
	if (cfi->indexed && cfi->table && ++cfi->uses % USES_PER_TABLE == 0) {
		dwarf_cfi_end(cfi->table);
		cfi->table = dwarf_getcfi_elf(cfi->view.elf);
	}
	if (!first_try(cfi, elf))
		return cfi->table;
	/* libdw sees the index only if it comes first. Without one, it reads all the frames. */
	if (read_index(elf, cfi_index_extent(elf), &header))
		index = view_add(&cfi->view, ".eh_frame_hdr", cfi_index_extent(elf));
	frames = view_add(&cfi->view, ".eh_frame", cfi_frames_extent(elf));
	if (!frames)
		return NULL;
	if (view_open(&cfi->view) && view_load_all(&cfi->view, frames) &&
	    view_load_all(&cfi->view, index))
		cfi->table = dwarf_getcfi_elf(cfi->view.elf);
	cfi->indexed = index;
	elf->damaged |= !cfi->table;
	return cfi->table;
}

Dwarf_CFI *cfi_debug_frame(struct cfi *cfi, struct elf_file *elf)
{
	struct view_part *frames;

	if (!first_try(cfi, elf))
		return cfi->table;
	frames = view_add_section(&cfi->view, ".debug_frame");
	if (!frames)
		return NULL;
	if (view_open(&cfi->view) && view_load_all(&cfi->view, frames))
		cfi->dwarf = dwarf_begin_elf(cfi->view.elf, DWARF_C_READ, NULL);
	cfi->table = dwarf_getcfi(cfi->dwarf);
	elf->damaged |= !cfi->table;
	return cfi->table;
}

void cfi_close(struct cfi *cfi)
{
	if (cfi->dwarf)
		dwarf_end(cfi->dwarf);
	else if (cfi->table)
		dwarf_cfi_end(cfi->table);
	view_close(&cfi->view);
	*cfi = (struct cfi){};
}
