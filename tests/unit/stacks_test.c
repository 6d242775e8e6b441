// runs-on: host
/* Images, tables and the store, with this program as the target and no kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/store.h"
#include "stacks/tables.h"

#define OWN_FILE 0x1000
#define OWN_JIT (0x2000 | IMAGE_ANONYMOUS)
#define JIT_ADDRESS 0x7000
#define NO_PROCESS INT32_MAX
#define ROWS 65536
#define STORE_SIZE 4

static struct unwind_rule rules[MAX_RULES];
static __u32 rows[ROWS];
static __u64 boundaries[BOUNDARY_SLOTS];
static int chunks, flushes;
static struct images images;
static struct tables tables;
static struct stack_store store;
static struct mapping own_code;
static char map_path[32];

static bool set_chunk(UNUSED void *context, UNUSED uint64_t key, const struct unwind_chunk *place)
{
	chunks += place ? 1 : -1;
	return true;
}

static void flush(UNUSED void *context)
{
	flushes++;
}

static const char *name_address(UNUSED void *context, uint64_t address, UNUSED const char *inner)
{
	static const char *const names[] = { "bpf_get_stackid", "try_to_wake_up", "handle_softirqs",
					     "vfs_read" };

	return names[address];
}

static int find_own_code(struct dl_phdr_info *program, UNUSED size_t size, UNUSED void *context)
{
	for (const Elf64_Phdr *at = program->dlpi_phdr; !own_code.size; at++)
		if (at->p_type == PT_LOAD && at->p_flags & PF_X)
			own_code = (struct mapping){ program->dlpi_addr + at->p_vaddr, at->p_filesz,
						     at->p_offset, OWN_FILE };
	return 1;
}

static struct witness as_witness(pid_t pid)
{
	return (struct witness){ pid, pid };
}

/* The path leads nowhere, so only a live witness leads to the file. */
static void announce(uint64_t image, pid_t witness)
{
	struct stat about;

	assert_int_equal(stat("/proc/self/exe", &about), 0);
	images_add(&images,
		   &(struct image_record){
			   .mapping = { own_code.start, own_code.size, own_code.offset, image },
			   .witness = as_witness(witness),
			   .device = major(about.st_dev) << 20 | minor(about.st_dev),
			   .inode = about.st_ino,
			   .size = about.st_size,
			   .mtime_s = about.st_mtim.tv_sec,
			   .mtime_ns = about.st_mtim.tv_nsec,
			   .ctime_s = about.st_ctim.tv_sec,
			   .ctime_ns = about.st_ctim.tv_nsec,
			   .inner_pid = getpid(),
			   .uid = geteuid(),
			   .path = { .size = sizeof("gone"), .names = "gone" },
		   });
}

static int set_up(UNUSED void **state)
{
	chunks = flushes = 0;
	images = images_new((struct sym_paths){ .skip_dwarf = true }, (struct memory_reader){},
			    false);
	tables = tables_new(&images,
			    (struct rule_maps){ rules, rows, ROWS, 1024, set_chunk, flush, NULL });
	store = store_new(&images, (struct kernel_namer){ name_address, NULL }, boundaries,
			  STORE_SIZE);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	remove(map_path);
	store_free(&store);
	tables_free(&tables);
	images_free(&images);
	return 0;
}

static struct frame own_frame(void)
{
	return frame_in(&own_code, (uintptr_t)set_chunk);
}

static enum rule_kind own_rule(pid_t witness)
{
	return tables_rule(&tables, &own_code, as_witness(witness), own_frame().offset).kind;
}

static uint64_t add_stack(struct frame frame)
{
	return store_add_resumed(&store, &frame, 1, WALK_COMPLETE);
}

static const char *leaf_of(uint64_t id)
{
	return store_named(&store, id)->frames[0]->name;
}

static uint64_t loss_count(const char *name)
{
	struct report report = { .fields = json_object() };
	uint64_t count = 0;

	images_report_losses(&images, &report);
	vec_each(loss, &report.losses)
		count += streq(loss->kind->name, name) ? loss->count : 0;
	report_free(&report);
	return count;
}

static void forget(void)
{
	store_forget_unused(&store);
	images_forget_unused(&images);
	tables_make_room(&tables);
}

static void write_map(const char *name)
{
	autofclose FILE *map = fopen(map_path, "a");

	fprintf(map, "%x 10 %s\n", JIT_ADDRESS, name);
}

static void what_is_not_used_again_is_forgotten(UNUSED void **state)
{
	uint64_t id;

	announce(OWN_FILE, getpid());
	id = add_stack(own_frame());
	assert_int_not_equal(own_rule(getpid()), RULE_FRAME_POINTER);
	for (int i = 0; i < 3; i++) {
		assert_true(store_keep(&store, id));
		forget();
		assert_string_equal(leaf_of(id), "set_chunk");
		assert_int_equal(chunks, 1);
	}
	forget();
	forget();
	assert_false(store_keep(&store, id));
	assert_false(images_knows(&images, OWN_FILE));
	assert_int_equal(chunks, 0);
}

