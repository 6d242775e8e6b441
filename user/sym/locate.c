#include "sym/locate.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/auxv.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/memimage.h"

#define BCACHEFS_MAGIC 0xca451a4e
#define ZFS_MAGIC 0x2fc12fc1

struct search {
	const struct mapped_file *mapped;
	const struct memory_reader *memory;
	bool asked_memory;
	struct build_id in_memory;
	int error; /* the most telling so far */
	struct elf_file *found;
	int *not_elf; /* if set, it gets the handle of an original that is not ELF */
};

enum verdict {
	DIFFERENT,
	UNKNOWN,
	SAME
};

int opener_code(int error)
{
	switch (error) {
	case -EACCES:
	case -EPERM:
		return -EACCES;
	case -EMFILE:
	case -ENFILE:
		return -EMFILE;
	case 0:
	case -ESTALE:
	case -ENOEXEC:
		return error;
	default:
		return -ENOENT;
	}
}

static void note_error(struct search *search, int error)
{
	static const int most_telling_first[] = { -EMFILE, -ENOEXEC, -EACCES, -ESTALE };

	for (size_t i = 0; i < ARRAY_SIZE(most_telling_first); i++) {
		if (search->error == most_telling_first[i])
			return;
		if (opener_code(error) == most_telling_first[i]) {
			search->error = most_telling_first[i];
			return;
		}
	}
}

/* Whether stat() there may show another device or inode number than a mapping has in the kernel. */
static bool renumbers_files(int fd)
{
	switch (file_system_type(fd)) {
	case BTRFS_SUPER_MAGIC:
	case BCACHEFS_MAGIC:
	case ZFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case FUSE_SUPER_MAGIC:
	case ECRYPTFS_SUPER_MAGIC:
	case V9FS_MAGIC:
	case NFS_SUPER_MAGIC:
	case CEPH_SUPER_MAGIC:
	case CIFS_SUPER_MAGIC:
	case SMB2_SUPER_MAGIC:
		return true;
	default:
		return false;
	}
}

static enum verdict compare_build_ids(struct search *search, const struct elf_file *elf)
{
	if (!search->asked_memory && search->memory)
		memimage_build_id(search->mapped, search->memory, &search->in_memory);
	search->asked_memory = true;
	if (!search->in_memory.size)
		return UNKNOWN;
	return build_id_equal(&search->in_memory, &elf->build_id) ? SAME : DIFFERENT;
}

enum route {
	BY_PATH,
	BY_PROC_LINK, /* which leads to whatever the process has there by now */
};

/* For a file of the right size, where no build id decides. */
static bool passes_for_original(const struct mapped_file *mapped, int fd, const struct stat *about,
				enum route route)
{
	bool same_inode = about->st_ino == mapped->inode;

	if (!same_time(about->st_mtim, mapped->mtime))
		return false;
	if (!renumbers_files(fd))
		return same_inode && about->st_dev == mapped->device;
	/* Deleting a file changes its ctime. */
	return (same_inode || route == BY_PATH) &&
	       (same_time(about->st_ctim, mapped->ctime) || !about->st_nlink);
}

/* Takes `fd` as the answer if it is the mapped file, or provably a copy of it. */
static int try_original(struct search *search, int fd, enum route route)
{
	const struct mapped_file *mapped = search->mapped;
	autoclose_file int owned = fd;
	bool is_original, passes;
	struct elf_file *elf;
	struct stat about;

	if (fd < 0)
		return fd == -ENOEXEC ? -ESTALE : fd;
	if (file_stat(fd, &about) < 0 || (uint64_t)about.st_size != mapped->size)
		return -ESTALE;
	is_original = about.st_dev == mapped->device && about.st_ino == mapped->inode &&
		      same_time(about.st_mtim, mapped->mtime) &&
		      same_time(about.st_ctim, mapped->ctime);
	passes = is_original || passes_for_original(mapped, fd, &about, route);
	if (search->not_elf) {
		if (passes && *search->not_elf < 0)
			*search->not_elf = take_fd(&owned);
		return 0;
	}
	if (elffile_open(take_fd(&owned), &elf) < 0)
		return passes ? -ENOEXEC : -ESTALE;
	if (!is_original && compare_build_ids(search, elf) < (passes ? UNKNOWN : SAME)) {
		elffile_free(elf);
		return -ESTALE;
	}
	search->found = elf;
	return 0;
}

static int try_symfs(struct search *search, const char *symfs, const char *path)
{
	struct elf_file *elf;
	int error = elffile_open(open_under(symfs, path), &elf);

	if (error)
		return error == -ENOEXEC ? -ESTALE : error;
	if (compare_build_ids(search, elf) == DIFFERENT) {
		elffile_free(elf);
		return -ESTALE;
	}
	search->found = elf;
	return 0;
}

/* These links reach even a deleted file. That they fail says nothing about the file. */
static void try_proc_links(struct search *search, pid_t pid)
{
	char path[80];

	/* With file capabilities, map_files would open what the caller may not. */
	if (!getauxval(AT_SECURE)) {
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
			 search->mapped->start, search->mapped->end);
		if (try_original(search, file_open_regular(file_resolve(path, pid)),
				 BY_PROC_LINK) == -ENOEXEC)
			note_error(search, -ENOEXEC);
	}
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (!search->found)
		try_original(search, file_open_regular(file_resolve(path, pid)), BY_PROC_LINK);
}

static void try_originals(struct search *search, struct root **root)
{
	const struct mapped_file *mapped = search->mapped;
	const char *inner_path = mapped->path_in_root ?: mapped->path;
	pid_t pid = live_thread(mapped->pid);

	note_error(search, root_of_process(pid, root));
	try_proc_links(search, pid);
	if (!search->found && *root)
		note_error(search, try_original(search, root_open(*root, inner_path), BY_PATH));
	if (!search->found)
		note_error(search, try_original(search, root_open(NULL, mapped->path), BY_PATH));
}

int locate_not_elf(const struct mapped_file *mapped)
{
	int handle = -ENOENT;
	struct root *root = NULL;

	try_originals(&(struct search){ .mapped = mapped, .not_elf = &handle }, &root);
	root_release(root);
	return handle;
}

int locate_mapped(const struct mapped_file *mapped, const char *symfs,
		  const struct memory_reader *memory, struct root **root, struct elf_file **elf)
{
	struct search search = { .mapped = mapped, .memory = memory, .error = -ENOENT };
	const char *inner_path = mapped->path_in_root ?: mapped->path;

	try_originals(&search, root);
	if (!search.found && symfs)
		note_error(&search, try_symfs(&search, symfs, inner_path));
	if (!search.found && symfs && !streq(inner_path, mapped->path))
		note_error(&search, try_symfs(&search, symfs, mapped->path));
	if (!search.found)
		return search.error;
	*elf = search.found;
	return 0;
}
