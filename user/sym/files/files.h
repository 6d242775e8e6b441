/*
 * Files that may lie on a file system that does not answer.
 *
 * They are known by handles. While a reader runs (reader.h), a handle stands for a descriptor of
 * that process. Without one it is a descriptor of ours, and any descriptor can serve as a handle.
 * Failures are negative errnos, and a function that is given one as its handle returns it.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "sym/files/mounts.h"

/*
 * These return a handle that names a file, but has not opened it. `pid` is the process whose
 * directory in /proc the path leads through, or 0.
 */
int file_resolve(const char *path, pid_t pid);
/* No symbolic link or ".." leads out of `root`. */
int file_resolve_inside(int root, const char *path);
/* A symbolic link is not followed. */
int file_resolve_child(int directory, const char *name);

/* Opens for reading what a handle names, if it is a regular file. */
int file_reopen(int handle);
/* The same, but it closes that handle. */
int file_open_regular(int handle);
/* Skips a negative handle, and leaves one behind. */
void file_close_at(int *handle);
#define autoclose_file cleanup_with(file_close_at)

int file_stat(int handle, struct stat *about);
/* Never waits. */
struct file_place file_place(int handle);
/* statfs(2)'s f_type. */
int64_t file_system_type(int handle);
int file_path(int handle, char *path, size_t size);
/* Reads less only at the end of the file. `after`, unless NULL, is its status after the read. */
ssize_t file_read(int handle, uint64_t offset, void *to, size_t size, struct stat *after);

/* Reads our own descriptor, which is one that may wait for the file system of `place`. */
int file_drain(int fd, struct file_place place, pid_t pid);

/* As fetch_poll(), in the reader if there is one. Returns 0 once it has set `path`, to be freed. */
int file_download(const char *build_id, char **path);

/* Why an operation failed although the file may be sound, so that it can succeed later. */
enum setback {
	SETBACK_HUNG,
	SETBACK_NO_READER,
	SETBACK_NO_DESCRIPTORS,
	SETBACK_NO_MEMORY,
	SETBACKS,
};

bool file_is_setback(int error);
/* Notes the setback that the errno stands for, if any, and returns the errno. */
int file_note_error(int error);
/* The setbacks of this thread since the last call, as a mask with the bits 1 << SETBACK_*. */
unsigned int file_take_setbacks(void);
/* The same, without starting afresh. */
unsigned int file_setbacks(void);
/* Closes the files that had to stay open while their file system hung, if it answers again. */
void file_finish_closing(void);
/* After reader_stop(). */
void file_forget_reader(void);
