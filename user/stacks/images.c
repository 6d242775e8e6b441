#include "stacks/images.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/util.h"
#include "loader/path.h"
#include "stacks/image.h"
#include "sym/files/files.h"
#include "sym/files/reader.h"
#include "sym/movedtext.h"

/* A witness may have exited by the time that we look, and the next one may not. */
#define MAX_ATTEMPTS 4
/* The time between retries doubles, as most of what fails twice fails for good. */
#define FIRST_RETRY_NS NS_PER_S
#define LATEST_RETRY_NS (32 * NS_PER_S)
/* How long after a file was opened a report still waits for its debug file from debuginfod. */
#define DOWNLOAD_PATIENCE_NS (2 * NS_PER_S)
/* Each new edition repeats the stacks of a process, so there are only so many. */
#define MAX_EDITIONS 8
#define SMALLEST_PAGE 4096
#define KERNEL_MINOR_BITS 20

struct images images_new(struct sym_paths paths, struct memory_reader memory, bool lines)
{
	return (struct images){
		.paths = paths, .memory = memory, .lines = lines, .retry_every_ns = FIRST_RETRY_NS
	};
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
	image->is_moved_text = record->is_moved_text;
	image->mapped = (struct mapped_file){
		.id = record->is_moved_text ? moved_text_id(id) : id,
		.path = path_text(path, path->size),
		.path_in_root = path_text(path, path->size_in_root ?: path->size),
		.device = makedev(record->device >> KERNEL_MINOR_BITS,
				  record->device % (1U << KERNEL_MINOR_BITS)),
		.inode = record->inode,
		.size = record->size,
		.mtime = { record->mtime_s, record->mtime_ns },
		.ctime = { record->ctime_s, record->ctime_ns },
	};
	if (id & IMAGE_ANONYMOUS)
		image->jit =
			jit_new((pid_t)record->witness.pid, (pid_t)record->inner_pid, record->uid);
	set_mapping(image, &record->mapping, record->witness);
	hash_add(images->table, id, image);
	images->added++;
}

/* The vDSO is the same in every process, so it is never announced. */
static struct image *find(struct images *images, uint64_t id)
{
	struct image *image = hash_find(images->table, &id);

	if (!image && id == IMAGE_VDSO) {
		image = xnew(struct image);
		image->id = id;
		image->mapped.path = xstrdup("/[vdso]");
		hash_add(images->table, id, image);
	}
	return image;
}

static int open_through(struct images *images, struct image *image, uint32_t pid)
{
	const struct memory_reader *memory = images->memory.read ? &images->memory : NULL;
	int error;

	if (image->id == IMAGE_VDSO)
		return objfile_open_vdso(&images->paths, &image->file);
	image->mapped.pid = (pid_t)pid;
	if (image->is_moved_text)
		return moved_text_open(&image->mapped, &images->paths, memory, &image->file,
				       &image->text_offset);
	error = objfile_open_mapped(&image->mapped, &images->paths, memory, &image->file);
	if (error == -ENOEXEC && !image->archive)
		image->archive = archive_open(&image->mapped, &images->paths);
	return error;
}

static void follow_download(struct images *images, struct image *image)
{
	image->download = objfile_download(image->file);
	images->naming_epoch += image->download == DOWNLOAD_DONE && image->named;
}

