/* The tables in which HotSpot publishes its structures for debuggers. They are filled at loading.
 */
#pragma once

#include "stacks/runtimes/runtime.h"

struct vm_structs {
	VEC(struct vm_entry {
		char *name; /* "Type::_member", or "Type" for a size */
		uint64_t value; /* an offset, a variable's address or a size */
	})
	entries;
	bool lacks_one; /* a lookup has failed */
};

/* False if the process does not have them yet, or any more. They must be freed either way. */
bool vm_structs_read(struct vm_structs *structs, const struct candidate *candidate);
void vm_structs_free(struct vm_structs *structs);

/* The value of `name`, or else that of `other`, which may be NULL; or 0. */
uint64_t vm_value(struct vm_structs *structs, const char *name, const char *other);
