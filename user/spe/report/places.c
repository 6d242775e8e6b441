#include "spe/report/places.h"

#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "spe/kallsyms.h"

#define KERNEL "[kernel.kallsyms]"
#define RANGE_BITS 12
#define BLOCK_BITS 16
#define PLACE_BITS 16
#define BLOCK_SIZE 64
#define RANGE_GRAIN 16 /* log2 of the bytes that share a slot */
#define MAX_INLINE_DEPTH 128
#define MAX_COMPLAINTS 10

struct dso {
	const struct recorded_file *recorded;
	const char *name;
	struct objfile *file;
	bool kernel, opened, unreadable;
	UT_hash_handle hh;
};

/* Direct-mapped caches lead from an address to its file, and from there to its names. */
struct cached_range {
	const struct address_space *space;
	size_t mappings;
	uint64_t start, size, offset;
	struct dso *dso;
};

/* Neighbours mostly share a function, and one entry for all keeps a large program in the cache. */
struct cached_block {
	const struct dso *dso;
	uint64_t number;
	uint64_t seen; /* a bit for each byte that was found to be in `symbol` */
	const char *symbol;
};

struct cached_place {
	const struct dso *dso;
	struct spe_place place;
};

struct spe_places {
	const struct spe_place_options *options;
	const struct perf_header *header;
	struct task_view kernel_view;
	struct pool pool;
	struct dso *dsos, kernel;
	struct kallsyms kallsyms;
	uint64_t kernel_shift; /* from recorded addresses to those of the list */
	unsigned int complaints;
	struct cached_range ranges[1 << RANGE_BITS];
	struct cached_block blocks[1 << BLOCK_BITS];
	struct cached_place names[1 << PLACE_BITS];
};

