#include "sym/perfmap.h"

#include <ctype.h>
#include <search.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/root.h"

#define MAX_LINE 4096
#define CHUNK (64 << 10)
/* What one refresh reads, and what the entries of one map may take up. */
#define MAX_READ (INT64_C(256) << 20)
#define MAX_MEMORY (UINT64_C(64) << 20)
#define ENTRY_OVERHEAD 64 /* its tree node, and the allocator's share */
#define TAIL_SIZE 64

/* Entries never overlap: a new one cuts its range out of the older ones. */
struct jit_code {
	uint64_t start, end;
	char name[];
};

struct perfmap {
	pid_t pid, inner_pid;
	int directory; /* -EAGAIN until it has been looked for without a setback */
	char file_name[32];
	uid_t uid;
	bool refused;

	ino_t inode;
	off_t offset; /* read up to here */
	/* The last bytes before `offset`. If they differ, the file was started afresh. */
	char tail[TAIL_SIZE];
	size_t tail_size;
	char line[MAX_LINE]; /* the start of the line being read */
	size_t line_length;

	void *tree;
	uint64_t memory, replacements;
	/* A last line without its newline. It may yet grow, so it displaces nothing. */
	struct jit_code *unfinished;
};

struct perfmap *perfmap_new(pid_t pid, pid_t inner_pid, uid_t uid)
{
	struct perfmap *map = xnew(struct perfmap);

	map->pid = pid;
	map->inner_pid = inner_pid;
	map->uid = uid;
	map->directory = -EAGAIN;
	snprintf(map->file_name, sizeof(map->file_name), "perf-%d.map", inner_pid);
	return map;
}

static int find_directory(const struct perfmap *map)
{
	struct root *root = NULL;
	int result = root_of_process(live_thread(map->pid), &root);

	/*
	 * If its root is closed to us, it may still share our /tmp. But there, a pid from another
	 * namespace would name someone else's file.
	 */
	if (!result || (map->pid == map->inner_pid && !file_is_setback(result)))
		result = root_resolve(root, "/tmp");
	root_release(root);
	return file_is_setback(result) ? -EAGAIN : result;
}

static void forget(struct perfmap *map)
{
	map->replacements += map->tree != NULL;
	tdestroy(take_ptr(map->tree), free);
	free(take_ptr(map->unfinished));
	map->memory = map->line_length = map->tail_size = 0;
	map->offset = 0;
}

void perfmap_free(struct perfmap *map)
{
	if (!map)
		return;
	forget(map);
	file_close_at(&map->directory);
	free(map);
}

/* Overlapping ranges compare equal. */
static int by_range(const void *left, const void *right)
{
	const struct jit_code *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct jit_code *new_entry(uint64_t start, uint64_t end, const char *name)
{
	size_t size = strlen(name) + 1;
	struct jit_code *entry = xcalloc(1, sizeof(*entry) + size);

	entry->start = start;
	entry->end = end;
	memcpy(entry->name, name, size);
	return entry;
}

static uint64_t cost_of(const struct jit_code *entry)
{
	return ENTRY_OVERHEAD + sizeof(*entry) + strlen(entry->name);
}

static void insert(struct perfmap *map, struct jit_code *entry)
{
	if (!tsearch(entry, &map->tree, by_range))
		out_of_memory();
	map->memory += cost_of(entry);
}

static void cut_out(struct perfmap *map, const struct jit_code *range, bool keep_remains)
{
	struct jit_code **found;

	while ((found = tfind(range, &map->tree, by_range))) {
		struct jit_code *old = *found;

		tdelete(old, &map->tree, by_range);
		map->memory -= cost_of(old);
		map->replacements++;
		if (keep_remains && old->start < range->start)
			insert(map, new_entry(old->start, range->start, old->name));
		if (keep_remains && old->end > range->end)
			insert(map, new_entry(range->end, old->end, old->name));
		free(old);
	}
}

/* Hexadecimal, with or without 0x, and the blanks after it. */
static bool parse_field(const char **text, uint64_t *value)
{
	char *end;

	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, 16);
	*text = end + strspn(end, " \t");
	return !errno && *text > end;
}

/* "START SIZE NAME". NULL if the line is anything else. */
static struct jit_code *parse_line(struct perfmap *map)
{
	size_t length = map->line_length;
	char copy[MAX_LINE + 1];
	const char *text = copy;
	uint64_t start, size;

