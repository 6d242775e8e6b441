#include "base/gzip.h"

#include <limits.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/util.h"

#define GZIP_WINDOW (MAX_WBITS + 16)

void gzip_write(FILE *out, const char *data, size_t size)
{
	z_stream stream = { .next_in = (Bytef *)data };
	Bytef block[1 << 16];
	int result;

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	do {
		size_t left = size - stream.total_in;

		stream.avail_in = MIN(left, UINT_MAX);
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		result = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
		fwrite(block, 1, sizeof(block) - stream.avail_out, out);
	} while (result == Z_OK);
	deflateEnd(&stream);
}

char *gzip_bytes(const char *data, size_t *size)
{
	size_t plain_size = *size;
	char *packed = NULL;
	FILE *out = open_memstream(&packed, size);

	if (!out)
		out_of_memory();
	gzip_write(out, data, plain_size);
	if (ferror(out) || fclose(out))
		out_of_memory();
	return packed;
}
