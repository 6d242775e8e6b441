/* Resources that are released when their variable goes out of scope. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define cleanup_with(function) __attribute__((cleanup(function)))

/* Defines release##_at, so that `cleanup_with(release##_at) type x` calls release(x) if set. */
#define DEFINE_CLEANUP(type, release) \
	static inline void release##_at(typeof(type) *at) \
	{ \
		if (*at) \
			release(*at); \
	}

static inline void free_at(void *at)
{
	free(*(void **)at);
}

/* Also for fields: skips a negative descriptor, leaves one behind, and keeps errno. */
static inline void close_at(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -EBADF;
	errno = saved;
}

DEFINE_CLEANUP(FILE *, fclose)

#define autofree cleanup_with(free_at)
#define autoclose cleanup_with(close_at)
#define autofclose cleanup_with(fclose_at)

/* Move ownership out of a variable. */
#define take_ptr(pointer) \
	({ \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -EBADF;
	return taken;
}
