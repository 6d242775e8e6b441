#include "loader/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "loader/features.h"
#include "sys/caps.h"

static const char *types_file = SYSFS_TYPES;
static struct btf *types;

const struct btf *kernel_types(void)
{
	if (!types)
		types = btf__parse(types_file, NULL);
	return types;
}

void kernel_types_forget(void)
{
	btf__free(take_ptr(types));
}

static int find_type(const char *prefix, const char *name, int btf_kind)
{
	autofree char *whole = xasprintf("%s%s", prefix, name);

	return kernel_types() ? btf__find_by_name_kind(types, whole, btf_kind) : -ENOENT;
}

bool kernel_has_type(const char *name, int btf_kind)
{
	return find_type("", name, btf_kind) > 0;
}

struct bpf_insn kernel_call_of(const char *function)
{
	const struct btf *all = kernel_types();

	return (struct bpf_insn){
		.code = BPF_JMP | BPF_CALL,
		.src_reg = BPF_PSEUDO_KFUNC_CALL,
		.imm = all ? btf__find_by_name_kind(all, function, BTF_KIND_FUNC) : -ENOENT,
	};
}

bool kernel_has_tracepoint(const char *name)
{
	return find_type("btf_trace_", name, BTF_KIND_TYPEDEF) > 0;
}

/*
 * libbpf takes member offsets from a file that it is given, but insists on sysfs for the ids of
 * attach points. These handlers take over the sections that need one, and look it up in the file.
 */
static const struct section {
	const char *pattern;
	enum bpf_attach_type attach_type;
	const char *prefix;
	int btf_kind;
	__u32 flags;
} sections[] = {
	{ "tp_btf+", BPF_TRACE_RAW_TP, "btf_trace_", BTF_KIND_TYPEDEF, 0 },
	{ "iter+", BPF_TRACE_ITER, "bpf_iter_", BTF_KIND_FUNC, 0 },
	{ "iter.s+", BPF_TRACE_ITER, "bpf_iter_", BTF_KIND_FUNC, BPF_F_SLEEPABLE },
	{ "fentry+", BPF_TRACE_FENTRY, "", BTF_KIND_FUNC, 0 },
	{ "fexit+", BPF_TRACE_FEXIT, "", BTF_KIND_FUNC, 0 },
};

#define FIXED_SECTIONS 3 /* the first ones, whose attach points are not chosen at run time */

/* Seeming to attach to another program is what keeps libbpf from opening sysfs. */
static int disguise(struct bpf_program *program, UNUSED long section)
{
	return bpf_program__set_attach_target(program, STDERR_FILENO, NULL);
}

static int supply_attach_id(struct bpf_program *program, struct bpf_prog_load_opts *options,
			    long index)
{
	const struct section *section = &sections[index];
	const char *slash = strchr(bpf_program__section_name(program), '/');
	int id = slash ? find_type(section->prefix, slash + 1, section->btf_kind) : -EINVAL;

	if (id < 0)
		return id;
	options->attach_prog_fd = 0;
	options->attach_btf_id = id;
	options->prog_flags |= section->flags;
	return 0;
}

static int attach_by_id(const struct bpf_program *program, long index, struct bpf_link **link)
{
	*link = sections[index].attach_type == BPF_TRACE_ITER ?
			bpf_program__attach_iter(program, NULL) :
			bpf_program__attach_trace(program);
	return *link ? 0 : -errno;
}

static void take_over_sections(size_t count)
{
	static size_t taken;

	for (; taken < count; taken++) {
		size_t i = taken;
		LIBBPF_OPTS(libbpf_prog_handler_opts, handlers, .cookie = (long)i,
			    .prog_setup_fn = disguise, .prog_prepare_load_fn = supply_attach_id,
			    .prog_attach_fn = attach_by_id);

		if (libbpf_register_prog_handler(sections[i].pattern, BPF_PROG_TYPE_TRACING,
						 sections[i].attach_type, &handlers) < 0)
			out_of_memory();
	}
}

static int explain_missing_types(void)
{
	if (access("/sys/kernel", F_OK))
		return log_unsupported(
			"cannot read the kernel's BTF, as /sys is not mounted; mount it "
			"read-only, or give a copy of " SYSFS_TYPES " with --btf");
	return log_unsupported(
		"cannot read the kernel's BTF at " SYSFS_TYPES "; use a kernel with "
		"CONFIG_DEBUG_INFO_BTF=y, or if the file is only hidden here, give a "
		"copy with --btf");
}

int kernel_use_types(const char *file)
{
	bool in_sysfs = access(SYSFS_TYPES, R_OK) == 0;

	/* That spares libbpf a copy of the types, which is a quarter of the peak memory. */
	if (!file && in_sysfs)
		take_over_sections(FIXED_SECTIONS);
	if (!file)
		return in_sysfs ? 0 : explain_missing_types();
	if (file == types_file)
		return 0;
	kernel_types_forget();
	types = btf__parse(file, NULL);
	if (!types)
		return log_error(-errno,
				 "cannot read BTF from %s: %m; give a copy of this kernel's %s",
				 file, SYSFS_TYPES);
	types_file = file;
	if (!in_sysfs)
		take_over_sections(ARRAY_SIZE(sections));
	return 0;
}

static int explain_old_kernel(void)
{
	struct utsname system;

	uname(&system);
	return log_unsupported("kernel %s lacks BPF features that tracing needs, such as bpf_loop "
			       "and per-thread iterators; use Linux 6.1 or later",
			       system.release);
}

static int explain_denial(void)
{
	if (caps_in_user_namespace())
		return log_unsupported("BPF does not honour capabilities held in a user namespace; "
				       "run outside it: docker run --userns=host, Kubernetes "
				       "hostUsers: true");
	return log_unsupported("bpf(2) is refused in spite of the capabilities; allow it in the "
			       "seccomp, AppArmor or SELinux policy");
}

int kernel_explain_refusal(int err, const char *verb, const char *what)
{
	bool can_load = kernel_has(FEATURE_TRACING_PROGRAMS);

	if (err == -EMFILE || err == -ENOMEM)
		return log_error(err, "cannot %s %s: %m; %s", verb, what,
				 err == -EMFILE ? "raise ulimit -n" :
						  "raise the memory limit or shrink the tables");
	if (kernel_types() && !kernel_has(FEATURE_THREAD_ITERATORS))
		return explain_old_kernel();
	if (!can_load && err == -EPERM)
		return explain_denial();
	if (!can_load)
		return log_unsupported("the kernel cannot run tracing programs; use one with "
				       "CONFIG_BPF_SYSCALL=y and CONFIG_BPF_EVENTS=y");
	if (!kernel_has(FEATURE_KERNEL_READS))
		return log_unsupported(
			"kernel lockdown forbids BPF to read kernel memory; boot with "
			"lockdown=integrity instead of confidentiality");
	errno = -err;
	if (!streq(types_file, SYSFS_TYPES))
		return log_unsupported(
			"the kernel refused to %s %s: %m; check that %s is this very "
			"kernel's BTF",
			verb, what, types_file);
	return log_unsupported(
		"the kernel refused to %s %s: %m; run again with -v for its log, and "
		"report it",
		verb, what);
}
