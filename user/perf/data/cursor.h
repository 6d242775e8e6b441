/* Takes fields from untrusted bytes. Past the end it gives zeros, and remembers that it did. */
#pragma once

#include "base/util.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

/* NULL if there are not that many. */
static inline const void *take_bytes(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor->at;

	if (size > cursor->left) {
		cursor->left = 0;
		cursor->overrun = true;
		return NULL;
	}
	if (size) /* an empty cursor may be NULL */
		cursor->at += size;
	cursor->left -= size;
	return bytes;
}

static inline void take_into(struct cursor *cursor, void *to, size_t size)
{
	const void *bytes = take_bytes(cursor, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

static inline uint32_t take_u32(struct cursor *cursor)
{
	uint32_t value;

	take_into(cursor, &value, sizeof(value));
	return value;
}

static inline uint64_t take_u64(struct cursor *cursor)
{
	uint64_t value;

	take_into(cursor, &value, sizeof(value));
	return value;
}

/* Text that ends within a field of `size` bytes. */
static inline const char *take_text(struct cursor *cursor, size_t size)
{
	const char *text = take_bytes(cursor, size);

	if (text && memchr(text, '\0', size))
		return text;
	cursor->overrun = true;
	return "";
}

/* The string of perf's features: a length, then padded text. */
static inline const char *take_string(struct cursor *cursor)
{
	return take_text(cursor, take_u32(cursor));
}
