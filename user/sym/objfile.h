/* An ELF file that a traced process has mapped: untrusted input, and possibly long deleted. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/intern.h"
#include "sym/exports.h"

/* Where to look for files beyond the process's own root. Both may be NULL. */
struct sym_paths {
	const char *debug_dir;
	const char *symfs;
	bool skip_dwarf; /* only symbol tables: far cheaper, but no inlined functions or lines */
};

/* What the kernel knows of one executable mapping. */
struct mapped_file {
	uint64_t id; /* by which the memory_reader knows the file; 0 lets it read any memory */
	pid_t pid; /* in our pid namespace; the process may have exited */
	uint64_t start, end, offset;
	const char *path; /* from the root of the process's mount namespace */
	const char *path_in_root; /* from the process's own root: differs in a chroot */
	uint64_t device, inode, size;
	struct timespec mtime, ctime;
};

/* Reads the memory of the process `file->pid`, as far as it still maps that file. */
struct memory_reader {
	int (*read)(void *context, const struct mapped_file *file, uint64_t address, void *to,
		    size_t size); /* returns 0 or a negative errno */
	void *context;
};

/* One function at an address. Strings belong to the pool that was passed in. */
struct symbol {
	const char *name; /* demangled, without its parameter list */
	const char *source; /* NULL if unknown or not asked for */
	unsigned int line;
};

/* A Go function, from .gopclntab, which stripping leaves in place. */
struct go_span {
	uint64_t end; /* the answer holds from the address asked for up to here */
	const char *name; /* valid as long as the file */
	uint32_t frame_size; /* how far the function has lowered the stack pointer by now */
	bool switches_stack; /* it may also set the stack pointer to something else altogether */
};

struct objfile;
struct variable_place;

/*
 * The openers are silent and return a negative errno: -ENOENT gone, -ESTALE replaced, -EACCES not
 * permitted, -ENOEXEC not ELF or damaged, -EMFILE. They read little: names are loaded on first use.
 * `paths` must outlive the file. If file_setbacks() shows a new one, no result is to be relied on.
 */

/* Finds the very file that is mapped; failing that, rebuilds what it can through `memory`. */
int objfile_open_mapped(const struct mapped_file *mapped, const struct sym_paths *paths,
			const struct memory_reader *memory, struct objfile **result);
/* The ELF file at `base` in the archive that `handle` has open. It gets a handle of its own. */
int objfile_open_member(int handle, uint64_t base, const struct mapped_file *archive,
			const struct sym_paths *paths, struct objfile **result);
/* For recordings: `path`, under the symfs if there is one. */
int objfile_open_path(const char *path, const struct sym_paths *paths, struct objfile **result);
/* The running kernel's vDSO. */
int objfile_open_vdso(const struct sym_paths *paths, struct objfile **result);
void objfile_free(struct objfile *file);
/* Drops all that was loaded on first use, and any finding of damage, so that it is tried again. */
void objfile_unload(struct objfile *file);

/* Whether it was rebuilt from memory for want of permission, and so has only dynamic symbols. */
bool objfile_from_memory(const struct objfile *file);
/* Whether it was rebuilt for another reason: it is gone, or was replaced. */
bool objfile_was_gone(const struct objfile *file);
/* Whether something in it, or in its debug file, could not be read. */
bool objfile_damaged(const struct objfile *file);
/* In hexadecimal; NULL without one. */
const char *objfile_build_id(const struct objfile *file);

enum download {
	DOWNLOAD_UNASKED,
	DOWNLOAD_NONE, /* no server is named, the file needs no debug file, or no server has one */
	DOWNLOAD_RUNNING,
	DOWNLOAD_DONE, /* names that were given before may now have better ones */
	DOWNLOAD_FAILED,
};

/* Starts to fetch the debug file from debuginfod, or looks how that is going. It does not wait. */
enum download objfile_download(struct objfile *file);

/* The executable segments, by index: false past the last. */
struct code_segment {
	uint64_t offset, address, size;
};
bool objfile_segment(const struct objfile *file, size_t index, struct code_segment *segment);
/* The last writable segment, with its variables that start as zeros. */
bool objfile_variables(const struct objfile *file, struct code_segment *segment);
/* The part of a segment that its sections call code: it may also hold constants and tables. */
struct code_segment objfile_text(const struct objfile *file, struct code_segment segment);
uint64_t objfile_entry(const struct objfile *file);
/* Bytes of the file; returns how many there were. None of a file rebuilt from memory. */
size_t objfile_read(struct objfile *file, uint64_t offset, void *to, size_t size);

/* The same by address. False unless the file has all of them. */
bool objfile_read_at(struct objfile *file, uint64_t address, void *to, size_t size);
/* The caller frees them. With `all`, they are those of the full symbol table. */
struct exports objfile_exports(struct objfile *file, bool all);

/* .eh_frame, and .debug_frame of the file or its debug file; NULL where absent. The file owns them.
 */
Dwarf_CFI *objfile_eh_frame(struct objfile *file);
Dwarf_CFI *objfile_debug_frame(struct objfile *file);
/* Frees both, with all that libdw has cached of them. The next call for one reads it again. */
void objfile_release_cfi(struct objfile *file);

bool objfile_is_go(struct objfile *file);
bool objfile_go_span(struct objfile *file, uint64_t address, struct go_span *span);

/*
 * The functions at a file offset, innermost inlined one first, at most `max`. Returns 0 for an
 * offset outside every symbol: the nearest name would be a wrong one. If there are more than
 * `max`, the last is still the function that holds the code.
 */
size_t objfile_symbolize(struct objfile *file, uint64_t offset, bool lines, struct pool *pool,
			 struct symbol *symbols, size_t max);
/* For how many bytes from `offset` on that answer is sure to stay the same. It may say 0. */
uint64_t objfile_same_for(struct objfile *file, uint64_t offset);
/* As variables_name(). */
char *objfile_variable(struct objfile *file, const struct variable_place *place);