	if (memchr(map->line, '\0', length))
		return NULL;
	length -= length && map->line[length - 1] == '\r';
	memcpy(copy, map->line, length);
	copy[length] = '\0';
	text += strspn(text, " \t");
	if (!parse_field(&text, &start) || !parse_field(&text, &size) || !*text ||
	    size > UINT64_MAX - start)
		return NULL;
	return new_entry(start, start + size, text);
}

/* Returns whether the line was of use. */
static bool finish_line(struct perfmap *map)
{
	bool is_blank = !map->line_length || (map->line_length == 1 && map->line[0] == '\r');
	autofree struct jit_code *entry = parse_line(map);
	bool fits = map->memory < MAX_MEMORY;

	map->line_length = 0;
	if (!entry || entry->start == entry->end)
		return entry || is_blank;
	/* Even an entry that is dropped shows that the names under it are out of date. */
	cut_out(map, entry, fits);
	if (fits)
		insert(map, take_ptr(entry));
	return fits;
}

static uint64_t take_bytes(struct perfmap *map, const char *bytes, size_t size)
{
	uint64_t unusable = 0;

	while (size) {
		const char *newline = memchr(bytes, '\n', size);
		size_t length = newline ? (size_t)(newline - bytes) : size;
		size_t kept = MIN(length, MAX_LINE - map->line_length);

		memcpy(map->line + map->line_length, bytes, kept);
		map->line_length += kept;
		if (!newline)
			break;
		unusable += !finish_line(map);
		bytes += length + 1;
		size -= length + 1;
	}
	return unusable;
}

static int open_map(const struct perfmap *map, struct stat *about)
{
	autoclose_file int fd = file_resolve_child(map->directory, map->file_name);
	int error = file_stat(fd, about);

	if (error)
		return error;
	if (about->st_uid != map->uid && about->st_uid != 0)
		return -EPERM;
	return file_open_regular(take_fd(&fd));
}

static size_t read_tail(const struct perfmap *map, int fd, char tail[TAIL_SIZE])
{
	off_t size = MIN(map->offset, TAIL_SIZE);

	return file_read(fd, map->offset - size, tail, size, NULL) == size ? size : 0;
}

static bool continues(const struct perfmap *map, int fd, const struct stat *about)
{
	char tail[TAIL_SIZE];

	return about->st_ino == map->inode && about->st_size >= map->offset &&
	       read_tail(map, fd, tail) == map->tail_size &&
	       memcmp(tail, map->tail, map->tail_size) == 0;
}

static uint64_t read_up_to(struct perfmap *map, int fd, off_t end)
{
	autofree char *chunk = xcalloc(CHUNK, 1);
	uint64_t unusable = 0;

	/* The newest entries are the ones to have. What lies before counts as one bad line. */
	if (end - map->offset > MAX_READ) {
		forget(map);
		map->offset = end - MAX_READ;
		take_bytes(map, "", 1);
	}
	while (map->offset < end) {
		ssize_t got =
			file_read(fd, map->offset, chunk, MIN(CHUNK, end - map->offset), NULL);

		if (got <= 0)
			break;
		map->offset += got;
		unusable += take_bytes(map, chunk, got);
	}
	map->tail_size = read_tail(map, fd, map->tail);
	free(map->unfinished);
	map->unfinished = parse_line(map);
	return unusable;
}

uint64_t perfmap_refresh(struct perfmap *map)
{
	struct stat about;
	autoclose_file int fd = -EBADF;

	if (map->directory == -EAGAIN)
		map->directory = find_directory(map);
	fd = open_map(map, &about);
	/* Only these two mean that there is no map. */
	map->refused = fd < 0 && fd != -ENOENT && fd != -ESRCH;
	if (fd < 0)
		return 0;
	if (!continues(map, fd, &about)) {
		if (file_setbacks())
			return 0;
		forget(map);
	}
	map->inode = about.st_ino;
	return about.st_size > map->offset ? read_up_to(map, fd, about.st_size) : 0;
}

bool perfmap_refused(const struct perfmap *map)
{
	return map->refused;
}

uint64_t perfmap_replacements(const struct perfmap *map)
{
	return map->replacements;
}

bool perfmap_is_unfinished(const struct perfmap *map, const char *name)
{
	return map->unfinished && name == map->unfinished->name;
}

const char *perfmap_lookup(struct perfmap *map, uint64_t address)
{
	struct jit_code point = { .start = address, .end = address + 1 };
	struct jit_code **found;

	if (address == UINT64_MAX)
		return NULL;
	if (map->unfinished && by_range(&point, map->unfinished) == 0)
		return map->unfinished->name;
	found = tfind(&point, &map->tree, by_range);
	return found ? (*found)->name : NULL;
}
