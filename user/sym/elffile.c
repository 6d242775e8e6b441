#include "sym/elffile.h"

#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/files/files.h"

#define MAX_SEGMENTS 1024
#define MAX_SECTIONS 8192
#define MAX_SECTION_NAMES (1 << 20)
#define MAX_NOTE_BYTES 4096

int scratch_file(void)
{
	int fd = memfd_create("bpfprof-elf", MFD_CLOEXEC);

	return fd < 0 ? file_note_error(-errno) : fd;
}

int scratch_file_of(const void *data, size_t size)
{
	autoclose int fd = scratch_file();

	if (fd >= 0 && write(fd, data, size) != (ssize_t)size)
		return file_note_error(-ENOMEM);
	return fd < 0 ? fd : take_fd(&fd);
}

static bool is_unchanged(struct elf_file *elf, const struct stat *now)
{
	struct build_id id = { .size = elf->build_id.size };

	if (now->st_size != elf->opened_as.st_size ||
	    !same_time(now->st_mtim, elf->opened_as.st_mtim))
		return false;
	if (!id.size || same_time(now->st_ctim, elf->opened_as.st_ctim))
		return true;
	/* Either a harmless unlink or chmod, or a writer that put the old time back. */
	if (file_read(elf->fd, elf->base + elf->build_id_offset, id.bytes, id.size, NULL) !=
		    (ssize_t)id.size ||
	    !build_id_equal(&id, &elf->build_id))
		return false;
	elf->opened_as.st_ctim = now->st_ctim;
	return true;
}

bool elffile_holds(struct elf_file *elf, uint64_t offset, uint64_t size)
{
	uint64_t length = elffile_size(elf);

	if (offset <= length && size <= length - offset)
		return true;
	elf->damaged = true;
	return false;
}

bool elffile_read(struct elf_file *elf, uint64_t offset, void *to, size_t size)
{
	struct stat after;
	bool ok = !elf->changed && elffile_holds(elf, offset, size) &&
		  (!elf->fetch || elf->fetch(elf, offset, size)) &&
		  file_read(elf->fd, elf->base + offset, to, size, &after) == (ssize_t)size;

	/* A writer sets the time before the data, so a check after the read cannot miss it. */
	if (ok && !elf->is_copy && !is_unchanged(elf, &after)) {
		elf->changed = !file_setbacks();
		ok = false;
	}
	elf->damaged |= !ok;
	return ok;
}

bool elffile_read_at(struct elf_file *elf, uint64_t address, void *to, size_t size)
{
	struct extent extent;

	return elffile_extent_at(elf, address, &extent) && size <= extent.size &&
	       elffile_read(elf, extent.offset, to, size);
}

bool elffile_string(struct elf_file *elf, const struct extent *table, uint64_t index, char *to,
		    size_t size)
{
	if (index >= table->size) {
		elf->damaged = true;
		return false;
	}
	size = MIN(size - 1, table->size - index);
	to[size] = '\0';
	return elffile_read(elf, table->offset + index, to, size);
}

bool elffile_extent_at(const struct elf_file *elf, uint64_t address, struct extent *extent)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
			*extent = (struct extent){ segment->p_offset + into, address,
						   segment->p_filesz - into };
			return true;
		}
	}
	return false;
}

bool elffile_address_of(const struct elf_file *elf, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < elf->segment_count; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		uint64_t into = offset - segment->p_offset;

		if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
			*address = segment->p_vaddr + into;
			return true;
		}
	}
	return false;
}

const Elf64_Phdr *elffile_segment(const struct elf_file *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->segment_count; i++)
		if (elf->segments[i].p_type == type)
			return &elf->segments[i];
	return NULL;
}

const char *elffile_section_name(const struct elf_file *elf, const Elf64_Shdr *section)
{
	return section->sh_name < elf->section_names_size ? elf->section_names + section->sh_name :
							    "";
}

