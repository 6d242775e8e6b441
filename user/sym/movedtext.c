#include "sym/movedtext.h"

#include <errno.h>

#include "base/util.h"

#define PAGE UINT64_C(4096)
#define SAMPLE_SIZE 256

/* One offset serves all code only if its segments lie as far apart in memory as in the file. */
static bool find_text(const struct objfile *file, struct code_segment *first)
{
	struct code_segment other;

	if (!objfile_segment(file, 0, first))
		return false;
	for (size_t i = 1; objfile_segment(file, i, &other); i++)
		if (other.address - other.offset != first->address - first->offset)
			return false;
	return true;
}

/* A byte that is still zero may be one that the program has yet to copy. */
static bool contradicts(const char *in_memory, const char *in_file, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (in_memory[i] && in_memory[i] != in_file[i])
			return true;
	return false;
}

/* Memory that can no longer be read is given the benefit of the doubt. */
static bool differs(const struct mapped_file *mapped, const struct memory_reader *memory,
		    struct objfile *file, const struct code_segment *text)
{
	uint64_t text_start = mapped->start - mapped->offset + text->offset % PAGE;
	uint64_t address = MAX(mapped->start, text_start);
	char in_memory[SAMPLE_SIZE], in_file[SAMPLE_SIZE];
	size_t size = MIN(SAMPLE_SIZE, text->size);
	struct mapped_file anywhere = { .pid = mapped->pid };

	return memory && memory->read(memory->context, &anywhere, address, in_memory, size) == 0 &&
	       objfile_read(file, text->offset + (address - text_start), in_file, size) == size &&
	       contradicts(in_memory, in_file, size);
}

int moved_text_open(const struct mapped_file *mapped, const struct sym_paths *paths,
		    const struct memory_reader *memory, struct objfile **result,
		    uint64_t *text_offset)
{
	struct code_segment text;
	struct objfile *file;
	/* The file's headers cannot be found in memory from such a mapping. */
	int error = objfile_open_mapped(mapped, paths, NULL, &file);

	if (error)
		return error;
	if (!find_text(file, &text) || differs(mapped, memory, file, &text)) {
		objfile_free(file);
		return -ESTALE;
	}
	*text_offset = text.offset - text.offset % PAGE;
	*result = file;
	return 0;
}
