// runs-on: host arm64-6.12
/* The rules and the stepping code, against libgcc's unwinder on this program's own stacks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <alloca.h>
#include <cmocka.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "base/util.h"
#include "unwind/resume.h"
#include "unwind/spans.h"

#define SAMPLES 150
#define MAX_DEPTH 64
#define STACK_BYTES 65536
#define TAG_BITS (UINT64_MAX << 48)

static VEC(struct mapping) mappings;
static VEC(struct objfile *) files; /* a mapping's image is twice its index here */
static const struct sym_paths no_paths;

static struct {
	volatile sig_atomic_t taken;
	void *truth[MAX_DEPTH];
	int depth;
	struct unwind_cursor cursor;
	char bytes[STACK_BYTES];
	size_t size;
} sample;

/* glibc's own: ASan wraps backtrace(), which adds a frame. */
int __backtrace(void **addresses, int size);

static const char *stack_top;
static unsigned int seed = 1;

static int add_object(struct dl_phdr_info *info, UNUSED size_t size, UNUSED void *context)
{
	const char *path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
	struct objfile *file;

	assert_int_equal(*path == '/' ? objfile_open_path(path, &no_paths, &file) :
					objfile_open_vdso(&no_paths, &file),
			 0);
	for (const Elf64_Phdr *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++)
		if (at->p_type == PT_LOAD && (at->p_flags & PF_X))
			vec_push(&mappings,
				 (struct mapping){ info->dlpi_addr + at->p_vaddr, at->p_memsz,
						   at->p_offset, 2 * files.len });
	vec_push(&files, file);
	return 0;
}

static int by_start(const void *a, const void *b)
{
	return compare(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

static int find_objects(UNUSED void **state)
{
	backtrace(sample.truth, MAX_DEPTH); /* its first call loads libgcc */
	dl_iterate_phdr(add_object, NULL);
	vec_sort(&mappings, by_start);
	return 0;
}

static struct unwind_rule rule_in(const span_list *spans, uint64_t offset)
{
	size_t last = spans->len - 1;

	while (spans->at[last].offset > offset)
		last--;
	return spans->at[last].rule;
}

static struct unwind_rule find_rule(UNUSED void *context, const struct mapping *mapping,
				    uint64_t offset)
{
	span_list spans = spans_of(files.at[mapping->image / 2], offset, offset + 1);
	struct unwind_rule rule = rule_in(&spans, offset);

	vec_free(&spans);
	return rule;
}

static struct stack_copy copy_of_sample(void)
{
	struct stack_copy copy = { .cursor = sample.cursor };

	vec_each(mapping, &mappings)
		vec_push(&copy.mappings, *mapping);
	stack_copy_add(&copy, sample.cursor.sp, sample.bytes, sample.size);
	return copy;
}

static uint64_t address_of(struct frame frame)
{
	vec_each(mapping, &mappings)
		if (mapping->image == frame.image && frame.offset - mapping->offset < mapping->size)
			return mapping->start + frame.offset - mapping->offset;
	return 0;
}

/* The walk starts in the trampoline that this returns to. The copy takes in ASan's red zones. */
__attribute__((no_sanitize("address"))) static void take_sample(UNUSED int number)
{
	const char *sp = __builtin_dwarf_cfa();

	sample.depth = __backtrace(sample.truth, MAX_DEPTH); /* safe once libgcc is loaded */
	sample.cursor = (struct unwind_cursor){
		.pc = (uintptr_t)__builtin_return_address(0) & ~TAG_BITS,
		.tag_bits = TAG_BITS,
		.sp = (uintptr_t)sp,
	};
	sample.size = MIN(stack_top - sp, STACK_BYTES);
	for (size_t i = 0; i < sample.size; i++)
		sample.bytes[i] = ((const volatile char *)sp)[i];
	sample.taken = true;
}

static int compare_as_text(const void *a, const void *b)
{
	char text[2][32];

	snprintf(text[0], sizeof(text[0]), "%g", *(const double *)a);
	snprintf(text[1], sizeof(text[1]), "%g", *(const double *)b);
	return strcmp(text[0], text[1]);
}

/* Both a variable size and an alignment: the compiler then needs an expression for the CFA. */
__attribute__((noinline)) static void busy(size_t count)
{
	_Alignas(128) volatile char aligned[128] = {};
	double *values = alloca(count * sizeof(*values));

	for (size_t i = 0; i < count; i++)
		values[i] = rand_r(&seed) / 7.0 + aligned[i % sizeof(aligned)];
	qsort(values, count, sizeof(*values), compare_as_text);
}

static void interrupt_somewhere(void)
{
	struct itimerval soon = { .it_value.tv_usec = 200 + rand_r(&seed) % 800 };

	sample.taken = false;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = take_sample }, NULL);
	setitimer(ITIMER_REAL, &soon, NULL);
	while (!sample.taken)
		busy(2 + rand_r(&seed) % 20);
}

