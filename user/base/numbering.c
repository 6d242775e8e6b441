#include "base/numbering.h"

#include "base/hash.h"

struct numbered {
	UT_hash_handle hh;
	size_t number;
	char key[];
};

size_t number_of(struct numbering *numbering, const void *key, size_t size, bool *fresh)
{
	struct numbered *item;

	HASH_FIND(hh, numbering->items, key, size, item);
	*fresh = !item;
	if (!item) {
		item = xcalloc(1, sizeof(*item) + size);
		item->number = ++numbering->count;
		memcpy(item->key, key, size);
		HASH_ADD_KEYPTR(hh, numbering->items, item->key, size, item);
	}
	return item->number;
}

void numbering_free(struct numbering *numbering)
{
	hash_free(numbering->items, free);
	numbering->count = 0;
}
