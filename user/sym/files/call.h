/* One operation on a file system. The reader carries it out, or without a reader the caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "sym/files/mounts.h"

enum call_kind {
	CALL_RESOLVE, /* the path in `data`, inside the directory `fd` or else as we see it */
	CALL_CHILD, /* the name in `data`, in the directory `fd`, without following a link */
	CALL_REOPEN, /* `fd` for reading, if it is a regular file; may leave its path in `data` */
	CALL_STAT,
	CALL_SYSTEM_TYPE,
	CALL_PATH, /* of `fd`, into `data` */
	CALL_READ, /* into `data`, and afterwards as CALL_STAT */
	CALL_CONFINE, /* the thread, to the `size` capabilities in `data`; only the reader knows it
		       */
	CALL_DRAIN, /* reads `fd`, which is the caller's own, to its end */
	CALL_FETCH, /* as fetch_poll() on `data`, without `fd` */
	CALL_CLOSE,
	CALL_LET_GO, /* closes `fd`, which only names a file; that waits for nothing */
};

struct call {
	enum call_kind kind;
	int fd;
	uint64_t offset, size;
	/* That of `fd`. A call that opens a file leaves the new file's here. */
	struct file_place place;

	int64_t result; /* a negative errno on failure */
	struct stat about;
	bool unasked; /* it was refused without reaching the reader */
};

/* Asked before each step that may block on the file system of `place`. False refuses the step. */
typedef bool call_gate(void *context, const struct file_place *place);

/* `gate` may be NULL. A step that it refuses ends any call but a closing one with -ETIMEDOUT. */
void call_perform(struct call *call, char *data, call_gate *gate, void *context);

/* Never waits. */
struct file_place call_identify(int fd);
