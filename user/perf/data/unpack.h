/* `perf record -z`: one zstd stream of records, cut into pieces with no regard for their ends. */
#pragma once

#include "perf/data/cursor.h"

struct unpacker;

struct unpacker *unpacker_new(void);
void unpacker_free(struct unpacker *unpacker);

/* Copies the next piece. The one before must be used up. */
void unpacker_feed(struct unpacker *unpacker, struct cursor piece);
/* 1 and a record, which lasts until the next call; 0 if it needs a piece; -1 for damage. */
int unpacker_next(struct unpacker *unpacker, const void **record);
bool unpacker_is_within_record(const struct unpacker *unpacker);
