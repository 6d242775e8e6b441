/*
 * The fixtures know their own answers. Each prints lines of an address in its code and the
 * functions there, innermost first, as NAME@LINE and separated by tabs. An empty line ends the
 * list, and the fixture then lives until its input closes.
 */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#define INLINED static inline __attribute__((always_inline))
#define OUTLINED __attribute__((noinline))

static OUTLINED __attribute__((format(printf, 1, 2))) void mark(const char *format, ...)
{
	va_list args;

	printf("%p\t", (void *)((char *)__builtin_return_address(0) - 1));
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static inline int linger(void)
{
	putchar('\n');
	fflush(stdout);
	return getchar() != EOF;
}
