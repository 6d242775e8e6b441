#include "loader/hooks.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/features.h"
#include "perf/event/open.h"
#include "sys/caps.h"

enum {
	ENTRY,
	RETURN,
	SIDES
};

static const char *const tracing_prefixes[SIDES] = { "fentry", "fexit" };
static const char *const kprobe_prefixes[SIDES] = { "kprobe", "kretprobe" };

static struct bpf_program *find_program(const struct bpf_object *object, const char *prefix,
					const struct hook *hook)
{
	autofree char *name = xasprintf("%s_%s", prefix, hook->name);

	return bpf_object__find_program_by_name(object, name);
}

/* One refused program would fail its whole object, so each function is tried beforehand. */
static const char *first_traceable(const struct hook *hook)
{
	for (const char *const *function = hook->functions; *function; function++)
		if (kernel_can_trace(*function))
			return *function;
	return NULL;
}

static void choose_programs(struct bpf_object *object, const struct hook *hook, const char *traced,
			    bool kprobes)
{
	for (int side = 0; side < SIDES; side++) {
		struct bpf_program *tracing = find_program(object, tracing_prefixes[side], hook);
		struct bpf_program *kprobe = find_program(object, kprobe_prefixes[side], hook);

		if (!tracing)
			continue;
		bpf_program__set_autoload(
			tracing, traced && bpf_program__set_attach_target(tracing, 0, traced) == 0);
		bpf_program__set_autoload(kprobe, kprobes);
	}
}

bool hook_is_possible(const struct hook *hook)
{
	return kernel_has(FEATURE_KPROBES) || first_traceable(hook);
}

void hook_prepare(struct bpf_object *object, const struct hook *hook)
{
	choose_programs(object, hook, first_traceable(hook), kernel_has(FEATURE_KPROBES));
}

void hook_leave_out(struct bpf_object *object, const struct hook *hook)
{
	choose_programs(object, hook, NULL, false);
}

/* Both sides or neither. Without a `function`, as tracing programs. */
static int attach_sides(struct probes *probes, const struct hook *hook, const char *function)
{
	const char *const *prefixes = function ? kprobe_prefixes : tracing_prefixes;
	struct bpf_link *links[SIDES] = {};
	int err = 0;

	for (int side = 0; side < SIDES && !err; side++) {
		struct bpf_program *program = find_program(probes->object, prefixes[side], hook);

		if (!program)
			continue;
		if (!bpf_program__autoload(program))
			return -EOPNOTSUPP;
		links[side] = function ? bpf_program__attach_kprobe(program, side, function) :
					 bpf_program__attach_trace(program);
		err = links[side] ? 0 : -errno;
	}
	for (int side = 0; side < SIDES; side++) {
		if (err)
			bpf_link__destroy(links[side]);
		else if (links[side])
			probes_keep(probes, links[side]);
	}
	if (!err)
		log_debug("hook %s uses %s%s", hook->name, function ? "a kprobe on " : "fentry",
			  function ?: "");
	return err;
}

int hook_attach(struct probes *probes, const struct hook *hook)
{
	int err = attach_sides(probes, hook, NULL);

	for (const char *const *function = hook->functions; err && *function; function++)
		err = attach_sides(probes, hook, *function);
	return err;
}

char *hook_explain(const struct hook *hook, int err, const char *consequence)
{
	const char *function = hook->functions[0];
	long paranoid = kernel_setting("perf_event_paranoid", 2);

	if (perf_event_is_denial(err) && paranoid >= 3 && !caps_have(CAP_SYS_ADMIN))
		return xasprintf(
			"fentry is not available and kernel.perf_event_paranoid=%ld blocks "
			"the kprobe on %s, %s; grant CAP_SYS_ADMIN, or set "
			"kernel.perf_event_paranoid=2",
			paranoid, function, consequence);
	if (perf_event_is_denial(err))
		return xasprintf("the kprobe on %s is forbidden, %s; allow perf_event_open in the "
				 "security policy, and do not boot with lockdown=confidentiality",
				 function, consequence);
	if (!kernel_has(FEATURE_KPROBES))
		return xasprintf(
			"this kernel allows neither fentry nor a kprobe on %s, %s; use a kernel "
			"with CONFIG_KPROBE_EVENTS=y or CONFIG_FUNCTION_TRACER=y",
			function, consequence);
	return xasprintf("cannot probe %s (%s), %s; use a kernel build that has not inlined it",
			 function, strerror(-err), consequence);
}
