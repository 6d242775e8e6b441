#include "sym/golang.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/util.h"
#include "sym/demangle.h"
#include "sym/gofind.h"
#include "sym/view.h"

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define FLAG_WRITES_SP 0x200 /* in the last word of a record */
#define MAX_INLINED 256
#define MAX_STEPS (1 << 20)

struct golang {
	struct go_tables tables;
	struct view view;
	struct view_part *pclntab;
};

/* The start of runtime._func. Its tables are offsets of programs; 0 stands for none. */
struct record {
	uint32_t entry, name, arguments, defer_return;
	uint32_t frame_sizes, files, lines;
	uint32_t pcdata_count, unit;
};

struct function {
	struct record record;
	uint64_t start, end;
	uint64_t pcdata; /* where its array is; that of funcdata follows */
};

/* A value, and the address up to which it holds. */
struct step {
	int32_t value;
	uint64_t end;
};

struct golang *golang_open(struct elf_file *elf)
{
	struct go_tables tables;
	struct golang *go;

	if (!go_find_tables(elf, &tables))
		return NULL;
	go = xnew(struct golang);
	go->tables = tables;
	go->view = view_of(elf);
	go->pclntab = view_add(&go->view, ".gopclntab", tables.pclntab);
	if (go->pclntab && view_open(&go->view))
		return go;
	golang_free(go);
	return NULL;
}

void golang_free(struct golang *go)
{
	if (!go)
		return;
	view_close(&go->view);
	free(go);
}

static bool get(struct golang *go, uint64_t offset, void *to, size_t size)
{
	if (!view_load(&go->view, go->pclntab, offset, size) || go->pclntab->size - offset < size)
		return false;
	memcpy(to, go->pclntab->data + offset, size);
	return true;
}

/* UINT32_MAX, which Go uses for "none", if it cannot be read. */
static uint32_t get_word(struct golang *go, uint64_t offset)
{
	uint32_t word;

	return get(go, offset, &word, sizeof(word)) ? word : UINT32_MAX;
}

/* The string at `index` of the table that runs from `start` to `end`. */
static const char *get_string(struct golang *go, uint64_t start, uint64_t end, uint32_t index)
{
	const char *text;

	if (index >= end - start ||
	    !view_load(&go->view, go->pclntab, start + index - !!index, SYMBOL_NAME_MAX))
		return NULL;
	text = go->pclntab->data + start + index;
	return *text && (!index || !text[-1]) ? text : NULL;
}

static const char *function_name(struct golang *go, uint32_t index)
{
	return get_string(go, go->tables.header.names, go->tables.header.unit_files, index);
}

/* The index is pairs of a start and the offset of a record, and then the end of the last. */
static bool find_function(struct golang *go, uint64_t address, struct function *function)
{
	uint64_t index = go->tables.header.functions, text = go->tables.text, record;
	size_t low = 0, high = go->tables.header.function_count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (text + get_word(go, index + middle * 8) <= address)
			low = middle;
		else
			high = middle;
	}
	function->start = text + get_word(go, index + low * 8);
	function->end = text + get_word(go, index + high * 8);
	record = index + get_word(go, index + low * 8 + 4);
	/* Go 1.20 added a word. The last one has flags, and the count of funcdata. */
	function->pcdata =
		record + sizeof(struct record) + (go->tables.header.magic == GO_1_18 ? 4 : 8);
	return address >= function->start && address < function->end &&
	       get(go, record, &function->record, sizeof(function->record));
}

