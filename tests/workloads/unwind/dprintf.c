/* musl's dprintf writes 80 bytes at a time, which would mix the claims of threads. */
#include <stdarg.h>

#include "../workload.h"

int dprintf(int fd, const char *fmt, ...)
{
	char line[2048];
	va_list arguments;
	int size;

	va_start(arguments, fmt);
	size = vsnprintf(line, sizeof(line), fmt, arguments);
	va_end(arguments);
	MUST(size < (int)sizeof(line));
	return (int)write(fd, line, size);
}
