#include "stacks/images.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"
#include "sym/perfmap.h"
#include "sys/descriptors.h"

/* A witness may have exited by the time that we look, and the next one may not. */
#define MAX_ATTEMPTS 4
#define MAX_INLINED 128
#define DESCRIPTORS_PER_OPENING 3

static const struct loss_kind unreadable_files = {
	"unreadable_files",
	"mapped files could not be opened, so frames of theirs lack names; -v lists them, and "
	"--symfs can supply copies",
};

static const struct loss_kind no_descriptors = {
	"too_many_open_files",
	"mapped files or their debug files could not be opened, so stacks end early or lack names; "
	"raise ulimit -Hn",
};

static const struct loss_kind damaged_files = {
	"damaged_files",
	"mapped files, or their debug files, are damaged or not ELF, so some frames have no names; "
	"-v lists them",
};

static const struct loss_kind refused_maps = {
	"refused_perf_maps",
	"a /tmp/perf-PID.map was not used, so JIT frames have no names; make it a readable regular "
	"file that belongs to the process's user or to root",
};

static const struct loss_kind bad_map_lines = {
	"bad_perf_map_lines",
	"lines of a /tmp/perf-PID.map could not be used; each must read START SIZE NAME",
};

static const struct loss_kind inlining_too_deep = {
	"inlining_too_deep",
	"frames had 128 or more functions inlined into one another, and may lack the outer of "
	"those; nothing to do",
};

struct image {
	uint64_t id;
	struct mapped_file mapped;
	struct witness witness;
	uint32_t inner_pid, uid;
	struct objfile *file;
	struct perfmap *perfmap;
	int attempts, error;
	bool used;
	bool named, counted; /* it has been in a report, and in its losses */
	UT_hash_handle hh;
};

char *path_unreverse(const struct reversed_path *path, size_t size)
{
	char *text, *at;

	size = MIN(size, sizeof(path->names));
	text = xcalloc(size + 2, 1);
	text[0] = '/';
	at = text + size;
	for (size_t from = 0, length; from < size; from += length + 1) {
		length = strnlen(path->names + from, size - from - 1);
		at -= length + 1;
		at[0] = '/';
		memcpy(at + 1, path->names + from, length);
	}
	return text;
}

static void set_mapping(struct image *image, const struct mapping *mapping, struct witness witness)
{
	image->mapped.start = mapping->start;
	image->mapped.end = mapping->start + mapping->size;
	image->mapped.offset = mapping->offset;
	image->witness = witness;
}

void images_add(struct images *images, const struct image_record *record)
{
	const struct reversed_path *path = &record->path;
	uint64_t id = record->mapping.image;
	struct image *image = hash_find(images->table, &id);

	if (image) {
		image->used = true;
		return;
	}
	image = xnew(struct image);
	image->id = id;
	image->used = true;
	image->mapped = (struct mapped_file){
		.path = path_unreverse(path, path->size),
		.path_in_root = path_unreverse(path, path->size_in_root ?: path->size),
		.inode = record->inode,
		.size = record->size,
		.mtime = { record->mtime_s, record->mtime_ns },
	};
	image->inner_pid = record->inner_pid;
	image->uid = record->uid;
	set_mapping(image, &record->mapping, record->witness);
	hash_add(images->table, id, image);
}

/* The vDSO is the same in every process, so it is never announced. */
static struct image *find(struct images *images, uint64_t id)
{
	struct image *image = hash_find(images->table, &id);

	if (!image && id == IMAGE_VDSO) {
		image = xnew(struct image);
		image->id = id;
		image->mapped.path = xstrdup("/[vdso]");
		image->attempts = MAX_ATTEMPTS;
		image->error = objfile_open_vdso(&images->paths, &image->file);
		hash_add(images->table, id, image);
	}
	return image;
}

static int open_through(struct images *images, struct image *image, uint32_t pid)
{
	image->mapped.pid = (pid_t)pid;
	return objfile_open_mapped(&image->mapped, &images->paths, &images->memory, &image->file);
}

/* The thread comes first, as a leader that has exited has no mappings to show. */
static void open_file(struct images *images, struct image *image)
{
	image->error = open_through(images, image, image->witness.tid);
	if (image->error && image->witness.pid != image->witness.tid)
		image->error = open_through(images, image, image->witness.pid);
	image->attempts = image->error == -ENOEXEC ? MAX_ATTEMPTS : image->attempts + 1;
	if (image->file && objfile_from_memory(image->file) && !images->told_of_permission) {
		images->told_of_permission = true;
		log_warning("may not open the files of pid %" PRIu32 ", so they are read from its "
			    "memory, which names only exported functions; CAP_SYS_PTRACE with "
			    "CAP_DAC_READ_SEARCH, or running as its user, gives the rest",
			    image->witness.pid);
	}
}

bool images_knows(const struct images *images, uint64_t id)
{
	return hash_find(images->table, &id);
}

void images_hold(struct images *images, uint64_t id)
{
	struct image *image = find(images, id);

	if (!image)
		return;
	image->used = true;
	if (image->attempts)
		return;
	if (id & IMAGE_ANONYMOUS) {
		image->attempts = MAX_ATTEMPTS;
		image->perfmap =
			perfmap_new((pid_t)image->witness.pid, (pid_t)image->inner_pid, image->uid);
	} else {
		open_file(images, image);
	}
}

