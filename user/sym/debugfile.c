#include "sym/debugfile.h"

#include <limits.h>
#include <lzma.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define DEBUG_TREE "/usr/lib/debug"
#define CHUNK (UINT64_C(64) << 10)
#define MAX_CHECKSUMMED (INT64_C(4) << 30)
#define MAX_EMBEDDED (UINT64_C(64) << 20)
#define MAX_XZ_MEMORY (UINT64_C(128) << 20)

struct search {
	struct elf_file *elf;
	const struct origin *origin;
	struct build_id id; /* of the file that is wanted */
	const char *section; /* if set, any file that has it will do */
	bool has_checksum;
	uint32_t checksum;
	struct elf_file *found;
};

static bool checksum_matches(struct elf_file *elf, uint32_t wanted)
{
	uint64_t size = elf->opened_as.st_size;
	autofree void *chunk = xcalloc(CHUNK, 1);
	uLong sum = 0;

	if (size > MAX_CHECKSUMMED)
		return false;
	for (uint64_t done = 0; done < size; done += CHUNK) {
		if (!elffile_read(elf, done, chunk, MIN(CHUNK, size - done)))
			return false;
		sum = crc32(sum, chunk, MIN(CHUNK, size - done));
	}
	return sum == wanted;
}

static bool is_wanted(const struct search *search, struct elf_file *candidate)
{
	const struct stat *a = &candidate->opened_as, *b = &search->elf->opened_as;

	/* A link often bears the name of the stripped file itself. */
	if (a->st_dev == b->st_dev && a->st_ino == b->st_ino)
		return false;
	if (search->id.size && candidate->build_id.size)
		return build_id_equal(&search->id, &candidate->build_id);
	return search->has_checksum && checksum_matches(candidate, search->checksum);
}

static bool has_names(const struct elf_file *elf)
{
	return elffile_section(elf, ".symtab") || elffile_section(elf, ".debug_info") ||
	       elffile_section(elf, ".debug_str");
}

static bool try_file(struct search *search, int fd)
{
	struct elf_file *candidate;
	int error = elffile_open(fd, &candidate);

	if (error) {
		search->elf->damaged |= error == -ENOEXEC || error == -EMFILE;
		return false;
	}
	if (search->section ? !!elffile_section(candidate, search->section) :
			      has_names(candidate) && is_wanted(search, candidate)) {
		search->found = candidate;
		return true;
	}
	search->elf->damaged |= candidate->damaged;
	elffile_free(candidate);
	return false;
}

/* Tries an absolute path under the process's root, the symfs and our own root. */
static bool try_roots(struct search *search, const char *path)
{
	const struct origin *origin = search->origin;

	return (origin->root && try_file(search, root_open(origin->root, path))) ||
	       (origin->paths->symfs && try_file(search, open_under(origin->paths->symfs, path))) ||
	       try_file(search, root_open(NULL, path));
}

/* Tries a path under --debug-dir, and under each root's debug tree. */
static bool try_trees(struct search *search, const char *path)
{
	const char *debug_dir = search->origin->paths->debug_dir;
	autofree char *in_tree = xasprintf(DEBUG_TREE "/%s", path);

	return (debug_dir && try_file(search, open_under(debug_dir, path))) ||
	       try_roots(search, in_tree);
}

static bool try_build_id(struct search *search)
{
	char id[2 * BUILD_ID_MAX + 1];
	autofree char *path = NULL;

	if (!search->id.size)
		return false;
	build_id_format(&search->id, id);
	path = xasprintf(".build-id/%.2s/%s.debug", id, id + 2);
	return try_trees(search, path);
}

/* `name` in the directory of the file at `path`. */
static char *beside(const char *path, const char *subdirectory, const char *name)
{
	const char *slash = strrchr(path, '/');

	return xasprintf("%.*s%s%s", slash ? (int)(slash + 1 - path) : 0, path, subdirectory, name);
}

/* Where gdb looks for the target of a debug link. */
static bool try_near(struct search *search, const char *path, const char *name)
{
	autofree char *plain = beside(path, "", name);
	autofree char *hidden = beside(path, ".debug/", name);
	const char *before_usr_merge = after_prefix(plain, "/usr/");

	return try_roots(search, plain) || try_roots(search, hidden) || try_trees(search, plain) ||
	       (before_usr_merge && try_trees(search, before_usr_merge));
}

static void try_link(struct search *search, const char *name)
{
	const struct origin *origin = search->origin;
	const char *slash = strrchr(name, '/');

	if ((origin->path_in_root && try_near(search, origin->path_in_root, name)) ||
	    (origin->path && try_near(search, origin->path, name)))
		return;
	if (origin->paths->debug_dir)
		try_file(search, open_under(origin->paths->debug_dir, slash ? slash + 1 : name));
}

/* Both kinds of link are a file name, a NUL, and what identifies that file. */
struct link {
	char bytes[PATH_MAX + BUILD_ID_MAX];
	size_t size, name_size;
};

