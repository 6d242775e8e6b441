/* The memory that we share with the reader, and the reader's side of it. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "sym/files/reader.h"

/* So many file systems, less one, can hang at once before the others are affected. */
#define DESKS 32

/* Each desk has a thread of the reader. The first one that has not been given up takes the call. */
struct desk {
	sem_t asked, answered;
	atomic_bool staffed;
	_Atomic pid_t tid; /* 0 until the thread has run */
	/* The place of the step that the thread has last begun. */
	_Atomic uint64_t device, mount;
	/* Until this is cleared, no desk begins a step on that device. */
	atomic_bool given_up;
	struct call call;
	_Alignas(cap_value_t) char data[READER_DATA_SIZE];
};

/*
 * The whole life of the reader, which lasts until the other end of `socket` is closed. The
 * descriptor of a CALL_DRAIN comes through that socket.
 */
_Noreturn void desks_serve(struct desk *desks, int socket);
bool desks_shun(const struct desk *desks, uint64_t device);
bool desks_send_descriptor(int socket, int fd);
