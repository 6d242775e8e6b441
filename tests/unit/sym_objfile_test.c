/* Names, against fixtures that print their own: see tests/workloads/sym/mark.h. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/objfile.h"

static char scratch[] = "/tmp/sym-test-XXXXXX";
static const struct sym_paths paths = { .debug_dir = "debug" };

struct fixture {
	struct mapped_file mapped;
	int input;
	size_t count;
	uint64_t offsets[4];
	char truth[4][256];
};

static void shell(const char *command)
{
	assert_int_equal(system(command), 0); // NOLINT(cert-env33-c): fixed commands
}

static void find_mapping(struct mapped_file *mapped, uint64_t address)
{
	autofree char *path = xasprintf("/proc/%d/maps", mapped->pid);
	autofclose FILE *maps = fopen(path, "r");
	char line[512], *at;

	while (address < mapped->start || address >= mapped->end) {
		assert_non_null(fgets(line, sizeof(line), maps));
		mapped->start = strtoull(line, &at, 16);
		mapped->end = strtoull(at + 1, &at, 16);
		mapped->offset = strtoull(at + strlen(" r-xp "), NULL, 16);
	}
}

/* Runs `prepare`, which makes ./prog out of the fixtures in $F, and starts that. */
static struct fixture start(const char *prepare)
{
	struct fixture fixture = { .mapped = { .path = "prog", .path_in_root = "prog" } };
	struct mapped_file *mapped = &fixture.mapped;
	autofclose FILE *output = NULL;
	char line[256], *rest;
	struct stat about;
	int in[2], out[2];

	shell("rm -rf prog* debug");
	shell(prepare);
	assert_int_equal(pipe2(in, O_CLOEXEC) | pipe2(out, O_CLOEXEC) | stat("prog", &about), 0);
	mapped->inode = about.st_ino;
	mapped->size = about.st_size;
	mapped->mtime = about.st_mtim;
	mapped->ctime = about.st_ctim;
	mapped->device = about.st_dev;
	mapped->pid = fork();
	if (!mapped->pid) {
		dup2(in[0], 0);
		dup2(out[1], 1);
		_exit(execl("./prog", "prog", NULL));
	}
	close(in[0]);
	close(out[1]);
	fixture.input = in[1];
	output = fdopen(out[0], "r");
	while (fgets(line, sizeof(line), output) && line[0] != '\n') {
		uint64_t address = strtoull(line, &rest, 16);

		find_mapping(mapped, address);
		fixture.offsets[fixture.count] = address - mapped->start + mapped->offset;
		memcpy(fixture.truth[fixture.count++], rest, strcspn(rest, "\n"));
	}
	assert_int_equal(fixture.count, 2);
	return fixture;
}

static void stop(struct fixture *fixture)
{
	close(fixture->input);
	waitpid(fixture->mapped.pid, NULL, 0);
}

static const char *describe(struct objfile *file, uint64_t offset)
{
	static char text[1024];
	struct symbol symbols[4];
	struct pool pool = {};
	size_t count = objfile_symbolize(file, offset, true, &pool, symbols, 4), at = 0;

	text[0] = '\0';
	for (size_t i = 0; i < count; i++)
		at += sprintf(text + at, "\t%.200s@%u", symbols[i].name, symbols[i].line);
	pool_free(&pool);
	return text;
}

static struct objfile *open_running(const char *prepare, struct fixture *fixture)
{
	struct objfile *file;

	*fixture = start(prepare);
	assert_int_equal(objfile_open_mapped(&fixture->mapped, &paths, NULL, &file), 0);
	stop(fixture);
	return file;
}

