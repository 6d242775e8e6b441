#include "stacks/runtimes/hotspot/structs.h"

#include "base/cleanup.h"
#include "base/util.h"

#define MOST_ENTRIES 4096
#define LONGEST_NAME 128

/* An exported variable, or the offset of a column in a table's entries. */
static uint64_t exported(const struct candidate *candidate, const char *table, const char *name)
{
	autofree char *symbol = xasprintf("gHotSpotVM%s%s", table, name);
	uint64_t address = candidate_symbol(candidate, symbol);

	return address ? remote_word(candidate->remote, candidate->bias + address) : 0;
}

struct table_reader {
	struct remote *remote;
	uint64_t entry, stride, name_column;
	size_t left;
	char name[LONGEST_NAME];
};

static struct table_reader open_table(const struct candidate *candidate, const char *table,
				      const char *name_column)
{
	struct table_reader reader = { .remote = candidate->remote, .left = MOST_ENTRIES };

	reader.stride = exported(candidate, table, "EntryArrayStride");
	reader.entry = exported(candidate, table, "s") - reader.stride;
	reader.name_column = exported(candidate, table, name_column);
	return reader;
}

/* An entry without a name ends a table. */
static bool next_entry(struct table_reader *reader)
{
	uint64_t name;

	reader->entry += reader->stride;
	name = remote_word(reader->remote, reader->entry + reader->name_column);
	if (!name || !reader->stride || !reader->left--)
		return false;
	remote_string(reader->remote, name, reader->name, sizeof(reader->name));
	return true;
}

static void read_members(struct vm_structs *structs, const struct candidate *candidate)
{
	struct table_reader reader = open_table(candidate, "Struct", "EntryTypeNameOffset");
	uint64_t member = exported(candidate, "Struct", "EntryFieldNameOffset");
	uint64_t is_static = exported(candidate, "Struct", "EntryIsStaticOffset");
	uint64_t offset = exported(candidate, "Struct", "EntryOffsetOffset");
	uint64_t address = exported(candidate, "Struct", "EntryAddressOffset");
	struct remote *remote = candidate->remote;
	char name[LONGEST_NAME];

	while (next_entry(&reader)) {
		uint64_t value =
			remote_int(remote, reader.entry + is_static) ?
				remote_word(remote, reader.entry + address) - candidate->bias :
				remote_word(remote, reader.entry + offset);

		remote_string(remote, remote_word(remote, reader.entry + member), name,
			      sizeof(name));
		vec_push(&structs->entries,
			 (struct vm_entry){ xasprintf("%s::%s", reader.name, name), value });
	}
}

static void read_sizes(struct vm_structs *structs, const struct candidate *candidate)
{
	struct table_reader reader = open_table(candidate, "Type", "EntryTypeNameOffset");
	uint64_t column = exported(candidate, "Type", "EntrySizeOffset");

	while (next_entry(&reader))
		vec_push(&structs->entries,
			 (struct vm_entry){ xstrdup(reader.name),
					    remote_int(reader.remote, reader.entry + column) });
}

bool vm_structs_read(struct vm_structs *structs, const struct candidate *candidate)
{
	read_members(structs, candidate);
	read_sizes(structs, candidate);
	return structs->entries.len && !candidate->remote->failed;
}

void vm_structs_free(struct vm_structs *structs)
{
	vec_each(entry, &structs->entries)
		free(entry->name);
	vec_free(&structs->entries);
}

uint64_t vm_value(struct vm_structs *structs, const char *name, const char *other)
{
	vec_each(entry, &structs->entries)
		if (streq(entry->name, name))
			return entry->value;
	if (other)
		return vm_value(structs, other, NULL);
	structs->lacks_one = true;
	return 0;
}