/* The older way to compress a .debug_ section renames it to .zdebug_. */
static bool is_named(const char *actual, const char *name)
{
	return streq(actual, name) ||
	       (after_prefix(actual, ".zdebug_") && streq(actual + 2, name + 1));
}

const Elf64_Shdr *elffile_section(const struct elf_file *elf, const char *name)
{
	for (size_t i = 0; i < elf->section_count; i++) {
		const Elf64_Shdr *section = &elf->sections[i];

		if (section->sh_type != SHT_NOBITS && section->sh_size &&
		    is_named(elffile_section_name(elf, section), name))
			return section;
	}
	return NULL;
}

static struct extent find_note(struct elf_file *elf, struct extent notes, uint64_t align,
			       const char *owner, uint32_t type)
{
	char bytes[MAX_NOTE_BYTES + 1] = {};
	size_t size = MIN(notes.size, MAX_NOTE_BYTES);
	Elf64_Nhdr note;

	align = align == 8 ? 8 : 4;
	if (!elffile_read(elf, notes.offset, bytes, size))
		return (struct extent){};
	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		uint64_t contents;

		memcpy(&note, bytes + at, sizeof(note));
		contents = roundup(at + sizeof(note) + note.n_namesz, align);
		if (note.n_type == type && streq(bytes + at + sizeof(note), owner))
			return (struct extent){ notes.offset + contents, 0, note.n_descsz };
		at = roundup(contents + note.n_descsz, align);
	}
	return (struct extent){};
}

struct extent elffile_note(struct elf_file *elf, const char *owner, uint32_t type)
{
	struct extent found = {};

	/* Sections first: the program headers of a debug file describe another file. */
	for (size_t i = 0; i < elf->section_count && !found.size; i++) {
		const Elf64_Shdr *section = &elf->sections[i];

		if (section->sh_type == SHT_NOTE)
			found = find_note(elf, section_extent(section), section->sh_addralign,
					  owner, type);
	}
	for (size_t i = 0; i < elf->segment_count && !elf->section_count && !found.size; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		struct extent notes = { segment->p_offset, 0, segment->p_filesz };

		if (segment->p_type == PT_NOTE)
			found = find_note(elf, notes, segment->p_align, owner, type);
	}
	return found;
}

void elffile_read_build_id(struct elf_file *elf)
{
	struct extent note = elffile_note(elf, "GNU", NT_GNU_BUILD_ID);

	if (note.size < 2 || note.size > BUILD_ID_MAX ||
	    !elffile_read(elf, note.offset, elf->build_id.bytes, note.size))
		return;
	elf->build_id.size = note.size;
	elf->build_id_offset = note.offset;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

void build_id_format(const struct build_id *id, char text[2 * BUILD_ID_MAX + 1])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
}

