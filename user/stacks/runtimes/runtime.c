#include "stacks/runtimes/runtime.h"

#include <iconv.h>

#include "base/cleanup.h"
#include "base/util.h"

bool candidate_read(const struct candidate *candidate, uint64_t address, void *to, size_t size)
{
	return remote_read(candidate->remote, candidate->bias + address, to, size) ||
	       (candidate->file && objfile_read_at(candidate->file, address, to, size));
}

uint64_t candidate_symbol(const struct candidate *candidate, const char *name)
{
	const Elf64_Sym *symbol = exports_find(&candidate->exports, name);

	return symbol ? symbol->st_value : 0;
}

/* UCS-4 is one of the few encodings that glibc converts without loading a module. */
char *text_of_characters(const void *characters, size_t count, size_t width)
{
	autofree uint32_t *wide = xcalloc(count + 1, sizeof(*wide));
	size_t from_left = count * sizeof(*wide), to_left = 6 * count;
	char *text = xcalloc(to_left + 1, 1), *from = (char *)wide, *to = text;
	iconv_t converter = iconv_open("UTF-8//IGNORE", "UCS-4LE");

	if (converter == (iconv_t)-1)
		out_of_memory();
	for (size_t i = 0; i < count; i++)
		memcpy(&wide[i], (const char *)characters + i * width, MIN(width, sizeof(*wide)));
	iconv(converter, &from, &from_left, &to, &to_left);
	iconv_close(converter);
	return text;
}

void script_code_clear(struct script_code *code)
{
	vec_each(function, &code->functions) {
		free(function->name);
		free(function->file);
	}
	vec_free(&code->functions);
	vec_free(&code->table);
}

void arrangement_add(struct arrangement *stack, const struct piece *piece)
{
	for (size_t i = 0; i < piece->functions->depth; i++)
		vec_push(&stack->frames, piece->functions->frames[i]);
}

bool arrangement_has(const struct arrangement *stack, size_t depth, const char *const *prefixes)
{
	for (size_t i = 0; i < MIN(depth, stack->frames.len); i++) {
		const struct stack_frame *frame = stack->frames.at[i];

		/* A program may call its functions anything. */
		if (frame->kind == FRAME_SCRIPT && frame->origin != ORIGIN_RUNTIME)
			continue;
		if (starts_with_any(frame->name, prefixes))
			return true;
	}
	return false;
}
