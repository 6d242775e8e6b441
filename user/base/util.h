/* Small things that C lacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* For sorting: -1, 0 or 1. */
#define compare(a, b) (((a) > (b)) - ((a) < (b)))

/* `amount * part / whole`, rounded down and at most `amount`. The product may exceed 64 bits. */
static inline uint64_t portion(uint64_t amount, uint64_t part, uint64_t whole)
{
	return part >= whole ? amount : (uint64_t)((unsigned __int128)amount * part / whole);
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* The list ends with NULL. */
static inline bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !after_prefix(text, *prefixes))
		prefixes++;
	return *prefixes;
}

static inline bool has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && streq(text + length - tail, suffix);
}

/*
 * The kernel's own CLOCK_MONOTONIC, which bpf_ktime_get_ns() reads. In a time namespace it differs
 * from the process's, so it is no deadline for a system call. See base/clock.c.
 */
uint64_t now_ns(void);
