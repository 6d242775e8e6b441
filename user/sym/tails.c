#include "sym/tails.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/cfi.h"
#include "sym/dynamic.h"
#include "sym/exports.h"
#include "sym/instruction.h"

/* A file that exports more is no C library, and its names are not worth reading. */
#define MOST_EXPORTS 8192
#define LONGEST_CODE 2048

static const struct {
	const char *function, *tail;
} jumpers[] = {
	{ "pthread_join", "pthread_join@tail" },
	{ "pthread_mutex_lock", "pthread_mutex_lock@tail" },
	{ "pthread_mutex_timedlock", "pthread_mutex_timedlock@tail" },
};

static void follow_jumps(struct tails *tails, struct elf_file *elf, const Elf64_Sym *from,
			 const char *name)
{
	struct instruction instruction;
	uint8_t code[LONGEST_CODE];

	if (from->st_size > sizeof(code) ||
	    !elffile_read_at(elf, from->st_value, code, from->st_size))
		return;
	for (size_t at = 0; at < from->st_size; at += instruction.size) {
		struct tail tail = { .name = name };

		instruction = arch_decode(code, at, from->st_size);
		if (!instruction.is_direct ||
		    (instruction.flow != FLOW_JUMP && instruction.flow != FLOW_BRANCH))
			continue;
		tail.start = from->st_value + at + instruction.distance;
		/* The unwind tables say where a function begins and ends. */
		if (tail.start - from->st_value < from->st_size ||
		    cfi_next_function(elf, tail.start - 1) != tail.start)
			continue;
		tail.end = cfi_next_function(elf, tail.start);
		if (tail.end != UINT64_MAX)
			vec_push(&tails->found, tail);
	}
}

static void load(struct tails *tails, struct elf_file *elf)
{
	cleanup_with(exports_free) struct exports exports = {};
	struct symbol_section section;

	tails->is_loaded = true;
	if (elf->header.e_machine != arch_machine || !dynamic_symbols(elf, &section) ||
	    symbol_count(&section) > MOST_EXPORTS)
		return;
	exports = exports_load(elf);
	for (size_t i = 0; i < ARRAY_SIZE(jumpers); i++) {
		const Elf64_Sym *function = exports_find(&exports, jumpers[i].function);

		if (function)
			follow_jumps(tails, elf, function, jumpers[i].tail);
	}
}

const char *tail_name(struct tails *tails, struct elf_file *elf, uint64_t address)
{
	if (!tails->is_loaded)
		load(tails, elf);
	vec_each(tail, &tails->found)
		if (address >= tail->start && address < tail->end)
			return tail->name;
	return NULL;
}

void tails_close(struct tails *tails)
{
	vec_free(&tails->found);
	tails->is_loaded = false;
}