static bool read_header(struct elf_file *elf)
{
	Elf64_Ehdr *header = &elf->header;
	Elf32_Ehdr narrow;

	if (!elffile_read(elf, 0, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	if (header->e_ident[EI_CLASS] != ELFCLASS32)
		return elffile_is_64(elf);
	memcpy(&narrow, header, sizeof(narrow));
	header->e_entry = narrow.e_entry;
	header->e_phoff = narrow.e_phoff;
	header->e_shoff = narrow.e_shoff;
	header->e_phnum = narrow.e_phnum;
	header->e_shnum = narrow.e_shnum;
	header->e_shstrndx = narrow.e_shstrndx;
	return true;
}

static void *read_table(struct elf_file *elf, uint64_t offset, size_t count, size_t entry_size)
{
	autofree void *table = xcalloc(count, entry_size);

	return elffile_read(elf, offset, table, count * entry_size) ? take_ptr(table) : NULL;
}

static Elf64_Phdr *read_segments(struct elf_file *elf, size_t count)
{
	autofree Elf32_Phdr *narrow = NULL;
	Elf64_Phdr *wide;

	if (elffile_is_64(elf))
		return read_table(elf, elf->header.e_phoff, count, sizeof(*wide));
	narrow = read_table(elf, elf->header.e_phoff, count, sizeof(*narrow));
	if (!narrow)
		return NULL;
	wide = xcalloc(count, sizeof(*wide));
	for (size_t i = 0; i < count; i++) {
		const Elf32_Phdr *p = &narrow[i];

		wide[i] = (Elf64_Phdr){ p->p_type,  p->p_flags,	 p->p_offset, p->p_vaddr,
					p->p_paddr, p->p_filesz, p->p_memsz,  p->p_align };
	}
	return wide;
}

static Elf64_Shdr *read_sections(struct elf_file *elf, size_t count)
{
	autofree Elf32_Shdr *narrow = NULL;
	Elf64_Shdr *wide;

	if (elffile_is_64(elf))
		return read_table(elf, elf->header.e_shoff, count, sizeof(*wide));
	narrow = read_table(elf, elf->header.e_shoff, count, sizeof(*narrow));
	if (!narrow)
		return NULL;
	wide = xcalloc(count, sizeof(*wide));
	for (size_t i = 0; i < count; i++) {
		const Elf32_Shdr *s = &narrow[i];

		wide[i] = (Elf64_Shdr){ s->sh_name,	 s->sh_type,   s->sh_flags, s->sh_addr,
					s->sh_offset,	 s->sh_size,   s->sh_link,  s->sh_info,
					s->sh_addralign, s->sh_entsize };
	}
	return wide;
}

/* A program runs without its section headers, so it is also read without them. */
static void load_sections(struct elf_file *elf)
{
	size_t count = elf->header.e_shnum;
	autofree Elf64_Shdr *sections = NULL;
	autofree char *text = NULL;
	const Elf64_Shdr *names;

	if (!count || !elf->header.e_shoff)
		return;
	if (count <= MAX_SECTIONS && elf->header.e_shstrndx < count)
		sections = read_sections(elf, count);
	names = sections ? &sections[elf->header.e_shstrndx] : NULL;
	if (!names || names->sh_type != SHT_STRTAB || names->sh_size > MAX_SECTION_NAMES) {
		elf->damaged = true;
		return;
	}
	text = xcalloc(names->sh_size + 1, 1);
	if (!elffile_read(elf, names->sh_offset, text, names->sh_size))
		return;
	elf->section_names_size = names->sh_size;
	elf->section_names = take_ptr(text);
	elf->section_count = count;
	elf->sections = take_ptr(sections);
}

static bool load_headers(struct elf_file *elf)
{
	if (file_stat(elf->fd, &elf->opened_as) < 0 ||
	    elf->base > (uint64_t)elf->opened_as.st_size || !read_header(elf) ||
	    elf->header.e_phnum > MAX_SEGMENTS)
		return false;
	elf->segments = read_segments(elf, elf->header.e_phnum);
	if (!elf->segments)
		return false;
	elf->segment_count = elf->header.e_phnum;
	load_sections(elf);
	elffile_read_build_id(elf);
	return true;
}

static int open_elf(int fd, uint64_t base, bool is_copy, struct elf_file **result)
{
	struct elf_file *elf;

	if (fd < 0)
		return fd;
	elf = xnew(struct elf_file);
	elf->fd = fd;
	elf->base = base;
	elf->is_copy = is_copy;
	if (!load_headers(elf)) {
		elffile_free(elf);
		return -ENOEXEC;
	}
	*result = elf;
	return 0;
}

int elffile_open(int fd, struct elf_file **elf)
{
	return open_elf(fd, 0, false, elf);
}

int elffile_open_member(int fd, uint64_t base, struct elf_file **elf)
{
	return open_elf(fd, base, false, elf);
}

int elffile_open_copy(int fd, struct elf_file **elf)
{
	return open_elf(fd, 0, true, elf);
}

void elffile_free(struct elf_file *elf)
{
	if (!elf)
		return;
	file_close_at(&elf->fd);
	free(elf->segments);
	free(elf->sections);
	free(elf->section_names);
	free(elf);
}
