#include "sym/objfile.h"

#include <stdatomic.h>
#include <sys/auxv.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/cfi.h"
#include "sym/debugfile.h"
#include "sym/golang.h"
#include "sym/inlines.h"
#include "sym/locate.h"
#include "sym/memimage.h"
#include "sym/plt.h"
#include "sym/tails.h"
#include "sym/variables.h"

#define MAX_SNAPSHOT (1 << 20)
#define MAX_SNAPSHOTS_TOTAL (8 << 20)

struct objfile {
	struct elf_file *elf;
	bool is_rebuilt, lacked_permission;
	size_t snapshot_size;
	char build_id[2 * BUILD_ID_MAX + 1];
	struct origin origin;
	enum download download;
	char *downloaded; /* the path of the debug file from debuginfod */

	/* The rest is loaded on first use. */
	struct cfi eh_frame, debug_frame;
	bool looked_for_go, looked_for_debug;
	struct golang *go;
	struct elf_file *debug, *shared, *embedded;
	struct symtab *symtab;
	struct variables *variables;
	struct inlines *inlines;
	struct plt plt;
	struct tails tails;
};

static atomic_size_t snapshots_total;

/*
 * A program under development may be overwritten in place before its names are asked for. Such
 * files are unstripped and mostly small, so a private copy is cheap.
 */
static void take_snapshot(struct objfile *file)
{
	struct elf_file *elf = file->elf;
	size_t size = elf->opened_as.st_size;
	autofree void *bytes = NULL;
	int fd;

	if (elf->is_copy || elf->base || size > MAX_SNAPSHOT || !elffile_section(elf, ".symtab") ||
	    snapshots_total + size > MAX_SNAPSHOTS_TOTAL)
		return;
	bytes = xreallocarray(NULL, size, 1);
	if (!elffile_read(elf, 0, bytes, size))
		return;
	fd = scratch_file_of(bytes, size);
	if (fd < 0)
		return;
	file_close_at(&elf->fd);
	elf->fd = fd;
	elf->is_copy = true;
	file->snapshot_size = size;
	snapshots_total += size;
}

static struct objfile *new_file(const struct sym_paths *paths, const char *path)
{
	static const struct sym_paths no_paths;
	struct objfile *file = xnew(struct objfile);

	file->origin.paths = paths ?: &no_paths;
	file->origin.path = path ? xstrdup(path) : NULL;
	return file;
}

/* Completes a file whose opening ended with `error`: hands it over, or frees it. */
static int finish_opening(struct objfile *file, int error, struct objfile **result)
{
	if (!error && !elffile_segment(file->elf, PT_LOAD))
		error = -ENOEXEC;
	if (error) {
		objfile_free(file);
		return opener_code(error);
	}
	build_id_format(&file->elf->build_id, file->build_id);
	take_snapshot(file);
	*result = file;
	return 0;
}

int objfile_open_mapped(const struct mapped_file *mapped, const struct sym_paths *paths,
			const struct memory_reader *memory, struct objfile **result)
{
	struct objfile *file = new_file(paths, mapped->path);
	struct origin *origin = &file->origin;
	int error = locate_mapped(mapped, origin->paths->symfs, memory, &origin->root, &file->elf);

	if (mapped->path_in_root && !streq(mapped->path_in_root, mapped->path))
		origin->path_in_root = xstrdup(mapped->path_in_root);
	if (error && error != -ENOEXEC && !file_setbacks() && memory &&
	    memimage_rebuild(mapped, memory, &file->elf) == 0) {
		file->is_rebuilt = true;
		file->lacked_permission = error == -EACCES;
		error = 0;
	}
	return finish_opening(file, error, result);
}

int objfile_open_member(int handle, uint64_t base, const struct mapped_file *archive,
			const struct sym_paths *paths, struct objfile **result)
{
	struct objfile *file = new_file(paths, archive->path);

	root_of_process(archive->pid, &file->origin.root);
	return finish_opening(file, elffile_open_member(file_reopen(handle), base, &file->elf),
			      result);
}

int objfile_open_path(const char *path, const struct sym_paths *paths, struct objfile **result)
{
	struct objfile *file = new_file(paths, path);
	const char *symfs = file->origin.paths->symfs;
	int fd = symfs ? open_under(symfs, path) : root_open(NULL, path);

	return finish_opening(file, elffile_open(fd, &file->elf), result);
}