static void agrees_with_libgcc_wherever_it_is_interrupted(UNUSED void **state)
{
	int compared = 0;

	for (int round = 0; round < SAMPLES; round++) {
		struct stack_copy copy;

		interrupt_somewhere();
		copy = copy_of_sample();
		assert_int_equal(resume_walk(&copy, &(struct resume_source){ .rule = find_rule }),
				 WALK_COMPLETE);
		assert_int_equal(copy.frames.at[0].image, IMAGE_SIGNAL);
		/* libgcc lists the handler too, and gives up in code without CFI. */
		if (sample.depth > 3) {
			assert_int_equal(copy.frames.len, sample.depth - 1);
			for (size_t i = 1; i < copy.frames.len; i++)
				assert_int_equal(address_of(copy.frames.at[i]) + (i > 1),
						 (uintptr_t)sample.truth[i + 1]);
			compared++;
		}
		stack_copy_free(&copy);
	}
	assert_true(compared > SAMPLES / 2);
}

static void a_short_copy_is_never_called_complete(UNUSED void **state)
{
	interrupt_somewhere();
	for (size_t size = 0; size < 1024; size += 40) {
		struct stack_copy copy;

		sample.size = size;
		copy = copy_of_sample();
		assert_int_not_equal(
			resume_walk(&copy, &(struct resume_source){ .rule = find_rule }),
			WALK_COMPLETE);
		stack_copy_free(&copy);
	}
}

static struct unwind_rule random_rule(UNUSED void *context, UNUSED const struct mapping *mapping,
				      UNUSED uint64_t offset)
{
	return (struct unwind_rule){
		.cfa_offset = rand_r(&seed) % 8 * 8,
		.ra_offset = -8,
		.kind = rand_r(&seed) % 64 ? RULE_CFI : rand_r(&seed),
		.cfa_form = rand_r(&seed) % 16 ? CFA_PLAIN : rand_r(&seed),
		.cfa_base = rand_r(&seed) % 16 ? BASE_SP : rand_r(&seed),
		.ra_base = rand_r(&seed) % 16 ? BASE_CFA : rand_r(&seed),
		.fp_base = rand_r(&seed) % 16 ? BASE_SAME : rand_r(&seed),
	};
}

static void any_rules_and_any_stack_end_the_walk(UNUSED void **state)
{
	const struct mapping code = { .start = 0x1000, .size = 0x1000 };
	size_t deepest = 0;

	for (int round = 0; round < 2000; round++) {
		struct stack_copy copy = {
			.cursor = { .pc = 0x1100, .sp = 0x8040, .fp = 0x8080, .interrupted = true }
		};
		uint64_t words[512];

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = (rand_r(&seed) % 32 ? 0x1008 : 0x8000) + rand_r(&seed) % 500 * 8;
		vec_push(&copy.mappings, code);
		stack_copy_add(&copy, 0x8000, words, sizeof(words));
		assert_in_range(resume_walk(&copy, &(struct resume_source){ .rule = random_rule }),
				WALK_COMPLETE, WALK_ASTRAY);
		assert_in_range(copy.frames.len, 1, MAX_USER_FRAMES);
		deepest = MAX(deepest, copy.frames.len);
		stack_copy_free(&copy);
	}
	assert_true(deepest > 10);
}