#define SPLIT "objcopy --only-keep-debug prog prog.debug && strip prog && "
#define LINK "objcopy --add-gnu-debuglink=prog.debug prog"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): commands are joined from pieces
static void names_and_lines_outlive_process_and_file(void **state UNUSED)
{
	static const char *const builds[] = {
		"cp $F/c-gcc prog",
		"cp $F/c-clang prog",
		"cp $F/c-dwarf4 prog",
		"cp $F/c-static prog",
		"cp $F/c-zlib prog",
		"cp $F/cxx-gcc prog",
		"cp $F/cxx-clang prog",
		"cp $F/cxx-lto prog",
		"cp $F/go-plain prog",
		"cp $F/go-pie prog",
		"cp $F/go-lld prog",
		"objcopy --compress-debug-sections=zstd $F/c-gcc prog",
		"cp $F/c-no-id prog && " SPLIT LINK,
		"cp $F/cxx-gcc prog && cp prog prog2 && dwz -m prog.dwz prog prog2",
		"cp $F/c-gcc prog && " SPLIT
		"id=$(readelf -n prog | sed -n 's,.*ID: \\(..\\),\\1/,p') "
		"&& install -D prog.debug debug/.build-id/$id.debug",
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct fixture fixture;
		struct objfile *file = open_running(builds[i], &fixture);

		unlink("prog");
		for (size_t k = 0; k < fixture.count; k++)
			assert_string_equal(describe(file, fixture.offsets[k]), fixture.truth[k]);
		assert_false(objfile_damaged(file));
		objfile_free(file);
	}
}

static void symbols_alone_never_give_a_wrong_name(void **state UNUSED)
{
	static const char *const builds[][2] = {
		{ "strip -o prog $F/c-gcc", "" },
		{ "llvm-objcopy --strip-sections $F/c-gcc prog", "" },
		{ "cp $F/c-no-id prog && " SPLIT LINK " && echo >> prog.debug", "" },
		{ "cp $F/c-gcc prog && " SPLIT LINK " && cp $F/c-dwarf4 prog.debug", "" },
		{ "cp $F/c-gcc prog && " SPLIT LINK " && rm prog.debug && mkfifo prog.debug", "" },
		{ "cp $F/c-gcc prog && " SPLIT "strip -g prog.debug && xz prog.debug && "
		  "objcopy --add-section .gnu_debugdata=prog.debug.xz prog",
		  "\thidden@0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct fixture fixture;
		struct objfile *file = open_running(builds[i][0], &fixture);

		assert_non_null(objfile_eh_frame(file));
		assert_string_equal(describe(file, fixture.offsets[0]), "\texported@0");
		assert_string_equal(describe(file, fixture.offsets[1]), builds[i][1]);
		objfile_free(file);
	}
}
// NOLINTEND(bugprone-suspicious-missing-comma)

/* The C library has aliases, stubs and functions inside others. */
static void a_name_holds_for_as_long_as_is_promised(UNUSED void **state)
{
	static const struct sym_paths no_dwarf = { .skip_dwarf = true };
	uint64_t promised_to = 0, kept = 0;
	const char *promised = NULL;
	struct code_segment text;
	struct objfile *file;
	struct pool pool = {};
	Dl_info libc;

	assert_true(dladdr(stdout, &libc));
	assert_int_equal(objfile_open_path(libc.dli_fname, &no_dwarf, &file), 0);
	assert_true(objfile_segment(file, 0, &text));
	for (uint64_t at = text.offset; at < text.offset + MIN(text.size, 200000); at++) {
		struct symbol symbol = {};

		objfile_symbolize(file, at, false, &pool, &symbol, 1);
		if (at < promised_to) {
			assert_ptr_equal(symbol.name, promised);
			kept++;
		} else {
			promised = symbol.name;
			promised_to = at + objfile_same_for(file, at);
		}
	}
	assert_true(kept > 10000);
	pool_free(&pool);
	objfile_free(file);
}

static void changed_files_are_not_believed(void **state UNUSED)
{
	struct fixture fixture;
	struct objfile *file = open_running("strip -o prog $F/c-gcc", &fixture);

	shell("cp $F/cxx-gcc prog");
	assert_string_equal(describe(file, fixture.offsets[0]), "");
	assert_true(objfile_damaged(file));
	objfile_free(file);
	assert_int_equal(objfile_open_mapped(&fixture.mapped, &paths, NULL, &file), -ESTALE);
}

/* As in two snapshots, or two images that were built alike, where one is mounted in our view. */
static void a_twin_on_another_device_is_not_believed(void **state UNUSED)
{
	struct fixture fixture;
	struct objfile *file = open_running("cp $F/c-no-id prog", &fixture);

	objfile_free(file);
	fixture.mapped.device++;
	fixture.mapped.ctime.tv_sec--;
	assert_int_equal(objfile_open_mapped(&fixture.mapped, &paths, NULL, &file), -ESTALE);
}

static int read_child(void *child, const struct mapped_file *file UNUSED, uint64_t address,
		      void *to, size_t size)
{
	struct iovec here = { to, size }, there = { (void *)address, size };

	return process_vm_readv(*(pid_t *)child, &here, 1, &there, 1, 0) == (ssize_t)size ? 0 :
											    -EFAULT;
}

static void rebuilt_from_memory(void **state UNUSED)
{
	static const char *const builds[] = { "cp $F/c-gcc prog", "cp $F/c-clang prog",
					      "cp $F/c-no-id prog", "cp $F/go-plain prog" };

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct fixture fixture = start(builds[i]);
		struct memory_reader memory = { read_child, &fixture.mapped.pid };
		struct mapped_file hidden = fixture.mapped;
		struct objfile *file;

		hidden.pid = INT32_MAX;
		unlink("prog");
		assert_int_equal(objfile_open_mapped(&hidden, &paths, &memory, &file), 0);
		stop(&fixture);
		assert_true(objfile_is_go(file) || objfile_eh_frame(file));
		assert_string_equal(describe(file, fixture.offsets[0]),
				    objfile_is_go(file) ? fixture.truth[0] : "\texported@0");
		objfile_free(file);
	}
}

