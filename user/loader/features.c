#include "loader/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/util.h"
#include "loader/kernel.h"
#include "perf/event/pmu.h"

static bool loads_tracing_programs(void)
{
	return libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL) == 1;
}

static bool has_thread_iterators(void)
{
	return kernel_has_type("bpf_iter_task_type", BTF_KIND_ENUM);
}

/* Loads a valid call, as libbpf's probe goes by the verifier's words, and those have changed. */
static bool may_read_kernel(void)
{
	const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	autoclose int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program,
					 ARRAY_SIZE(program), NULL);

	return fd >= 0;
}

static bool has_kprobes(void)
{
	return access(PMU_DIRECTORY "/kprobe", F_OK) == 0;
}

/* The call is wrong in any case, but the verifier looks for the helper before it checks that. */
static bool gives_counter_times(void)
{
	const struct bpf_insn call[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", call, ARRAY_SIZE(call),
			     NULL) != -EINVAL;
}

static bool casts_addresses(void)
{
	const struct btf *types = kernel_types();
	const struct bpf_insn program[] = {
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_1 },
		{ .code = BPF_ALU64 | BPF_MOV,
		  .dst_reg = BPF_REG_2,
		  .imm = types ? btf__find_by_name_kind(types, "cpumask", BTF_KIND_STRUCT) : 0 },
		kernel_call_of("bpf_rdonly_cast"),
		{ .code = BPF_LDX | BPF_MEM | BPF_W },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	autoclose int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", program,
					 ARRAY_SIZE(program), NULL);

	return fd >= 0;
}

static const struct {
	const char *name;
	bool (*probe)(void);
} features[KERNEL_FEATURES] = {
	[FEATURE_TRACING_PROGRAMS] = { "tracing programs", loads_tracing_programs },
	[FEATURE_THREAD_ITERATORS] = { "per-thread iterators", has_thread_iterators },
	[FEATURE_KERNEL_READS] = { "reads of kernel memory", may_read_kernel },
	[FEATURE_KPROBES] = { "kprobes", has_kprobes },
	[FEATURE_COUNTER_TIMES] = { "the times of counters", gives_counter_times },
	[FEATURE_READS_IN_PLACE] = { "reads in place", casts_addresses },
};

bool kernel_has(enum kernel_feature feature)
{
	bool has = features[feature].probe();

	log_debug("the kernel %s %s", has ? "offers" : "does not offer", features[feature].name);
	return has;
}

bool kernel_can_trace(const char *function)
{
	static const struct bpf_insn nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	const struct btf *types = kernel_types();
	int id = types ? btf__find_by_name_kind(types, function, BTF_KIND_FUNC) : -ENOENT;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = id);
	autoclose int program = id < 0 ? id :
					 bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", nothing,
						       ARRAY_SIZE(nothing), &options);

	return program >= 0;
}