static void a_full_store_takes_only_what_it_has(UNUSED void **state)
{
	for (uint64_t offset = 0; offset < STORE_SIZE; offset++)
		assert_int_not_equal(add_stack((struct frame){ OWN_FILE, offset }), STACK_LOST);
	assert_int_equal(add_stack((struct frame){ OWN_FILE, STORE_SIZE }), STACK_LOST);
	assert_int_not_equal(add_stack((struct frame){ OWN_FILE, 0 }), STACK_LOST);
}

static void a_kernel_stack_loses_our_frames_and_is_cut_at_a_softirq(UNUSED void **state)
{
	store_add_kernel(&store, 1ULL << 63, (__u64[]){ 0, 1, 2, 3 }, 4);
	assert_string_equal(leaf_of(1ULL << 63), "try_to_wake_up");
	assert_int_equal(store_named(&store, 1ULL << 63)->depth, 3);
	assert_int_equal(store_interrupt(&store, 1ULL << 63).stack->depth, 2);
	assert_int_equal(boundaries[boundary_slot(2)], 2);
}

static void a_file_that_dead_witnesses_hid_gets_its_rules_and_names_later(UNUSED void **state)
{
	uint64_t id;

	announce(OWN_FILE, NO_PROCESS);
	id = add_stack(own_frame());
	for (int i = 0; i < 10; i++)
		assert_int_equal(own_rule(NO_PROCESS), RULE_FRAME_POINTER);
	assert_int_equal(chunks, 1);
	assert_string_equal(leaf_of(id), "gone");

	assert_true(images_retry(&images, now_ns()));
	tables_drop_provisional(&tables);
	assert_int_equal(chunks, 0);
	assert_int_equal(flushes, 1);
	assert_int_not_equal(own_rule(getpid()), RULE_FRAME_POINTER);
	assert_string_equal(leaf_of(id), "set_chunk");
}

static void a_shortage_is_not_damage_and_passes(UNUSED void **state)
{
	struct rlimit usual;
	uint64_t id;

	announce(OWN_FILE, getpid());
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
	id = add_stack(own_frame());
	setrlimit(RLIMIT_NOFILE, &usual);
	assert_string_equal(leaf_of(id), "gone");
	assert_int_equal(loss_count("damaged_files"), 0);
	assert_int_equal(loss_count("too_many_open_files"), 1);
	images_retry(&images, now_ns());
	assert_string_equal(leaf_of(id), "set_chunk");
}

static void rule_numbers_are_used_again(UNUSED void **state)
{
	announce(OWN_FILE, getpid());
	while (tables.rules.len < MAX_RULES)
		vec_push(&tables.rules, (struct unwind_rule){});
	own_rule(getpid());
	assert_int_equal(chunks, 0);
	forget();
	assert_int_equal(flushes, 1);
	own_rule(getpid());
	assert_int_equal(chunks, 1);
}

static void jit_code_is_named_once_its_map_has_it_and_keeps_that_name(UNUSED void **state)
{
	uint64_t id;

	announce(OWN_JIT, getpid());
	id = add_stack((struct frame){ OWN_JIT, JIT_ADDRESS });
	assert_string_equal(leaf_of(id), "[anon]");
	assert_int_equal(loss_count("refused_perf_maps"), 0);
	write_map("first");
	images_refresh(&images);
	assert_string_equal(leaf_of(id), "first");
	write_map("second");
	images_refresh(&images);
	store_keep(&store, id);
	forget();
	assert_string_equal(leaf_of(id), "first");
}

static void a_map_that_cannot_be_opened_is_not_taken_for_none(UNUSED void **state)
{
	struct rlimit usual;

	announce(OWN_JIT, getpid());
	write_map("first");
	images_refresh(&images);
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });
	images_refresh(&images);
	setrlimit(RLIMIT_NOFILE, &usual);
	assert_int_equal(loss_count("too_many_open_files"), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_is_not_used_again_is_forgotten),
		TEST(a_full_store_takes_only_what_it_has),
		TEST(a_kernel_stack_loses_our_frames_and_is_cut_at_a_softirq),
		TEST(a_file_that_dead_witnesses_hid_gets_its_rules_and_names_later),
		TEST(a_shortage_is_not_damage_and_passes),
		TEST(rule_numbers_are_used_again),
		TEST(jit_code_is_named_once_its_map_has_it_and_keeps_that_name),
		TEST(a_map_that_cannot_be_opened_is_not_taken_for_none),
	};

	dl_iterate_phdr(find_own_code, NULL);
	snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", getpid());
	remove(map_path);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