static void mutated_files_do_no_harm(void **state UNUSED)
{
	struct fixture fixture = start("cp $F/cxx-gcc prog");
	size_t size = fixture.mapped.size, named = 0, damaged = 0;
	autofree uint8_t *bytes = xcalloc(size, 1);
	autoclose int in = open("prog", O_RDONLY);
	autoclose int out = open("prog.bad", O_WRONLY | O_CREAT, 0600);
	unsigned int seed = 1;

	stop(&fixture);
	for (int round = 0; round < 2000; round++) {
		struct objfile *file;

		assert_int_equal(pread(in, bytes, size, 0), size);
		for (int i = 0; i <= round % 64; i++)
			bytes[rand_r(&seed) % size] = rand_r(&seed);
		assert_int_equal(pwrite(out, bytes, size, 0), size);
		if (objfile_open_path("prog.bad", &paths, &file) < 0)
			continue;
		objfile_eh_frame(file);
		describe(file, fixture.offsets[1]);
		named += *describe(file, fixture.offsets[0]) != '\0';
		damaged += objfile_damaged(file);
		objfile_free(file);
	}
	assert_true(named > 0 && damaged > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_and_lines_outlive_process_and_file),
		cmocka_unit_test(symbols_alone_never_give_a_wrong_name),
		cmocka_unit_test(a_name_holds_for_as_long_as_is_promised),
		cmocka_unit_test(changed_files_are_not_believed),
		cmocka_unit_test(a_twin_on_another_device_is_not_believed),
		cmocka_unit_test(rebuilt_from_memory),
		cmocka_unit_test(mutated_files_do_no_harm),
	};
	autofree char *workloads = realpath(getenv("WORKLOADS") ?: "build/tests/workloads", NULL);
	autofree char *fixtures = xasprintf("%s/sym", workloads ?: ".");
	int failed;

	if (setenv("F", fixtures, 1) < 0 || !mkdtemp(scratch) || chdir(scratch) < 0)
		return 1;
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	shell("rm -rf prog* debug");
	rmdir(scratch);
	return failed;
}
