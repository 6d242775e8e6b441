#include "sym/view.h"

#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/files/files.h"

#define BLOCK UINT64_C(4096)
#define CHUNK (UINT64_C(64) << 10)
#define MAX_PART (UINT64_C(16) << 30)
#define MAX_LOAD (UINT64_C(512) << 20)
#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */

/* What stands before the parts. Section 0 is the null section, and 1 holds the names. */
struct preamble {
	Elf64_Ehdr header;
	Elf64_Shdr sections[2 + VIEW_MAX_PARTS];
	char names[32 * VIEW_MAX_PARTS];
};

struct view_part *view_add(struct view *view, const char *name, struct extent extent)
{
	if (!extent.size || extent.size > MAX_PART || view->count == VIEW_MAX_PARTS ||
	    !elffile_holds(view->file, extent.offset, extent.size))
		return NULL;
	view->parts[view->count] =
		(struct view_part){ .name = name, .stored = extent, .size = extent.size };
	return &view->parts[view->count++];
}

static bool read_compression(struct elf_file *file, struct view_part *part)
{
	size_t size = elffile_is_64(file) ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	union {
		Elf32_Chdr narrow;
		Elf64_Chdr wide;
	} header;

	if (part->stored.size < size || !elffile_read(file, part->stored.offset, &header, size))
		return false;
	part->stored.offset += size;
	part->stored.size -= size;
	part->compression = header.narrow.ch_type;
	part->size = elffile_is_64(file) ? header.wide.ch_size : header.narrow.ch_size;
	return part->size && part->size <= MAX_LOAD &&
	       (part->compression == ELFCOMPRESS_ZLIB || part->compression == COMPRESS_ZSTD);
}

/* A .zdebug section starts with "ZLIB" and its size, highest byte first. */
static bool read_old_compression(struct elf_file *file, struct view_part *part)
{
	struct __attribute__((packed)) {
		char magic[4];
		uint64_t size;
	} header;

	if (part->stored.size < sizeof(header) ||
	    !elffile_read(file, part->stored.offset, &header, sizeof(header)))
		return false;
	part->stored.offset += sizeof(header);
	part->stored.size -= sizeof(header);
	part->compression = ELFCOMPRESS_ZLIB;
	part->size = be64toh(header.size);
	return part->size && part->size <= MAX_LOAD;
}

static bool read_any_compression(struct elf_file *file, const Elf64_Shdr *section,
				 struct view_part *part)
{
	if (section->sh_flags & SHF_COMPRESSED)
		return read_compression(file, part);
	return streq(elffile_section_name(file, section), part->name) ||
	       read_old_compression(file, part);
}

struct view_part *view_add_section(struct view *view, const char *name)
{
	const Elf64_Shdr *section = elffile_section(view->file, name);
	struct view_part *part = section ? view_add(view, name, section_extent(section)) : NULL;

	if (part && !read_any_compression(view->file, section, part)) {
		view->file->damaged = true;
		view->count--;
		return NULL;
	}
	return part;
}

static uint64_t room_for(uint64_t size)
{
	return roundup(size + 1, BLOCK);
}

static void lay_out(struct view *view)
{
	struct preamble *start = (struct preamble *)view->image;
	uint64_t offset = room_for(sizeof(*start));
	char *name = start->names + 1;

	start->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = view->file->header.e_machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct preamble, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 2 + view->count,
		.e_shstrndx = 1,
	};
	start->sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					   .sh_offset = offsetof(struct preamble, names),
					   .sh_size = sizeof(start->names) };
	for (size_t i = 0; i < view->count; i++) {
		struct view_part *part = &view->parts[i];

		start->sections[2 + i] = (Elf64_Shdr){ .sh_name = name - start->names,
						       .sh_type = SHT_PROGBITS,
						       .sh_addr = part->stored.address,
						       .sh_offset = offset,
						       .sh_size = part->size,
						       .sh_addralign = 1 };
		name = stpcpy(name, part->name) + 1;
		part->data = view->image + offset;
		part->loaded = xcalloc(room_for(part->size) / BLOCK, 1);
		offset += room_for(part->size);
	}
}

