/* Threads that help the one that collects. */
#pragma once

#include <pthread.h>

/*
 * Starts a thread that takes no signals and has no capabilities, which are each thread's own.
 * `name` has up to 15 bytes. Returns a negative errno, and says nothing.
 */
int thread_start(pthread_t *thread, const char *name, void (*work)(void *context), void *context);