static bool get_varint(struct golang *go, uint64_t *offset, uint32_t *value)
{
	uint8_t byte;

	*value = 0;
	for (int shift = 0; shift < 32 && get(go, (*offset)++, &byte, 1); shift += 7) {
		*value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

/* A program is pairs of a zigzag change of value and a count of instructions, ended by a zero. */
static bool run_program(struct golang *go, const struct function *function, uint32_t program,
			uint64_t address, struct step *step)
{
	uint64_t at = go->tables.header.programs + program, end = function->start;
	uint32_t value = UINT32_MAX, change, length;

	for (int steps = 0; program && steps < MAX_STEPS; steps++) {
		if (!get_varint(go, &at, &change) || (!change && steps) ||
		    !get_varint(go, &at, &length))
			break;
		value += -(change & 1) ^ (change >> 1);
		end += (uint64_t)length * go->tables.header.instruction_size;
		if (address < end) {
			*step = (struct step){ (int32_t)value, MIN(end, function->end) };
			return true;
		}
	}
	return false;
}

/* -1 where the program has no value. */
static int32_t value_at(struct golang *go, const struct function *function, uint32_t program,
			uint64_t address)
{
	struct step step;

	return run_program(go, function, program, address, &step) ? step.value : -1;
}

bool golang_span(struct golang *go, uint64_t address, struct go_span *span)
{
	struct function function;
	struct step step;
	const char *name;

	if (!find_function(go, address, &function) ||
	    !run_program(go, &function, function.record.frame_sizes, address, &step))
		return false;
	name = function_name(go, function.record.name);
	if (!name || step.value < 0)
		return false;
	*span = (struct go_span){ .end = step.end,
				  .name = name,
				  .frame_size = step.value,
				  .switches_stack =
					  get_word(go, function.pcdata - 4) & FLAG_WRITES_SP };
	return true;
}

static struct symbol describe(struct golang *go, const struct function *function, const char *name,
			      uint64_t address, const struct lookup *lookup)
{
	struct symbol symbol = { .name = intern_field(lookup->pool, name, SYMBOL_NAME_MAX - 1) };
	const struct go_header *header = &go->tables.header;
	int32_t file, line;
	const char *source;

	if (!lookup->lines)
		return symbol;
	file = value_at(go, function, function->record.files, address);
	line = value_at(go, function, function->record.lines, address);
	if (file < 0 || line <= 0)
		return symbol;
	source = get_string(
		go, header->file_names, header->programs,
		get_word(go, header->unit_files + ((uint64_t)function->record.unit + file) * 4));
	if (source) {
		symbol.source = intern_field(lookup->pool, source, SYMBOL_NAME_MAX - 1);
		symbol.line = line;
	}
	return symbol;
}

/* The function that is inlined at `address`, which then moves to its call. NULL if none is. */
static const char *leave_inlined(struct golang *go, const struct function *function,
				 uint64_t *address)
{
	bool is_old = go->tables.header.magic == GO_1_18;
	uint64_t funcdata = function->pcdata + function->record.pcdata_count * UINT64_C(4);
	struct {
		uint32_t name, call;
	} inlined; /* the part of runtime.inlinedCall that every version has */
	const char *name;
	uint32_t tree;
	int32_t node;

	if (!go->tables.funcdata || function->record.pcdata_count <= PCDATA_INLINE_INDEX ||
	    get_word(go, function->pcdata - 4) >> 24 <= FUNCDATA_INLINE_TREE)
		return NULL;
	tree = get_word(go, funcdata + FUNCDATA_INLINE_TREE * sizeof(tree));
	node = value_at(go, function,
			get_word(go, function->pcdata + PCDATA_INLINE_INDEX * sizeof(tree)),
			*address);
	if (tree == UINT32_MAX || node < 0 ||
	    !elffile_read_at(go->view.file,
			     go->tables.funcdata + tree +
				     (is_old ? node * UINT64_C(20) + 12 : node * UINT64_C(16) + 4),
			     &inlined, sizeof(inlined)))
		return NULL;
	name = inlined.name ? function_name(go, inlined.name) : NULL;
	if (!name || inlined.call >= function->end - function->start)
		return NULL;
	*address = function->start + inlined.call;
	return name;
}

size_t golang_lookup(struct golang *go, const struct lookup *lookup)
{
	uint64_t address = lookup->address;
	struct function function;
	struct go_span span;
	size_t count = 0;

	if (!golang_span(go, address, &span) || !find_function(go, address, &function))
		return 0;
	for (int depth = 0; depth < MAX_INLINED; depth++) {
		uint64_t inside = address;
		const char *name = leave_inlined(go, &function, &address);

		if (!name)
			break;
		count = lookup_add(lookup, count, describe(go, &function, name, inside, lookup));
	}
	return lookup_add(lookup, count, describe(go, &function, span.name, address, lookup));
}
