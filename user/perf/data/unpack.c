#include "perf/data/unpack.h"

#include <linux/perf_event.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define MAX_RECORD (UINT16_MAX + 1)

struct unpacker {
	ZSTD_DStream *stream;
	ZSTD_inBuffer in;
	ZSTD_outBuffer out;
	size_t used; /* of `out` */
	uint8_t piece[MAX_RECORD], records[2 * MAX_RECORD];
};

struct unpacker *unpacker_new(void)
{
	struct unpacker *unpacker = xnew(struct unpacker);

	unpacker->stream = ZSTD_createDStream();
	if (!unpacker->stream)
		out_of_memory();
	unpacker->out = (ZSTD_outBuffer){ unpacker->records, sizeof(unpacker->records), 0 };
	return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
	if (unpacker)
		ZSTD_freeDStream(unpacker->stream);
	free(unpacker);
}

void unpacker_feed(struct unpacker *unpacker, struct cursor piece)
{
	memcpy(unpacker->piece, piece.at, piece.left);
	unpacker->in = (ZSTD_inBuffer){ unpacker->piece, piece.left, 0 };
}

/* 1 if that got it any further. */
static int decompress(struct unpacker *unpacker)
{
	size_t kept = unpacker->out.pos - unpacker->used, read = unpacker->in.pos;

	memmove(unpacker->records, unpacker->records + unpacker->used, kept);
	unpacker->out.pos = kept;
	unpacker->used = 0;
	if (ZSTD_isError(ZSTD_decompressStream(unpacker->stream, &unpacker->out, &unpacker->in)))
		return -1;
	/* zstd holds nothing back unless it fills the buffer, and objects to idle calls. */
	if (unpacker->in.pos == unpacker->in.size && unpacker->out.pos < unpacker->out.size)
		unpacker->in.src = NULL;
	return unpacker->out.pos > kept || unpacker->in.pos > read;
}

int unpacker_next(struct unpacker *unpacker, const void **record)
{
	for (;;) {
		struct cursor rest = { .at = unpacker->records + unpacker->used,
				       .left = unpacker->out.pos - unpacker->used };
		struct perf_event_header head;
		int progress;

		*record = rest.at;
		take_into(&rest, &head, sizeof(head));
		if (!rest.overrun && head.size < sizeof(head))
			return -1;
		if (!rest.overrun && take_bytes(&rest, head.size - sizeof(head))) {
			unpacker->used += head.size;
			return 1;
		}
		progress = unpacker->in.src ? decompress(unpacker) : 0;
		if (progress <= 0)
			return progress;
	}
}

bool unpacker_is_within_record(const struct unpacker *unpacker)
{
	return unpacker->used < unpacker->out.pos;
}
