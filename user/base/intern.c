#include "base/intern.h"

#include <stdalign.h>

#include "base/hash.h"

struct pool_item {
	UT_hash_handle hh;
	alignas(8) char data[];
};

const void *intern_bytes(struct pool *pool, const void *data, size_t size)
{
	struct pool_item *item;

	if (!size)
		data = "";
	HASH_FIND(hh, pool->items, data, size, item);
	if (!item) {
		item = xcalloc(1, sizeof(*item) + size + 1);
		memcpy(item->data, data, size);
		HASH_ADD_KEYPTR(hh, pool->items, item->data, size, item);
		pool->bytes += sizeof(*item) + size + 1;
	}
	return item->data;
}

const char *intern(struct pool *pool, const char *text)
{
	return intern_bytes(pool, text, strlen(text));
}

const char *intern_field(struct pool *pool, const char *text, size_t max)
{
	return intern_bytes(pool, text, strnlen(text, max));
}

void pool_free(struct pool *pool)
{
	hash_free(pool->items, free);
	pool->bytes = 0;
}