bool view_open(struct view *view)
{
	size_t size = room_for(sizeof(struct preamble));
	void *image;

	for (size_t i = 0; i < view->count; i++)
		size += room_for(view->parts[i].size);
	image = mmap(NULL, size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (image == MAP_FAILED) {
		file_note_error(-ENOMEM);
		return false;
	}
	madvise(image, size, MADV_NOHUGEPAGE);
	view->image = image;
	view->image_size = size;
	lay_out(view);
	elf_version(EV_CURRENT);
	view->elf = elf_memory(image, size);
	return view->elf;
}

void view_close(struct view *view)
{
	elf_end(view->elf);
	if (view->image)
		munmap(view->image, view->image_size);
	for (size_t i = 0; i < view->count; i++)
		free(view->parts[i].loaded);
	*view = view_of(view->file);
}

/* Takes the next piece off `rest`, and returns its size: 0 at the end, or on failure. */
static size_t next_chunk(struct elf_file *file, struct extent *rest, void *to)
{
	size_t size = MIN(rest->size, CHUNK);

	if (!elffile_read(file, rest->offset, to, size))
		return 0;
	rest->offset += size;
	rest->size -= size;
	return size;
}

static bool expand_zlib(struct elf_file *file, struct view_part *part, void *chunk)
{
	z_stream stream = { .next_out = (Bytef *)part->data, .avail_out = part->size };
	struct extent rest = part->stored;
	int status = inflateInit(&stream);

	while (status == Z_OK) {
		if (!stream.avail_in) {
			stream.next_in = chunk;
			stream.avail_in = next_chunk(file, &rest, chunk);
		}
		status = inflate(&stream, Z_NO_FLUSH);
	}
	inflateEnd(&stream);
	if (status == Z_MEM_ERROR)
		file_note_error(-ENOMEM);
	return status == Z_STREAM_END && !stream.avail_out;
}

static bool expand_zstd(struct elf_file *file, struct view_part *part, void *chunk)
{
	ZSTD_outBuffer out = { .dst = part->data, .size = part->size };
	ZSTD_inBuffer in = { .src = chunk };
	ZSTD_DStream *stream = ZSTD_createDStream();
	struct extent rest = part->stored;

	while (stream && out.pos < out.size) {
		size_t before = out.pos, result;

		if (in.pos == in.size)
			in = (ZSTD_inBuffer){ chunk, next_chunk(file, &rest, chunk), 0 };
		result = ZSTD_decompressStream(stream, &out, &in);
		if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
			file_note_error(-ENOMEM);
		if (ZSTD_isError(result) || (!in.size && out.pos == before))
			break;
	}
	if (!stream)
		file_note_error(-ENOMEM);
	ZSTD_freeDStream(stream);
	return out.pos == out.size;
}

static bool load_compressed(struct elf_file *file, struct view_part *part)
{
	autofree void *chunk = NULL;

	if (part->loaded[0])
		return true;
	part->loaded[0] = true;
	chunk = xcalloc(CHUNK, 1);
	return part->compression == ELFCOMPRESS_ZLIB ? expand_zlib(file, part, chunk) :
						       expand_zstd(file, part, chunk);
}

static bool load_blocks(struct elf_file *file, struct view_part *part, uint64_t first, uint64_t end)
{
	while (first < end) {
		uint64_t run = first, offset = first * BLOCK;

		while (run < end && !part->loaded[run])
			part->loaded[run++] = true;
		if (run > first &&
		    !elffile_read(file, part->stored.offset + offset, part->data + offset,
				  MIN(run * BLOCK, part->size) - offset))
			return false;
		first = run + 1;
	}
	return true;
}

bool view_load(struct view *view, struct view_part *part, uint64_t offset, uint64_t size)
{
	if (!part || part->failed || offset >= part->size)
		return false;
	size = MIN(size, part->size - offset);
	if (part->compression)
		part->failed = !load_compressed(view->file, part);
	else
		part->failed = size > MAX_LOAD || !load_blocks(view->file, part, offset / BLOCK,
							       howmany(offset + size, BLOCK));
	view->file->damaged |= part->failed;
	return !part->failed;
}

bool view_load_all(struct view *view, struct view_part *part)
{
	return !part || view_load(view, part, 0, part->size);
}