static size_t slot(uint64_t key, const void *owner, unsigned int bits)
{
	return (key + (uintptr_t)owner * 31) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static void complain(struct spe_places *places, struct dso *dso, const char *path,
		     const char *cause, const char *remedy)
{
	dso->unreadable = true;
	if (places->complaints++ < MAX_COMPLAINTS || log_is_verbose())
		log_warning("no names for %s: %s; %s", path, cause, remedy);
	else if (places->complaints == MAX_COMPLAINTS + 1)
		log_warning("more files have no names; -v lists them all");
}

/* perf lists the files' build ids at the end, unless the mappings had them. */
static const char *listed_build_id(struct spe_places *places, const char *path)
{
	struct cursor id = perf_header_build_id(places->header, path);

	return build_id_text(&places->pool, id.at, id.left);
}

/* Older files pad short ids with zeros, and all cut long ones. */
static bool same_build_id(const char *recorded, const char *found)
{
	return !recorded ||
	       (found && !strncmp(recorded, found, MIN(strlen(recorded), strlen(found))));
}

static bool is_this_kernel(const struct perf_header *header)
{
	const char *host = perf_header_text(header, PERF_FEATURE_HOSTNAME);
	const char *release = perf_header_text(header, PERF_FEATURE_OSRELEASE);
	const char *arch = perf_header_text(header, PERF_FEATURE_ARCH);
	struct utsname own;

	return host && release && arch && uname(&own) == 0 && streq(host, own.nodename) &&
	       streq(release, own.release) && streq(arch, own.machine);
}

static void open_file(struct spe_places *places, struct dso *dso)
{
	const char *path = dso->recorded->path, *cause = NULL;
	const char *build_id = dso->recorded->build_id ?: listed_build_id(places, path);
	int err;

	if (streq(path, "[vdso]") && is_this_kernel(places->header))
		objfile_open_vdso(&places->options->paths, &dso->file);
	if (*path != '/' || after_prefix(path, "//anon") || after_prefix(path, "/memfd:"))
		return;
	err = objfile_open_path(path, &places->options->paths, &dso->file);
	if (err)
		cause = err == -ENOEXEC ? "it is not a whole ELF file" : strerror(-err);
	else if (!same_build_id(build_id, objfile_build_id(dso->file)))
		cause = "it has changed since the recording";
	if (!cause)
		return;
	objfile_free(take_ptr(dso->file));
	complain(places, dso, path, cause, "put the recorded file under --symfs DIR");
}

/*
 * The kernel's own mapping names a symbol and gives its address, which tells how far another boot
 * has moved the kernel.
 */
static void find_kernel_shift(struct spe_places *places)
{
	const struct recorded_mapping *mapping = task_view_named(&places->kernel_view, KERNEL);
	uint64_t listed;

	if (!mapping || !mapping->offset)
		return;
	listed = kallsyms_address(&places->kallsyms, after_prefix(mapping->file->path, KERNEL));
	places->kernel_shift = listed ? listed - mapping->offset : 0;
}

static void open_kernel(struct spe_places *places)
{
	const char *cause = NULL;

	if (!places->options->kallsyms && !is_this_kernel(places->header))
		cause = "it is not the one that runs here";
	else if (!places->options->kallsyms && kallsyms_load(&places->kallsyms, "/proc/kallsyms"))
		cause = "/proc/kallsyms hides its addresses";
	if (cause)
		complain(places, &places->kernel, "the kernel", cause,
			 "give --kallsyms a copy of the recorded machine's, made as root");
	else
		find_kernel_shift(places);
}

static void name_kernel_place(struct spe_places *places, const struct dso *dso,
			      struct spe_place *place)
{
	const char *name = NULL;

	if (!places->kernel.opened)
		open_kernel(places);
	places->kernel.opened = true;
	/* Modules move independently of the kernel, so another boot's list is no use for them. */
	if (!places->kernel_shift || dso == &places->kernel)
		name = kallsyms_name(&places->kallsyms, place->offset + places->kernel_shift);
	place->symbol = name ? intern(&places->pool, name) : NULL;
	place->unreadable = places->kernel.unreadable;
}

static void name_user_place(struct spe_places *places, struct dso *dso, struct spe_place *place)
{
	struct symbol symbols[MAX_INLINE_DEPTH];
	size_t depth = 0;

	if (!dso->opened)
		open_file(places, dso);
	dso->opened = true;
	place->unreadable = dso->unreadable;
	if (dso->file)
		depth = objfile_symbolize(dso->file, place->offset, places->options->lines,
					  &places->pool, symbols, ARRAY_SIZE(symbols));
	if (!depth)
		return;
	/* As in perf: the function of the symbol table, and the line of the innermost one. */
	place->symbol = symbols[depth - 1].name;
	place->source = symbols[0].source;
	place->line = symbols[0].line;
}

static struct dso *dso_of(struct spe_places *places, const struct recorded_file *file, bool kernel)
{
	struct dso *dso = hash_find(places->dsos, &file);
	const char *slash = strrchr(file->path, '/');

	if (after_prefix(file->path, KERNEL))
		return &places->kernel;
	if (!dso) {
		dso = xnew(struct dso);
		dso->recorded = file;
		dso->name = intern(&places->pool, streq(file->path, "//anon") ? "[anon]" :
						  slash			      ? slash + 1 :
										file->path);
		dso->kernel = kernel;
		hash_add(places->dsos, recorded, dso);
	}
	return dso;
}

static const struct cached_range *find_range(struct spe_places *places,
					     const struct task_view *view, uint64_t pc)
{
	struct cached_range *range =
		&places->ranges[slot(pc >> RANGE_GRAIN, view->space, RANGE_BITS)];
	bool kernel = view == &places->kernel_view;
	struct recorded_mapping mapping;

	if (range->space == view->space && range->mappings == view->mappings &&
	    pc - range->start < range->size)
		return range;
	if (!task_view_mapping(view, pc, &mapping))
		return NULL;
	*range = (struct cached_range){
		.space = view->space,
		.mappings = view->mappings,
		.start = mapping.start,
		.size = mapping.end - mapping.start,
		.offset = kernel ? mapping.start : mapping.offset,
		.dso = dso_of(places, mapping.file, kernel),
	};
	return range;
}

static const struct spe_place *find_names(struct spe_places *places, struct dso *dso,
					  uint64_t offset)
{
	struct cached_place *cached = &places->names[slot(offset, dso, PLACE_BITS)];

	if (cached->dso == dso && cached->place.offset == offset)
		return &cached->place;
	*cached = (struct cached_place){ dso, { .dso = dso->name, .offset = offset } };
	if (dso->kernel)
		name_kernel_place(places, dso, &cached->place);
	else
		name_user_place(places, dso, &cached->place);
	return &cached->place;
}

/* Neighbouring blocks get neighbouring slots, so that a file does not collide with itself. */
static struct cached_block *block_of(struct spe_places *places, const struct dso *dso,
				     uint64_t offset)
{
	return &places->blocks[(slot(0, dso, BLOCK_BITS) + offset / BLOCK_SIZE) %
			       ARRAY_SIZE(places->blocks)];
}

/* A bit for each byte of the block that is sure to be in the same function as `offset`. */
static uint64_t bytes_like(const struct dso *dso, uint64_t offset)
{
	uint64_t at = offset % BLOCK_SIZE, from = 0, size;

	if (!dso->file)
		return UINT64_C(1) << at;
	size = objfile_same_for(dso->file, offset - at);
	if (size <= at) {
		from = at;
		size = objfile_same_for(dso->file, offset);
	}
	return UINT64_MAX >> (BLOCK_SIZE - MIN(size ?: 1, BLOCK_SIZE)) << from;
}

static const char *find_symbol(struct spe_places *places, struct dso *dso, uint64_t offset)
{
	uint64_t number = offset / BLOCK_SIZE, bit = UINT64_C(1) << offset % BLOCK_SIZE;
	struct cached_block *block = block_of(places, dso, offset);
	bool same = block->dso == dso && block->number == number;
	const char *symbol;

	if (same && block->seen & bit)
		return block->symbol;
	symbol = find_names(places, dso, offset)->symbol;
	if (!same)
		*block = (struct cached_block){ dso, number, 0, symbol };
	if (block->symbol == symbol)
		block->seen |= bytes_like(dso, offset);
	return symbol;
}

struct spe_location spe_places_locate(struct spe_places *places, const struct task_view *view,
				      uint64_t pc)
{
	const struct cached_range *range = find_range(places, view ?: &places->kernel_view, pc);
	struct spe_location location = { view ? NULL : &places->kernel, pc };

	if (range)
		location = (struct spe_location){ range->dso, pc - range->start + range->offset };
	if (places->options->lines)
		__builtin_prefetch(&places->names[slot(location.offset, location.dso, PLACE_BITS)]);
	else
		__builtin_prefetch(block_of(places, location.dso, location.offset));
	return location;
}

struct spe_place spe_places_name(struct spe_places *places, struct spe_location location)
{
	struct dso *dso = location.dso;
	struct spe_place place = { .dso = dso ? dso->name : NULL, .offset = location.offset };

	if (dso && places->options->lines)
		return *find_names(places, dso, location.offset);
	if (dso && places->options->symbols) {
		place.symbol = find_symbol(places, dso, location.offset);
		place.unreadable = (dso->kernel ? &places->kernel : dso)->unreadable;
	}
	return place;
}

int spe_places_new(const struct spe_place_options *options, const struct perf_header *header,
		   const struct tasks *tasks, struct spe_places **places)
{
	struct spe_places *made = *places = xnew(struct spe_places);
	int err = options->kallsyms ? kallsyms_load(&made->kallsyms, options->kallsyms) : 0;

	made->options = options;
	made->header = header;
	made->kernel_view = tasks_kernel_view(tasks);
	made->kernel = (struct dso){ .name = intern(&made->pool, KERNEL), .kernel = true };
	if (err)
		return log_error(err,
				 "cannot read symbols from %s: %m; copy /proc/kallsyms as root",
				 options->kallsyms);
	return 0;
}

static void dso_free(struct dso *dso)
{
	objfile_free(dso->file);
	free(dso);
}

void spe_places_free(struct spe_places *places)
{
	if (!places)
		return;
	hash_free(places->dsos, dso_free);
	kallsyms_free(&places->kallsyms);
	pool_free(&places->pool);
	free(places);
}
