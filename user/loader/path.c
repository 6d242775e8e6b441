#include "loader/path.h"

#include "base/alloc.h"
#include "base/util.h"

char *path_text(const struct reversed_path *path, size_t size)
{
	char *text, *at;

	size = MIN(size, sizeof(path->names));
	text = xcalloc(size + 2, 1);
	text[0] = '/';
	at = text + size;
	for (size_t from = 0, length; from < size; from += length + 1) {
		length = strnlen(path->names + from, size - from - 1);
		at -= length + 1;
		at[0] = '/';
		memcpy(at + 1, path->names + from, length);
	}
	return text;
}