static struct unwind_rule by_frame_record(UNUSED void *context,
					  UNUSED const struct mapping *mapping, uint64_t offset)
{
	return (struct unwind_rule){ .kind = offset < 0x200 ? RULE_FRAME_RECORD : RULE_END };
}

static void return_addresses_are_signed_in_all_bits_above_the_address_space(UNUSED void **state)
{
	static const int sizes[] = { 39, 42, 47, 48, 52 };

	if (!RETURNS_ARE_TAGGED)
		skip();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const uint64_t tag_bits = UINT64_MAX << sizes[i], code = ~tag_bits - 0xfff;
		const uint64_t record[] = { 0, (code + 0x300) | (tag_bits & ~(UINT64_C(1) << 55)) };
		struct stack_copy copy = {
			.cursor = { .pc = code + 0x100, .fp = 0x8000, .tag_bits = tag_bits }
		};

		vec_push(&copy.mappings, (struct mapping){ .start = code, .size = 0x1000 });
		stack_copy_add(&copy, 0x8000, record, sizeof(record));
		assert_int_equal(
			resume_walk(&copy, &(struct resume_source){ .rule = by_frame_record }),
			WALK_COMPLETE);
		assert_int_equal(copy.frames.at[1].offset, 0x2ff);
		stack_copy_free(&copy);
	}
}

static void rules_do_not_depend_on_where_a_chunk_starts(UNUSED void **state)
{
	for (int round = 0; round < 60; round++) {
		const struct mapping *mapping = &mappings.at[rand_r(&seed) % mappings.len];
		uint64_t from = mapping->offset + rand_r(&seed) % mapping->size;
		span_list spans = spans_of(files.at[mapping->image / 2], from, from + 2048);

		assert_int_equal(spans.at[0].offset, from);
		for (size_t i = 1; i < spans.len; i++) {
			struct unwind_rule alone = find_rule(NULL, mapping, spans.at[i].offset);

			assert_in_range(spans.at[i].offset, spans.at[i - 1].offset + 1,
					from + 2047);
			assert_memory_equal(&alone, &spans.at[i].rule, sizeof(alone));
		}
		vec_free(&spans);
	}
}

static void rules_of_several_chunks_are_those_of_each(UNUSED void **state)
{
	vec_each(mapping, &mappings) {
		uint64_t from = mapping->offset, size = MIN(mapping->size, 4 * CHUNK_SIZE);
		span_list spans = spans_of(files.at[mapping->image / 2], from, from + size);

		assert_int_equal(spans.at[0].offset, from);
		for (int round = 0; round < 10; round++) {
			uint64_t offset = from + rand_r(&seed) % size;
			struct unwind_rule alone = find_rule(NULL, mapping, offset);
			struct unwind_rule together = rule_in(&spans, offset);

			assert_memory_equal(&alone, &together, sizeof(alone));
		}
		vec_free(&spans);
	}
}

int main(UNUSED int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_libgcc_wherever_it_is_interrupted),
		cmocka_unit_test(a_short_copy_is_never_called_complete),
		cmocka_unit_test(any_rules_and_any_stack_end_the_walk),
		cmocka_unit_test(return_addresses_are_signed_in_all_bits_above_the_address_space),
		cmocka_unit_test(rules_of_several_chunks_are_those_of_each),
		cmocka_unit_test(rules_do_not_depend_on_where_a_chunk_starts),
	};

	stack_top = (const char *)argv;
	return cmocka_run_group_tests(tests, find_objects, NULL);
}
