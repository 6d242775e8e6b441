#include "loader/probes.h"

#include <bpf/bpf.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "abi/target.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "loader/iterator.h"
#include "loader/kernel.h"
#include "loader/maps.h"
#include "sys/caps.h"
#include "sys/descriptors.h"

#define QUIESCE_FALLBACK_US 20000
#define MAX_CPUS 8192 /* the most that a kernel can be built for */

static const struct loss_kind no_thread_state = {
	"no_thread_state",
	"the kernel had no memory for a thread's state, so events of that thread were missed; "
	"free some memory",
};

static const struct loss_kind target_too_deep = {
	"target_too_deep",
	"threads lay more than 31 cgroups or 4,095 generations down, and may have been left out; "
	"name a target that is nearer to them",
};

static const struct loss_kind recursion = {
	"recursion_misses",
	"events came while their program was already running on that CPU, and the kernel "
	"skipped them; nothing to do unless they are many",
};

PRINTF(2, 0)
static int on_libbpf_log(UNUSED enum libbpf_print_level level, const char *format, va_list args)
{
	if (log_is_verbose())
		log_verbatim(format, args);
	return 0;
}

int probes_prepare(struct probes *probes, const char *btf)
{
	libbpf_set_print(on_libbpf_log);
	probes->open_options = (struct bpf_object_open_opts){
		.sz = sizeof(probes->open_options),
		/*
		 * Without a file, libbpf looks for a type that this kernel lacks in every module
		 * too, which is slow, and fails without CAP_SYS_ADMIN.
		 */
		.btf_custom_path = btf ?: SYSFS_TYPES,
	};
	return caps_require_tracing() ?: descriptors_require_for_loading() ?: kernel_use_types(btf);
}

int probes_open_failed(void)
{
	return log_error(-errno, "cannot open the built-in BPF programs: %m; run again with -v");
}

static void log_map_memory(const struct bpf_object *object)
{
	unsigned long total = 0;
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		autofree char *path = xasprintf("/proc/self/fdinfo/%d", bpf_map__fd(map));
		autofclose FILE *info = fopen(path, "re");
		char line[128];

		while (info && fgets(line, sizeof(line), info))
			total += strtoul(after_prefix(line, "memlock:") ?: "", NULL, 10);
	}
	log_debug("the maps of %s take %lu bytes", bpf_object__name(object), total);
}

int probes_load(struct probes *probes, struct bpf_object_skeleton *skeleton)
{
	const struct bpf_program *introduce;
	int err;

	probes->object = *skeleton->obj;
	kernel_types_forget(); /* libbpf is about to read its own copy */
	err = bpf_object__load_skeleton(skeleton);
	kernel_types_forget();
	if (err)
		return kernel_explain_refusal(err, "load", bpf_object__name(probes->object));
	if (log_is_verbose())
		log_map_memory(probes->object);
	introduce = bpf_object__find_program_by_name(probes->object, "observer_introduce");
	err = introduce ? program_call(introduce) : 0;
	return err ? kernel_explain_refusal(err, "run", bpf_program__name(introduce)) : 0;
}

/* A fresh per-CPU value reads as one zero for each. */
static size_t count_cpus_by_map(void)
{
	autoclose int map = bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, NULL, 4, 8, 1, NULL);
	autofree uint64_t *values = xcalloc(MAX_CPUS, sizeof(*values));
	size_t count = 0;

	memset(values, 0xff, MAX_CPUS * sizeof(*values));
	if (bpf_map_lookup_elem(map, &(__u32){ 0 }, values))
		return MAX_CPUS;
	while (count < MAX_CPUS && !values[count])
		count++;
	return count;
}

size_t possible_cpus(void)
{
	static size_t count;

	if (!count)
		count = libbpf_num_possible_cpus() > 0 ? (size_t)libbpf_num_possible_cpus() :
							 count_cpus_by_map();
	return count;
}

uint64_t room_for_cpus(uint64_t each, uint64_t least, uint64_t most)
{
	return MIN(MAX(each * get_nprocs(), least), most);
}

int percpu_sum(const struct bpf_map *map, __u32 index, uint64_t *sums, size_t count)
{
	size_t total = count * possible_cpus();
	autofree uint64_t *values = xcalloc(total, sizeof(*values));
	int err = bpf_map_lookup_elem(bpf_map__fd(map), &index, values);

	if (err)
		return map_failed(err, map);
	memset(sums, 0, count * sizeof(*sums));
	for (size_t i = 0; i < total; i++)
		sums[i % count] += values[i];
	return 0;
}

static uint64_t count_misses(const struct bpf_object *object)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, object) {
		struct bpf_prog_info info = {};
		__u32 size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			misses += info.recursion_misses;
	}
	return misses;
}

static int report_counter(struct probes *probes, __u32 slot, const struct loss_kind *kind,
			  struct report *report)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(probes->object, "losses");
	uint64_t total = 0;
	int err = map ? percpu_sum(map, slot, &total, 1) : 0;

	if (err)
		return err;
	report_add_loss(report, kind, total - probes->reported[slot]);
	probes->reported[slot] = total;
	return 0;
}

int probes_report_losses(struct probes *probes, const struct loss_kind *kinds, size_t count,
			 struct report *report)
{
	uint64_t misses = count_misses(probes->object);
	int err = report_counter(probes, LOSS_NO_THREAD_STATE, &no_thread_state, report);

	err = err ?: report_counter(probes, LOSS_TARGET_TOO_DEEP, &target_too_deep, report);
	for (size_t slot = 0; slot < count && !err; slot++)
		if (kinds[slot].name)
			err = report_counter(probes, slot, &kinds[slot], report);
	report_add_loss(report, &recursion, misses - probes->reported_misses);
	probes->reported_misses = misses;
	return err;
}

void probes_quiesce(void)
{
	/* This waits for an RCU grace period, except where nohz_full or seccomp refuses it. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		usleep(QUIESCE_FALLBACK_US);
}