static bool read_link(struct elf_file *elf, const char *section_name, struct link *link)
{
	const Elf64_Shdr *section = elffile_section(elf, section_name);

	if (!section || section->sh_size > sizeof(link->bytes) ||
	    !elffile_read(elf, section->sh_offset, link->bytes, section->sh_size))
		return false;
	link->size = section->sh_size;
	link->name_size = strnlen(link->bytes, link->size) + 1;
	return link->name_size > 1 && link->name_size < link->size;
}

/* An unstripped copy at the file's own path, as perf's users keep them. */
static bool try_symfs_copy(struct search *search, const char *path)
{
	const char *symfs = search->origin->paths->symfs;

	return symfs && path && try_file(search, open_under(symfs, path));
}

struct elf_file *debugfile_find(struct elf_file *elf, const struct origin *origin)
{
	struct search search = { .elf = elf, .origin = origin, .id = elf->build_id };
	struct link link;

	if (try_build_id(&search) || try_symfs_copy(&search, origin->path_in_root) ||
	    try_symfs_copy(&search, origin->path) || !read_link(elf, ".gnu_debuglink", &link) ||
	    strchr(link.bytes, '/') || roundup(link.name_size, 4) + 4 > link.size)
		return search.found;
	search.has_checksum = true;
	memcpy(&search.checksum, link.bytes + roundup(link.name_size, 4), 4);
	try_link(&search, link.bytes);
	return search.found;
}

/* A relative link starts from wherever the file that holds it turned up. */
static bool try_relative(struct search *search, const char *name)
{
	char path[PATH_MAX];
	autofree char *target = NULL;

	if (search->elf->is_copy || file_path(search->elf->fd, path, sizeof(path)) < 0)
		return false;
	target = beside(path, "", name);
	return try_roots(search, target);
}

struct elf_file *debugfile_find_shared(struct elf_file *elf, const struct origin *origin)
{
	struct search search = { .elf = elf, .origin = origin };
	const char *in_tree;
	struct link link;

	if (!read_link(elf, ".gnu_debugaltlink", &link) ||
	    link.size - link.name_size > BUILD_ID_MAX)
		return NULL;
	search.id.size = link.size - link.name_size;
	memcpy(search.id.bytes, link.bytes + link.name_size, search.id.size);
	in_tree = after_prefix(link.bytes, DEBUG_TREE "/");
	if (try_build_id(&search) || (in_tree && try_trees(&search, in_tree)) ||
	    (link.bytes[0] == '/' ? try_roots(&search, link.bytes) :
				    try_relative(&search, link.bytes)))
		return search.found;
	try_link(&search, link.bytes);
	elf->damaged |= !search.found;
	return search.found;
}

struct elf_file *debugfile_at(struct elf_file *elf, const char *path)
{
	struct search search = { .elf = elf, .id = elf->build_id };

	try_file(&search, root_open(NULL, path));
	return search.found;
}

struct elf_file *debugfile_find_split(struct elf_file *elf, const struct origin *origin,
				      const char *name, const char *directory)
{
	struct search search = { .elf = elf, .origin = origin, .section = ".debug_info.dwo" };
	autofree char *relative = xstrndup(name, PATH_MAX);
	autofree char *as_built = *name == '/' || !directory ?
					  xstrdup(relative) :
					  xasprintf("%.*s/%s", PATH_MAX, directory, relative);

	if (*as_built != '/' || !try_roots(&search, as_built))
		try_link(&search, relative);
	if (!search.found && strchr(relative, '/'))
		try_link(&search, basename(relative));
	return search.found;
}

struct elf_file *debugfile_find_package(struct elf_file *elf, const struct origin *origin)
{
	struct search search = { .elf = elf, .origin = origin, .section = ".debug_cu_index" };
	autofree char *name = origin->path ? xasprintf("%s.dwp", basename(origin->path)) : NULL;

	if (name)
		try_link(&search, name);
	return search.found;
}

/* Returns a descriptor of the expanded contents, or a negative errno. */
static int expand_xz(struct elf_file *elf, struct extent rest)
{
	autofree uint8_t *in = xcalloc(2, CHUNK);
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
	autoclose int fd = scratch_file();
	uint8_t *out = in + CHUNK;

	while (status == LZMA_OK && stream.total_out <= MAX_EMBEDDED) {
		if (!stream.avail_in) {
			stream.next_in = in;
			stream.avail_in = MIN(rest.size, CHUNK);
			if (!elffile_read(elf, rest.offset, in, stream.avail_in))
				break;
			rest.offset += stream.avail_in;
			rest.size -= stream.avail_in;
		}
		stream.next_out = out;
		stream.avail_out = CHUNK;
		status = lzma_code(&stream, LZMA_RUN);
		if (write(fd, out, stream.next_out - out) != stream.next_out - out)
			status = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END ? take_fd(&fd) : -ENOEXEC;
}

struct elf_file *debugfile_embedded(struct elf_file *elf)
{
	const Elf64_Shdr *section = elffile_section(elf, ".gnu_debugdata");
	struct elf_file *embedded = NULL;

	if (section && elffile_open_copy(expand_xz(elf, section_extent(section)), &embedded) < 0)
		elf->damaged = true;
	return embedded;
}