struct objfile *images_file(struct images *images, const struct mapping *mapping,
			    struct witness witness, bool *settled)
{
	struct image *image = find(images, mapping->image);

	if (image && !image->file && image->attempts < MAX_ATTEMPTS) {
		set_mapping(image, mapping, witness);
		image->attempts ? open_file(images, image) : images_hold(images, image->id);
	}
	*settled = image && (image->file || image->attempts >= MAX_ATTEMPTS);
	return image ? image->file : NULL;
}

void images_refresh(struct images *images, struct report *report)
{
	for (struct image *image = images->table; image; image = image->hh.next)
		if (image->perfmap)
			report_add_loss(report, &bad_map_lines, perfmap_refresh(image->perfmap));
}

static bool name_from_file(struct images *images, struct objfile *file, uint64_t offset,
			   struct code_place place, struct pool *pool, frame_list *named)
{
	struct symbol symbols[MAX_INLINED];
	size_t count = objfile_symbolize(file, offset, images->lines, pool, symbols, MAX_INLINED);

	images->cut_short += count == MAX_INLINED;
	for (size_t i = 0; i < count; i++) {
		const struct stack_frame function = {
			.kind = FRAME_NATIVE,
			.name = symbols[i].name,
			.source = symbols[i].source ? basename(symbols[i].source) : NULL,
			.line = symbols[i].source ? symbols[i].line : 0,
			.place = place,
			.inlined = place.file && i + 1 < count,
		};

		vec_push(named, frame_intern(pool, function));
	}
	return count;
}

static const struct stack_frame *name_without_symbol(struct image *image, struct frame frame,
						     const struct code_file *file,
						     struct pool *pool)
{
	const char *jitted =
		image && image->perfmap ? perfmap_lookup(image->perfmap, frame.offset) : NULL;
	struct stack_frame unnamed = {
		.kind = FRAME_UNNAMED,
		.name = image ? basename(image->mapped.path) : "[unknown]",
		.place = { file, frame.offset },
	};

	if (frame.image == IMAGE_SIGNAL)
		return frame_mark(pool, FRAME_SIGNAL);
	if (frame.image == IMAGE_GAP)
		return frame_mark(pool, FRAME_GAP);
	if (jitted)
		return frame_intern(pool,
				    (struct stack_frame){ .kind = FRAME_JIT, .name = jitted });
	if (frame.image & IMAGE_ANONYMOUS)
		unnamed.name = "[anon]";
	return frame_intern(pool, unnamed);
}

void images_name(struct images *images, struct frame frame, bool places, struct pool *pool,
		 frame_list *named)
{
	struct code_place place = {};
	struct code_file file;
	struct image *image;

	images_hold(images, frame.image);
	image = find(images, frame.image);
	if (image)
		image->named = true;
	if (places && image && !(frame.image & IMAGE_ANONYMOUS)) {
		file.path = frame.image == IMAGE_VDSO ? "[vdso]" : image->mapped.path;
		file.build_id = image->file ? objfile_build_id(image->file) : NULL;
		place = (struct code_place){ &file, frame.offset };
	}
	if (!image || !image->file ||
	    !name_from_file(images, image->file, frame.offset, place, pool, named))
		vec_push(named, name_without_symbol(image, frame, place.file, pool));
}

static const struct loss_kind *flaw_of(const struct image *image)
{
	if (image->perfmap)
		return perfmap_refused(image->perfmap) ? &refused_maps : NULL;
	if (image->error == -EMFILE)
		return &no_descriptors;
	if (image->file ? objfile_damaged(image->file) : image->error == -ENOEXEC)
		return &damaged_files;
	return (image->file ? objfile_was_gone(image->file) : image->error) ? &unreadable_files :
									      NULL;
}

void images_report_losses(struct images *images, struct report *report)
{
	report_add_loss(report, &inlining_too_deep, images->cut_short);
	images->cut_short = 0;
	/* A debug file that cannot be opened looks like none. */
	if (!descriptors_have_room(DESCRIPTORS_PER_OPENING))
		report_add_loss(report, &no_descriptors, 1);
	for (struct image *image = images->table; image; image = image->hh.next) {
		const struct loss_kind *flaw = flaw_of(image);

		if (!flaw || !image->named || image->counted)
			continue;
		image->counted = true;
		report_add_loss(report, flaw, 1);
		log_debug("%s: %s of pid %" PRIu32, flaw->name,
			  image->perfmap ? "the perf map" : image->mapped.path, image->witness.pid);
	}
}

static void image_free(struct image *image)
{
	if (image->file)
		objfile_free(image->file);
	if (image->perfmap)
		perfmap_free(image->perfmap);
	free((char *)image->mapped.path);
	free((char *)image->mapped.path_in_root);
	free(image);
}

void images_forget_unused(struct images *images)
{
	hash_sweep(images->table, used, image_free);
}

void images_free(struct images *images)
{
	hash_free(images->table, image_free);
}
