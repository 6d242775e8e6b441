/*
 * What the loader needs of each language runtime. To add one, give it a folder here and one in
 * bpf/runtimes/, a member in the unions of abi/runtimes.h, a case in runtimes/walk.h, and a line in
 * the table of stacks/runtimes/recognise.c.
 */
#pragma once

#include "base/hash.h"
#include "model/stack.h"
#include "stacks/images.h"
#include "stacks/runtimes/remote.h"
#include "sym/exports.h"

#define VERSION_SIZE 48

/* A file that may hold a runtime, and a process that has it mapped. */
struct candidate {
	struct objfile *file; /* may be NULL */
	struct exports exports;
	struct remote *remote;
	uint64_t bias;
	bool lines; /* they will be asked for */
};

enum recognition {
	RUNTIME_IS_OTHER,
	RUNTIME_IS_UNREADABLE, /* this process does not show it; the next one may */
	RUNTIME_IS_UNKNOWN, /* it is the runtime, in a version or a build that we cannot read */
	RUNTIME_IS_KNOWN,
};

/* One file that holds a runtime, whichever processes run it. */
struct installation {
	uint64_t image;
	const struct runtime *runtime; /* NULL if the file holds none */
	enum recognition recognition;
	unsigned int attempts;
	char version[VERSION_SIZE];
	struct runtime_slot table; /* as the BPF side has it */
	int slot; /* there; -1 if it has none */
	void *own; /* the runtime's, of its `own_size` and zeroed at first */
	bool used;
	UT_hash_handle hh;
};

struct script_function {
	char *name; /* NULL where functions may be missing */
	char *file; /* may be NULL */
	uint32_t line; /* 0 if it is unknown */
	enum frame_origin origin;
};

/* What the id of a script frame stands for. */
struct script_code {
	uint64_t id, image;
	VEC(struct script_function)
	functions; /* the innermost first; none if it could not be read */
	VEC(uint8_t) table; /* for line_at() */
	bool used;
	UT_hash_handle hh;
};

/* A frame as it was taken, and the functions there. */
struct piece {
	struct frame frame;
	const struct stack *functions;
};

struct arrangement {
	const struct installation *installation;
	struct images *images; /* may be NULL */
	struct pool *pool;
	const struct piece *pieces;
	size_t count;
	bool is_whole; /* the native frames reach the root */

	/* Results. */
	frame_list frames;
	bool lacks_frames;
};

struct runtime {
	const char *name;
	const char *known_versions; /* to follow "bpfprof reads" */
	const char *const *file_names; /* how the name of its file usually begins; ends in NULL */
	size_t own_size;

	/* Sets the installation's version, its table's layout and its own part. */
	enum recognition (*recognise)(struct installation *found,
				      const struct candidate *candidate);
	/* Adds to `code` what `size` bytes of facts say. The process is read through `remote`. */
	void (*describe)(struct installation *installation, struct remote *remote,
			 const union script_facts *facts, size_t size, bool lines,
			 struct script_code *code);
	/* What a thread with this stack waits for, if it waits on a futex or for work. */
	enum frame_wait (*judge)(const struct arrangement *stack);

	/* Each of the rest may be NULL. */
	uint32_t (*line_at)(const struct installation *installation, const struct script_code *code,
			    uint32_t position);
	/* Puts the pieces in the order of the calls. Without it, they are in that order. */
	void (*arrange)(struct arrangement *stack);
	/* From the `identity` of a walk. The caller frees it. */
	char *(*thread_name)(const struct installation *installation, struct remote *remote,
			     uint64_t identity);
	void (*release)(void *own);
};

extern const struct runtime python_runtime, hotspot_runtime, v8_runtime, go_runtime;

/* Helpers for the runtimes, in runtime.c. */

/* Reads at an address of the file: from the process, and from the file if that has exited. */
bool candidate_read(const struct candidate *candidate, uint64_t address, void *to, size_t size);
/* The address of an exported symbol in the file, or 0. */
uint64_t candidate_symbol(const struct candidate *candidate, const char *name);
/* UTF-8 from `count` characters of 1, 2 or 4 bytes each. The caller frees it. */
char *text_of_characters(const void *characters, size_t count, size_t width);
/* Leaves the code as one that could not be read. */
void script_code_clear(struct script_code *code);
void arrangement_add(struct arrangement *stack, const struct piece *piece);
/* Whether one of the innermost `depth` frames has a name that begins with one of `prefixes`. */
bool arrangement_has(const struct arrangement *stack, size_t depth, const char *const *prefixes);

#define PREFIXES(...) ((const char *const[]){ __VA_ARGS__, NULL })
