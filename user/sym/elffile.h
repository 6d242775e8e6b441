/*
 * The headers of an untrusted ELF file, and checked reads of the rest.
 *
 * libelf either maps a file, which turns truncation into SIGBUS, or keeps every section that it
 * touches. So files are read here, and libelf and libdw see only private copies: see view.h.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define BUILD_ID_MAX 64

struct build_id {
	uint8_t bytes[BUILD_ID_MAX];
	size_t size; /* 0 without one */
};

/* A run of bytes in the file, and where it is loaded. */
struct extent {
	uint64_t offset, address, size;
};

struct elf_file {
	int fd; /* a handle: see files/files.h */
	uint64_t base; /* where the ELF file begins in that; not 0 for a member of an archive */
	struct stat opened_as;
	bool is_copy; /* `fd` is ours alone, and cannot change */
	bool changed; /* overwritten since it was opened: every read fails */
	bool damaged;

	/* Widened, if the file is a 32-bit one. */
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	Elf64_Shdr *sections;
	size_t segment_count, section_count;
	char *section_names;
	size_t section_names_size;

	struct build_id build_id;
	uint64_t build_id_offset;

	/* For a file rebuilt from memory: what the loader may have added to its pointers. */
	uint64_t bias;
	/* While it is being rebuilt: puts a range into `fd` ahead of each read. */
	bool (*fetch)(struct elf_file *elf, uint64_t offset, size_t size);
	void *fetch_context;
};

/* All take the handle, even on failure. A negative one is returned as the error. */
int elffile_open(int fd, struct elf_file **elf);
int elffile_open_member(int fd, uint64_t base, struct elf_file **elf);
int elffile_open_copy(int fd, struct elf_file **elf);
void elffile_free(struct elf_file *elf);

/* An empty file in memory, and one that holds `data`. Each returns a descriptor or -errno. */
int scratch_file(void);
int scratch_file_of(const void *data, size_t size);

/* All of the range, as it was at opening. Failure marks the file as damaged. */
bool elffile_read(struct elf_file *elf, uint64_t offset, void *to, size_t size);
bool elffile_read_at(struct elf_file *elf, uint64_t address, void *to, size_t size);
/* The string at `index` of a string table, cut to fit. */
bool elffile_string(struct elf_file *elf, const struct extent *table, uint64_t index, char *to,
		    size_t size);
/* Whether the file is long enough for the range. If not, it is marked as damaged. */
bool elffile_holds(struct elf_file *elf, uint64_t offset, uint64_t size);

/* From `address` to the end of what the file holds of its segment. */
bool elffile_extent_at(const struct elf_file *elf, uint64_t address, struct extent *extent);
bool elffile_address_of(const struct elf_file *elf, uint64_t offset, uint64_t *address);

const Elf64_Phdr *elffile_segment(const struct elf_file *elf, uint32_t type);
/* NULL also for a section without contents, as in a debug file. */
const Elf64_Shdr *elffile_section(const struct elf_file *elf, const char *name);
const char *elffile_section_name(const struct elf_file *elf, const Elf64_Shdr *section);

/* The contents of the first note of that owner and type; a size of 0 without one. */
struct extent elffile_note(struct elf_file *elf, const char *owner, uint32_t type);
void elffile_read_build_id(struct elf_file *elf);

bool build_id_equal(const struct build_id *a, const struct build_id *b);
void build_id_format(const struct build_id *id, char text[2 * BUILD_ID_MAX + 1]);

static inline uint64_t elffile_size(const struct elf_file *elf)
{
	return elf->opened_as.st_size - elf->base;
}

static inline bool elffile_is_64(const struct elf_file *elf)
{
	return elf->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static inline struct extent section_extent(const Elf64_Shdr *section)
{
	return (struct extent){ section->sh_offset, section->sh_addr, section->sh_size };
}

static inline bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}
