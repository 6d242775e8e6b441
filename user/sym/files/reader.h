/*
 * The reader: a child process that makes our calls to file systems, so that we can give up on one.
 *
 * A thread would not do. One that waits for a FUSE server cannot be killed, and its process then
 * never exits. The reader holds no BPF object and no standard stream, parses nothing, and ends when
 * we do. Only one thread of ours may use it.
 */
#pragma once

#include <sys/capability.h>

#include "base/vec.h"
#include "sym/files/call.h"

#define READER_DATA_SIZE (256U << 10)

/* Call it before any BPF object is loaded. */
int reader_start(void);
/* As caps_confine(), and silent. `keep` must outlive the reader. Succeeds without one. */
int reader_confine(const cap_value_t *keep, size_t count);
void reader_stop(void);
/* 0 without a reader. */
pid_t reader_pid(void);

/* Has `work` called every few milliseconds while a call is waited for. */
void reader_while_waiting(void (*work)(void *context), void *context);
/* Lets those few milliseconds pass once. */
void reader_pause(void);

/*
 * As call_perform(), with at most READER_DATA_SIZE of data. The result is -ETIMEDOUT for a file
 * system that does not answer, or lately did not, and -EPIPE if the reader has died. `pid` is a
 * process that knows the file's mount, or 0.
 */
void reader_call(struct call *call, char *data, pid_t pid);

/* Grows whenever a file system that did not answer is given another chance. */
uint64_t reader_recoveries(void);

typedef VEC(char *) mount_list;

/* The mounts that were given up at any time since the last call, each once. */
mount_list reader_take_hung_mounts(void);
void mount_list_free(mount_list mounts);
