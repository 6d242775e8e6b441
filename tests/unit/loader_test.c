/* Names of kernel code that comes and goes, and paths of cgroups. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <bpf/bpf.h>
#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/cgroups.h"
#include "loader/ksyms.h"
#include "loader/probes.h"

#define PATIENCE_NS (60 * NS_PER_S)

/* Returns its descriptor. `*address` is 0 where the kernel hides it. */
static int load_program(const char *name, uint64_t *address)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)address };
	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, name, "GPL", nothing,
			       ARRAY_SIZE(nothing), NULL);

	*address = 0;
	if (fd >= 0)
		bpf_obj_get_info_by_fd(fd, &info, &(__u32){ sizeof(info) });
	return fd;
}

/* A BPF program comes and goes as a module does, and needs no change to the machine. */
static void a_name_goes_with_its_code(UNUSED void **state)
{
	uint64_t address, deadline = now_ns() + PATIENCE_NS;
	autoclose int program = load_program("short_lived", &address);
	struct probes probes = {};
	struct ksyms *ksyms;
	bool was_named;

	if (!address)
		skip(); /* it needs root, and a kernel that shows addresses */
	assert_int_equal(probes_prepare(&probes, NULL), 0);
	assert_int_equal(ksyms_open(&ksyms), 0);
	was_named = has_suffix(ksyms_name(ksyms, address), "_short_lived");
	close_at(&program);
	while (has_suffix(ksyms_name(ksyms, address), "_short_lived")) {
		assert_true(now_ns() < deadline);
		usleep(1000);
	}
	ksyms_close(ksyms);
	if (!was_named)
		skip(); /* net.core.bpf_jit_kallsyms is 0 */
}

static void levels_join_into_paths_from_the_root(UNUSED void **state)
{
	cleanup_with(cgroup_names_free) struct cgroup_names names = { .root_id = 2 };

	cgroup_names_add_level(&names, 4, 3, "b");
	cgroup_names_add_level(&names, 3, 2, "a");
	cgroup_names_add_level(&names, 2, 1, "container");
	cgroup_names_add_level(&names, 1, 0, "");
	cgroup_names_add_level(&names, 5, 1, "other");
	cgroup_names_add_level(&names, 6, 9, "orphan");
	cgroup_names_add_level(&names, 7, 3, "b");
	assert_string_equal(cgroup_path(&names, 4), "/a/b");
	assert_ptr_equal(cgroup_path(&names, 7), cgroup_path(&names, 4));
	assert_string_equal(cgroup_path(&names, 2), "/");
	assert_string_equal(cgroup_path(&names, 5), "[outside]/other");
	assert_string_equal(cgroup_path(&names, 6), "[cgroup 9]/orphan");
	assert_null(cgroup_path(&names, 9));
	assert_string_equal(cgroup_path_or_id(&names, 9), "[cgroup 9]");
}

static void only_cgroups_in_use_are_kept(UNUSED void **state)
{
	cleanup_with(cgroup_names_free) struct cgroup_names names = {};
	const struct cgroup_record whole = { .id = 8, .path = { .size = 4, .names = "y\0x" } };

	cgroup_names_add(&names, &whole);
	cgroup_names_add(&names, &(struct cgroup_record){ .id = 1 });
	cgroup_names_add_level(&names, 9, 8, "z");
	assert_string_equal(cgroup_path(&names, 1), "/");
	for (int report = 0; report < 3; report++) {
		cgroup_names_forget(&names);
		assert_string_equal(cgroup_path(&names, 9), "/x/y/z");
	}
	assert_null(cgroup_path(&names, 1));
	assert_string_equal(cgroup_path(&names, 8), "/x/y");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_goes_with_its_code),
		cmocka_unit_test(levels_join_into_paths_from_the_root),
		cmocka_unit_test(only_cgroups_in_use_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