int objfile_open_vdso(const struct sym_paths *paths, struct objfile **result)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct objfile *file;
	int fd;

	if (!header)
		return -ENOENT;
	/* The whole file is mapped, and its section headers come last. */
	fd = scratch_file_of(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
	file = new_file(paths, NULL);
	return finish_opening(file, elffile_open_copy(fd, &file->elf), result);
}

void objfile_unload(struct objfile *file)
{
	objfile_release_cfi(file);
	symtab_free(take_ptr(file->symtab));
	variables_free(take_ptr(file->variables));
	inlines_free(take_ptr(file->inlines));
	golang_free(take_ptr(file->go));
	file->looked_for_go = file->looked_for_debug = false;
	plt_close(&file->plt);
	file->plt = (struct plt){};
	tails_close(&file->tails);
	elffile_free(take_ptr(file->embedded));
	elffile_free(take_ptr(file->shared));
	elffile_free(take_ptr(file->debug));
	if (file->elf)
		file->elf->damaged = false;
}

void objfile_free(struct objfile *file)
{
	if (!file)
		return;
	objfile_unload(file);
	elffile_free(file->elf);
	root_release(file->origin.root);
	free(file->downloaded);
	free(file->origin.path);
	free(file->origin.path_in_root);
	snapshots_total -= file->snapshot_size;
	free(file);
}

bool objfile_from_memory(const struct objfile *file)
{
	return file->lacked_permission;
}

bool objfile_was_gone(const struct objfile *file)
{
	return file->is_rebuilt && !file->lacked_permission;
}

bool objfile_damaged(const struct objfile *file)
{
	const struct elf_file *parts[] = { file->elf, file->debug, file->shared, file->embedded };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i] && parts[i]->damaged)
			return true;
	return false;
}

const char *objfile_build_id(const struct objfile *file)
{
	return file->build_id[0] ? file->build_id : NULL;
}

bool objfile_segment(const struct objfile *file, size_t index, struct code_segment *segment)
{
	for (size_t i = 0; i < file->elf->segment_count; i++) {
		const Elf64_Phdr *header = &file->elf->segments[i];

		if (header->p_type == PT_LOAD && (header->p_flags & PF_X) && index-- == 0) {
			*segment = (struct code_segment){ header->p_offset, header->p_vaddr,
							  header->p_filesz };
			return true;
		}
	}
	return false;
}

bool objfile_variables(const struct objfile *file, struct code_segment *segment)
{
	for (size_t left = file->elf->segment_count; left; left--) {
		const Elf64_Phdr *header = &file->elf->segments[left - 1];

		if (header->p_type == PT_LOAD && (header->p_flags & PF_W)) {
			*segment = (struct code_segment){ header->p_offset, header->p_vaddr,
							  header->p_memsz };
			return true;
		}
	}
	return false;
}

struct code_segment objfile_text(const struct objfile *file, struct code_segment segment)
{
	uint64_t first = segment.size, end = 0;

	for (size_t i = 0; i < file->elf->section_count; i++) {
		const Elf64_Shdr *section = &file->elf->sections[i];
		uint64_t into = section->sh_addr - segment.address;

		if ((section->sh_flags & SHF_EXECINSTR) && into < segment.size) {
			first = MIN(first, into);
			end = MAX(end, into + MIN(section->sh_size, segment.size - into));
		}
	}
	if (first >= end)
		return segment;
	return (struct code_segment){ segment.offset + first, segment.address + first,
				      end - first };
}

uint64_t objfile_entry(const struct objfile *file)
{
	return file->elf->header.e_entry;
}

size_t objfile_read(struct objfile *file, uint64_t offset, void *to, size_t size)
{
	uint64_t length = elffile_size(file->elf);

	if (file->is_rebuilt || offset >= length)
		return 0;
	size = MIN(size, length - offset);
	return elffile_read(file->elf, offset, to, size) ? size : 0;
}

bool objfile_read_at(struct objfile *file, uint64_t address, void *to, size_t size)
{
	struct extent extent;

	return elffile_extent_at(file->elf, address, &extent) && size <= extent.size &&
	       objfile_read(file, extent.offset, to, size) == size;
}

struct exports objfile_exports(struct objfile *file, bool all)
{
	return all ? exports_load_all(file->elf) : exports_load(file->elf);
}

static bool has_section(const struct elf_file *elf, const char *name)
{
	return elf && elffile_section(elf, name);
}

static bool is_stripped(const struct elf_file *elf)
{
	return !has_section(elf, ".symtab") || !has_section(elf, ".debug_info");
}

