#include <fcntl.h>

#include "base/cleanup.h"
#include "fuzz.h"
#include "sym/elffile.h"
#include "unwind/derive.h"
#include "unwind/resume.h"
#include "unwind/spans.h"

#define SEGMENTS 2
#define PLACES 32
#define CODE 0x10000
#define STACK 0x80000
#define GO_PROGRAM "go-program" /* scripts/fuzz puts it there */

static const struct sym_paths in_scratch = { .symfs = ".", .debug_dir = "." };

/* Calls visit() for the first bytes of each of the first segments. */
static void visit_code(const char *path, uint64_t bytes,
		       void (*visit)(struct objfile *file, uint64_t from, uint64_t to))
{
	struct code_segment segment;
	struct objfile *file;

	if (objfile_open_path(path, &in_scratch, &file))
		return;
	for (size_t i = 0; i < SEGMENTS && objfile_segment(file, i, &segment); i++)
		if (segment.size && segment.offset < INT64_MAX)
			visit(file, segment.offset, segment.offset + MIN(segment.size, bytes));
	objfile_free(file);
}

static void make_rules(struct objfile *file, uint64_t from, uint64_t to)
{
	span_list spans = spans_of(file, from, to);

	require(spans.len && spans.at[0].offset == from);
	for (size_t i = 1; i < spans.len; i++)
		require(spans.at[i].offset > spans.at[i - 1].offset && spans.at[i].offset < to);
	vec_free(&spans);
}

static void find_names(struct objfile *file, uint64_t from, uint64_t to)
{
	struct symbol symbols[4];
	struct pool pool = {};

	for (uint64_t at = from; at < to; at += (to - from) / PLACES + 1) {
		size_t count =
			objfile_symbolize(file, at, true, &pool, symbols, ARRAY_SIZE(symbols));

		require(count <= ARRAY_SIZE(symbols));
		for (size_t i = 0; i < count; i++)
			require(symbols[i].name);
	}
	pool_free(&pool);
}

void fuzz_unwind(struct fuzz_input input)
{
	visit_code(fuzz_write("input", input), 1024, make_rules);
}

void fuzz_code(struct fuzz_input input)
{
	span_list spans = derive_spans(input.bytes, input.size);

	require(!input.size || (spans.len && spans.at[0].offset == 0));
	for (size_t i = 1; i < spans.len; i++)
		require(spans.at[i].offset > spans.at[i - 1].offset &&
			spans.at[i].offset < input.size);
	vec_free(&spans);
}

void fuzz_elf(struct fuzz_input input)
{
	visit_code(fuzz_write("input", input), 1024, find_names);
}

static void read_go(struct objfile *file, uint64_t from, uint64_t to)
{
	make_rules(file, from, to);
	find_names(file, from, to);
}

/* The first functions' entries come first in each of the parts that the table's header lists. */
static VEC(uint64_t) go_parts;

static void find_go_parts(void)
{
	const Elf64_Shdr *table;
	struct elf_file *elf;
	uint64_t header[9];

	require(elffile_open(open(GO_PROGRAM, O_RDONLY | O_CLOEXEC), &elf) == 0);
	table = elffile_section(elf, ".gopclntab");
	require(table && elffile_read(elf, table->sh_offset, header, sizeof(header)));
	vec_push(&go_parts, table->sh_offset);
	for (size_t i = 4; i < ARRAY_SIZE(header); i++)
		vec_push(&go_parts, table->sh_offset + header[i]);
	/* The functions' records follow their index. */
	vec_push(&go_parts, table->sh_offset + header[8] + header[1] * 8);
	elffile_free(elf);
}

/* The smallest Go program has a megabyte, so the input is a list of changes to its tables. */
void fuzz_go(struct fuzz_input input)
{
	autoclose int fd = open(GO_PROGRAM, O_RDWR | O_CLOEXEC);
	struct change {
		off_t offset;
		uint8_t old;
	} changes[64];
	size_t count = MIN(input.size / 4, ARRAY_SIZE(changes));

	if (!go_parts.len)
		find_go_parts();
	for (size_t i = 0; i < count; i++) {
		const uint8_t *word = input.bytes + 4 * i;

		changes[i].offset =
			(off_t)go_parts.at[word[0] % go_parts.len] + word[1] + 256 * (word[2] % 8);
		require(pread(fd, &changes[i].old, 1, changes[i].offset) == 1);
		require(pwrite(fd, &word[3], 1, changes[i].offset) == 1);
	}
	visit_code(GO_PROGRAM, 4096, read_go);
	while (count--)
		require(pwrite(fd, &changes[count].old, 1, changes[count].offset) == 1);
}

struct scene {
	struct unwind_rule rules[4];
	uint8_t interrupted, registers[REGISTER_COUNT];
	uint16_t stack[128];
};

static struct unwind_rule scene_rule(void *context, UNUSED const struct mapping *mapping,
				     uint64_t offset)
{
	const struct scene *scene = context;

	return scene->rules[offset % ARRAY_SIZE(scene->rules)];
}

/* Any rules on any stack. Most words point into the code or the stack, so that walks get far. */
void fuzz_resume(struct fuzz_input input)
{
	struct stack_copy copy = { .cursor = { .pc = CODE + 1, .sp = STACK, .fp = STACK + 64 } };
	struct scene scene = {};
	uint64_t words[ARRAY_SIZE(scene.stack)];

	memcpy(&scene, input.bytes, MIN(input.size, sizeof(scene)));
	copy.cursor.interrupted = scene.interrupted & 1;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		copy.cursor.registers[i] = STACK + 8 * scene.registers[i];
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		const uint64_t bases[] = { CODE + 1, STACK, 0, UINT64_MAX - 0x3fff };

		words[i] = bases[scene.stack[i] >> 14] + (scene.stack[i] & 0x3fff);
	}
	vec_push(&copy.mappings, (struct mapping){ .start = CODE, .size = 0x4000 });
	stack_copy_add(&copy, STACK, words, sizeof(words));
	require(resume_walk(&copy, &(struct resume_source){ .rule = scene_rule,
							    .context = &scene }) != WALK_ON);
	require(copy.frames.len <= MAX_USER_FRAMES);
	stack_copy_free(&copy);
}
