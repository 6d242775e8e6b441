/* Opening files at paths that a traced process controls. All return a handle or -errno. */
#pragma once

#include "sym/files/files.h"

/* A process's root directory. It outlives the process, and is shared by all who have the same. */
struct root;

/* `pid`, or another of its threads if that one has exited and /proc has nothing under it. */
pid_t live_thread(pid_t pid);

int root_of_process(pid_t pid, struct root **result); /* 0 or -errno */
void root_release(struct root *root);

/* Names a file without opening it. No link or ".." leads out of `root`; NULL is our own. */
int root_resolve(const struct root *root, const char *path);

int root_open(const struct root *root, const char *path);
/* `path` under a directory that the user named. */
int open_under(const char *directory, const char *path);
