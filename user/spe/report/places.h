/* The program counters of a recording as functions, files and source lines. */
#pragma once

#include "perf/data/tasks.h"
#include "sym/objfile.h"

/* Strings that are equal are the same pointer. */
struct spe_place {
	const char *symbol; /* NULL outside every function */
	const char *dso; /* NULL outside every mapping */
	const char *source;
	unsigned int line;
	bool unreadable; /* its file is missing, or is not the one that was recorded */
	uint64_t offset; /* in the file; without one, the address */
};

struct spe_place_options {
	struct sym_paths paths;
	const char *kallsyms; /* NULL: this kernel's, if the recording is of it */
	bool symbols, lines;
};

struct spe_places;

/* All three must outlive it, and the tasks must be settled. */
int spe_places_new(const struct spe_place_options *options, const struct perf_header *header,
		   const struct tasks *tasks, struct spe_places **places);
void spe_places_free(struct spe_places *places);

/* A program counter, once its file is known. */
struct spe_location {
	struct dso *dso;
	uint64_t offset;
};

/* Two steps, so that the first can fetch what the second needs. `view` is NULL for the kernel. */
struct spe_location spe_places_locate(struct spe_places *places, const struct task_view *view,
				      uint64_t pc);
struct spe_place spe_places_name(struct spe_places *places, struct spe_location location);