static struct elf_file *debug_file(struct objfile *file)
{
	if (!file->looked_for_debug && is_stripped(file->elf))
		file->debug = file->downloaded ? debugfile_at(file->elf, file->downloaded) :
						 debugfile_find(file->elf, &file->origin);
	file->looked_for_debug = true;
	return file->debug;
}

static bool should_download(struct objfile *file)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	return servers && servers[strspn(servers, " \t\n")] && file->origin.path &&
	       file->build_id[0] && !has_section(file->elf, ".debug_info") && !debug_file(file);
}

enum download objfile_download(struct objfile *file)
{
	int error;

	if (file->download == DOWNLOAD_UNASKED)
		file->download = should_download(file) ? DOWNLOAD_RUNNING : DOWNLOAD_NONE;
	if (file->download != DOWNLOAD_RUNNING)
		return file->download;
	error = file_download(file->build_id, &file->downloaded);
	if (error != -EINPROGRESS)
		file->download = !error		  ? DOWNLOAD_DONE :
				 error == -ENOENT ? DOWNLOAD_NONE :
						    DOWNLOAD_FAILED;
	if (!error)
		objfile_unload(file);
	return file->download;
}

Dwarf_CFI *objfile_eh_frame(struct objfile *file)
{
	return cfi_eh_frame(&file->eh_frame, file->elf);
}

Dwarf_CFI *objfile_debug_frame(struct objfile *file)
{
	bool is_apart = !file->debug_frame.tried && !has_section(file->elf, ".debug_frame") &&
			debug_file(file);

	return cfi_debug_frame(&file->debug_frame, is_apart ? file->debug : file->elf);
}

void objfile_release_cfi(struct objfile *file)
{
	cfi_close(&file->eh_frame);
	cfi_close(&file->debug_frame);
}

bool objfile_is_go(struct objfile *file)
{
	if (!file->looked_for_go)
		file->go = golang_open(file->elf);
	file->looked_for_go = true;
	return file->go;
}

bool objfile_go_span(struct objfile *file, uint64_t address, struct go_span *span)
{
	return objfile_is_go(file) && golang_span(file->go, address, span);
}

static void load_names(struct objfile *file)
{
	struct elf_file *elf = file->elf, *dwarf;

	debug_file(file);
	if (!has_section(elf, ".symtab") && !has_section(file->debug, ".symtab"))
		file->embedded = debugfile_embedded(elf);
	file->symtab = symtab_load(elf, file->embedded ?: file->debug);

	dwarf = has_section(file->debug, ".debug_info") ? file->debug : elf;
	if (has_section(dwarf, ".debug_info") && !file->origin.paths->skip_dwarf) {
		file->shared = debugfile_find_shared(dwarf, &file->origin);
		file->inlines = inlines_open(dwarf, file->shared, &file->origin);
	}
}

static size_t lookup_native(struct objfile *file, const struct lookup *lookup)
{
	autofree char *stub = NULL;
	const char *name;
	size_t count;

	if (!file->symtab)
		load_names(file);
	stub = plt_name(&file->plt, file->elf, file->symtab, lookup->address);
	name = stub ?: symtab_lookup(file->symtab, lookup->address);
	count = file->inlines ? inlines_lookup(file->inlines, lookup, name) : 0;
	if (!count && !name)
		name = tail_name(&file->tails, file->elf, lookup->address);
	if (count || !name)
		return count;
	return lookup_add(lookup, 0, (struct symbol){ .name = intern(lookup->pool, name) });
}

size_t objfile_symbolize(struct objfile *file, uint64_t offset, bool lines, struct pool *pool,
			 struct symbol *symbols, size_t max)
{
	struct lookup lookup = { .lines = lines, .pool = pool, .symbols = symbols, .max = max };
	size_t count;

	if (!max || !elffile_address_of(file->elf, offset, &lookup.address))
		return 0;
	count = objfile_is_go(file) ? golang_lookup(file->go, &lookup) : 0;
	return count ?: lookup_native(file, &lookup);
}

uint64_t objfile_same_for(struct objfile *file, uint64_t offset)
{
	uint64_t address;

	if (!file->symtab || file->inlines || objfile_is_go(file) ||
	    !elffile_address_of(file->elf, offset, &address) || plt_holds(file->elf, address))
		return 0;
	return symtab_same_for(file->symtab, address);
}

char *objfile_variable(struct objfile *file, const struct variable_place *place)
{
	if (!file->variables)
		file->variables = variables_load(file->elf, debug_file(file));
	return variables_name(file->variables, place);
}
