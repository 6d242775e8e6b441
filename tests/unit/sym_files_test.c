// runs-on: host
/* Paths and reads, directly and through the reader, against the kernel's own answers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "sym/files/files.h"
#include "sym/files/reader.h"

#define PATHS 2000
#define READS 500
#define FILE_SIZE (3 * READER_DATA_SIZE + 17)

static char top[] = "/tmp/files-test-XXXXXX";
static unsigned char contents[FILE_SIZE];
static unsigned short seed[3] = { 1, 2, 3 };

static size_t below(size_t limit)
{
	return (size_t)nrand48(seed) % limit;
}

/* Links that lead up, out, to the root and in a circle. */
static void make_tree(void)
{
	static const char *const links[][2] = { { "../..", "d/up" }, { "/d", "d/d/abs" },
						{ "d/d", "in" },     { "loop", "loop" },
						{ "/", "d/root" },   { "../f", "d/f" } };
	autofclose FILE *file = NULL;

	assert_true(mkdtemp(top) && !chdir(top) && !mkdir("d", 0700) && !mkdir("d/d", 0700));
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		assert_int_equal(symlink(links[i][0], links[i][1]), 0);
	for (size_t i = 0; i < FILE_SIZE; i++)
		contents[i] = below(256);
	file = fopen("f", "w");
	assert_int_equal(fwrite(contents, FILE_SIZE, 1, file), 1);
}

/* The inode that a handle names, or the handle's error. */
static int64_t inode_of(int handle)
{
	autoclose_file int owned = handle;
	struct stat about;

	return file_stat(owned, &about) ?: (int64_t)about.st_ino;
}

static int64_t kernels_answer(const char *path, uint64_t resolve)
{
	struct open_how how = { .flags = O_PATH, .resolve = resolve };
	int fd;

	do /* a rename anywhere can disturb a ".." */
		fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return inode_of(fd < 0 ? -errno : fd);
}

static void paths_lead_where_the_kernel_would_go(UNUSED void **state)
{
	static const char *const names[] = { "d",   "d",  "d",	  "..",	  ".", "up",
					     "abs", "in", "root", "loop", "f", "none" };
	autoclose_file int root = file_resolve(top, 0);
	size_t found = 0;

	if (kernels_answer(".", 0) < 0)
		skip();
	for (int i = 0; i < PATHS; i++) {
		char path[64] = "", *end = path;
		int64_t inside;

		for (size_t left = 1 + below(5); left; left--)
			end = stpcpy(stpcpy(end, end == path ? "" : "/"),
				     names[below(ARRAY_SIZE(names))]);
		inside = kernels_answer(path, RESOLVE_IN_ROOT);
		found += inside > 0;
		assert_int_equal(inode_of(file_resolve_inside(root, path)), inside);
		assert_int_equal(inode_of(file_resolve(path, 0)), kernels_answer(path, 0));
	}
	assert_true(found > PATHS / 10);
}

static void reads_give_the_files_bytes(UNUSED void **state)
{
	static unsigned char got[FILE_SIZE];
	autoclose_file int handle = file_open_regular(file_resolve("d/f", 0));

	for (int i = 0; i < READS; i++) {
		size_t size = below(i % 50 ? 20000 : FILE_SIZE);
		size_t offset = i % 7 ? below(FILE_SIZE) : FILE_SIZE - below(100);
		size_t there = MIN(size, FILE_SIZE - offset);

		assert_int_equal(file_read(handle, offset, got, size, NULL), there);
		assert_true(memcmp(got, contents + offset, there) == 0);
	}
}

static int remove_entry(const char *path, UNUSED const struct stat *about, UNUSED int kind,
			UNUSED struct FTW *place)
{
	return remove(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_lead_where_the_kernel_would_go),
		cmocka_unit_test(reads_give_the_files_bytes),
	};
	int failed;

	make_tree();
	failed = cmocka_run_group_tests_name("directly", tests, NULL, NULL);
	failed += reader_start() ? 1 :
				   cmocka_run_group_tests_name("by the reader", tests, NULL, NULL);
	reader_stop();
	file_forget_reader();
	nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return failed;
}
