#include "loader/in_place.h"

#include "abi/in_place.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "loader/features.h"
#include "loader/kernel.h"

/*
 * The programs cannot just declare the function as weak. Where it is missing, libbpf 1.1 searches
 * the modules for it, and fails without CAP_SYS_ADMIN.
 */
static void fill_in_casts(char *object, size_t size)
{
	const struct bpf_insn placeholder = { .code = BPF_JMP | BPF_CALL, .imm = CAST_PLACEHOLDER };
	const struct bpf_insn cast = kernel_call_of("bpf_rdonly_cast");

	for (char *at = object; (at = memmem(at, object + size - at, &placeholder, sizeof(cast)));)
		memcpy(at, &cast, sizeof(cast));
}

int in_place_open(const struct probes *probes, struct bpf_object_skeleton *skeleton)
{
	const void *built_in = skeleton->data;
	autofree char *copy = NULL;
	int err;

	/* The types in another file need not have the numbers that the kernel has for them. */
	if (!streq(probes->open_options.btf_custom_path, SYSFS_TYPES) ||
	    !kernel_has(FEATURE_READS_IN_PLACE))
		return bpf_object__open_skeleton(skeleton, &probes->open_options);
	skeleton->data = copy = xmemdup(built_in, skeleton->data_sz);
	fill_in_casts(copy, skeleton->data_sz);
	err = bpf_object__open_skeleton(skeleton, &probes->open_options);
	skeleton->data = built_in;
	if (err)
		return err;
	return bpf_map__set_initial_value(
		bpf_object__find_map_by_name(*skeleton->obj, IN_PLACE_SECTION), &(bool){ true },
		sizeof(bool));
}
