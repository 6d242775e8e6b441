/*
 * Only clang-tidy reads this. Its analyzer supposes that -errno may be zero, and would report a
 * failure returned that way as a success that left its outputs unset. It cannot negate a range,
 * so it gets one value, at the price of not following branches on a particular errno.
 */
#pragma once

#include <errno.h>

static inline int *nonzero_errno(void)
{
	errno = EIO;
	return &errno;
}

#undef errno
#define errno (*nonzero_errno())