/* The thread comes first, as a leader that has exited has no mappings to show. */
static void open_file(struct images *images, struct image *image)
{
	file_take_setbacks();
	image->error = open_through(images, image, image->witness.tid);
	if (image->error && image->witness.pid != image->witness.tid)
		image->error = open_through(images, image, image->witness.pid);
	/* A setback on one way to the file does not matter if another way led there. */
	if (!image->file || objfile_damaged(image->file))
		image->setbacks |= file_take_setbacks();
	if (image->setbacks)
		objfile_free(take_ptr(image->file));
	image->attempts =
		image->error == -ENOEXEC || image->setbacks ? MAX_ATTEMPTS : image->attempts + 1;
	images->naming_epoch += image->file && image->named;
	if (image->file) {
		file_take_setbacks();
		image->awaited_until_ns = now_ns() + DOWNLOAD_PATIENCE_NS;
		follow_download(images, image);
		image->setbacks |= file_take_setbacks();
	}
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

struct image *image_held(struct images *images, uint64_t id)
{
	struct image *image = find(images, id);

	if (!image)
		return NULL;
	image->used = true;
	if (!image->jit && !image->attempts)
		open_file(images, image);
	return image;
}

void images_hold(struct images *images, uint64_t id)
{
	image_held(images, id);
}

struct objfile *image_file_at(struct image *image, uint64_t *offset)
{
	if (image->archive)
		return archive_member_at(image->archive, offset);
	*offset += image->text_offset;
	return image->file;
}

struct frame images_meet(struct images *images, struct frame frame)
{
	struct image *image = image_held(images, frame.image);

	if (image && image->jit) {
		file_take_setbacks();
		frame.offset = jit_meet(image->jit, frame.offset, images->arrived_ns);
		image->setbacks |= file_take_setbacks();
	}
	return frame;
}

static void refresh(struct image *image)
{
	file_take_setbacks();
	jit_refresh(image->jit);
	image->setbacks |= file_take_setbacks();
}

uint64_t images_find_replaced_code(struct images *images)
{
	struct image *last = hash_find(images->table, &images->watched), *image;

	for (image = last ? last->hh.next : NULL; image; image = image->hh.next)
		if (image->jit && jit_has_names(image->jit))
			break;
	for (struct image *first = images->table; first && !image; first = first->hh.next)
		if (first->jit && jit_has_names(first->jit))
			image = first;
	if (!image)
		return 0;
	images->watched = image->id;
	refresh(image);
	if (!jit_take_replacement(image->jit))
		return 0;
	images->replacements_ignored += image->editions >= MAX_EDITIONS;
	return image->editions++ < MAX_EDITIONS ? image->id : 0;
}

enum image_state images_open(struct images *images, const struct mapping *mapping,
			     struct witness witness)
{
	struct image *image = find(images, mapping->image);

	if (mapping->image & IMAGE_ANONYMOUS)
		return IMAGE_HAS_NO_RULES;
	if (!image)
		return IMAGE_AWAITS_WITNESS;
	image->used = true;
	if (!image->file && image->attempts < MAX_ATTEMPTS) {
		set_mapping(image, mapping, witness);
		open_file(images, image);
	}
	if (image->file || image->archive)
		return IMAGE_IS_OPEN;
	if (image->error == -ENOEXEC && !image->setbacks)
		return IMAGE_HAS_NO_RULES;
	return image->attempts < MAX_ATTEMPTS ? IMAGE_AWAITS_WITNESS : IMAGE_AWAITS_RETRY;
}

struct objfile *images_file(struct images *images, uint64_t id)
{
	const struct image *image = hash_find(images->table, &id);

	return image && !image->is_moved_text ? image->file : NULL;
}

const char *images_path(const struct images *images, uint64_t id)
{
	const struct image *image = hash_find(images->table, &id);

	return image && !image->jit ? image->mapped.path : "";
}

bool images_exports(struct images *images, uint64_t id, struct exports *exports)
{
	struct image *image = hash_find(images->table, &id);

	if (!image || image->setbacks)
		return false;
	file_take_setbacks();
	*exports = objfile_exports(image->file, false);
	image->setbacks |= file_take_setbacks();
	if (image->setbacks)
		exports_free(exports);
	return !image->setbacks;
}

size_t images_read(struct images *images, struct frame from, void *to, size_t size)
{
	struct image *image = hash_find(images->table, &from.image);
	uint64_t offset = from.offset;
	struct objfile *file;

	if (!image)
		return 0;
	file_take_setbacks();
	file = image_file_at(image, &offset);
	size = file ? objfile_read(file, offset, to, size) : 0;
	image->setbacks |= file_take_setbacks();
	return size;
}

/* In an archive, each page may belong to another file. */
static span_list spans_in(struct image *image, uint64_t from, uint64_t to)
{
	uint64_t step = image->archive ? SMALLEST_PAGE : to - from;
	span_list all = {};

	for (uint64_t at = from; at < to; at += step) {
		uint64_t inner = at;
		struct objfile *file = image_file_at(image, &inner);
		span_list spans = spans_of(file, inner, inner + MIN(step, to - at));

		vec_each(span, &spans)
			vec_push(&all, (struct span){ span->offset - inner + at, span->rule });
		vec_free(&spans);
	}
	return all;
}

bool images_spans(struct images *images, uint64_t id, uint64_t from, uint64_t to, span_list *spans)
{
	struct image *image = hash_find(images->table, &id);

	if (image && (image->file || image->archive) && !image->lacks_rules) {
		file_take_setbacks();
		*spans = spans_in(image, from, to);
		/* A debug file that is out of reach takes nothing from the file's own rules. */
		image->lacks_rules =
			file_setbacks() && (!image->file || objfile_damaged(image->file));
		image->setbacks |= file_take_setbacks();
		if (!image->lacks_rules)
			return !image->setbacks;
		vec_free(spans);
	}
	*spans = spans_of(NULL, from, to);
	return !image || (image->error == -ENOEXEC && !image->setbacks);
}

static bool awaits_retry(const struct image *image)
{
	return image->setbacks ||
	       (!image->file && image->attempts >= MAX_ATTEMPTS && image->error != -ENOEXEC);
}

static void start_afresh(struct images *images, struct image *image)
{
	image->unreported |= image->setbacks;
	image->setbacks = 0;
	image->lacks_rules = false;
	if (image->file)
		objfile_unload(image->file);
	else if (image->archive)
		archive_unload(image->archive);
	else
		image->attempts = image->error = 0;
	images->naming_epoch += image->named;
}

bool images_retry(struct images *images, uint64_t now)
{
	uint64_t recoveries = reader_recoveries();
	bool any = false;

	if (now < images->retry_at_ns && recoveries == images->recoveries)
		return false;
	images->recoveries = recoveries;
	file_finish_closing();
	for (struct image *image = images->table; image; image = image->hh.next) {
		if (awaits_retry(image)) {
			start_afresh(images, image);
			any = true;
		}
	}
	images->retry_every_ns =
		any ? MIN(2 * images->retry_every_ns, LATEST_RETRY_NS) : FIRST_RETRY_NS;
	images->retry_at_ns = now + images->retry_every_ns;
	return any;
}

/* Returns whether any is still worth waiting for. */
static bool follow_downloads(struct images *images)
{
	bool is_awaited = false;

	for (struct image *image = images->table; image; image = image->hh.next) {
		if (image->file && image->download == DOWNLOAD_RUNNING)
			follow_download(images, image);
		is_awaited |=
			image->download == DOWNLOAD_RUNNING && now_ns() < image->awaited_until_ns;
	}
	return is_awaited;
}

void images_refresh(struct images *images)
{
	while (follow_downloads(images))
		reader_pause();
	for (struct image *image = images->table; image; image = image->hh.next)
		if (image->jit)
			refresh(image);
}

static void image_free(struct image *image)
{
	objfile_free(image->file);
	archive_free(image->archive);
	jit_free(image->jit);
	free((char *)image->mapped.path);
	free((char *)image->mapped.path_in_root);
	free(image);
}

void images_forget_unused(struct images *images)
{
	hash_sweep(images->table, used, image_free);
	images->added = 0;
	for (struct image *image = images->table; image; image = image->hh.next)
		image->editions = 0;
}

void images_free(struct images *images)
{
	hash_free(images->table, image_free);
	pool_free(&images->messages);
}
