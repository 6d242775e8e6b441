#include "kwork/hooks.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "kwork.skel.h"
#include "loader/kernel.h"

#define IRQ KWORK_BIT(KWORK_IRQ)
#define SOFTIRQ KWORK_BIT(KWORK_SOFTIRQ)
#define WORKQUEUE KWORK_BIT(KWORK_WORKQUEUE)
#define KTHREAD KWORK_BIT(KWORK_KTHREAD)

struct hook {
	struct bpf_program *program;
	unsigned int types; /* that cannot do without it */
};

typedef VEC(struct hook) hook_list;

static unsigned int types_asked_for(const struct kwork_options *options)
{
	unsigned int types = options->types ?: KWORK_ALL_TYPES;

	return options->view == KWORK_LATENCY ? types & ~IRQ : types;
}

static struct kwork_config config_for(const struct kwork_options *options,
				      const struct target_options *target)
{
	struct kwork_config config = {
		.shown = types_asked_for(options),
		.runtimes = options->view != KWORK_LATENCY,
		.delays = options->view == KWORK_LATENCY || options->view == KWORK_TIMEHIST,
		.events = options->view == KWORK_TIMEHIST,
		.mutes = options->name,
		.threshold_ns = options->threshold_ns,
		.max_stack = options->max_stack,
		.by_origin = options->by_origin,
		/* As with perf, a COMMAND alone does not hide what it causes on other CPUs. */
		.narrowed = target->pids.len || target->tids.len || target->comm || target->cgroup,
		.targets_only = !target_is_everything(target),
	};

	config.nesting = config.runtimes || config.by_origin || config.narrowed;
	config.per_task = options->view == KWORK_TOP ||
			  (config.runtimes && config.targets_only && !options->without_threads);
	config.hooked = config.shown;
	/* A time must not depend on what else is shown, so all that can nest in it is hooked. */
	if (config.nesting && (config.shown != IRQ || config.per_task))
		config.hooked |= IRQ | SOFTIRQ;
	if (config.runtimes && (config.shown & (SOFTIRQ | KTHREAD)))
		config.hooked |= WORKQUEUE;
	return config;
}

static void need(hook_list *hooks, bool needed, struct bpf_program *program, unsigned int types)
{
	if (needed)
		vec_push(hooks, (struct hook){ program, types });
}

static hook_list required_hooks(const struct kwork_bpf *skel, const struct kwork_config *config)
{
	unsigned int hooked = config->hooked, delayed = config->delays ? config->shown : 0;
	unsigned int switched = config->shown & (config->runtimes ? WORKQUEUE | KTHREAD : KTHREAD);
	bool queues = (config->shown & WORKQUEUE) &&
		      (config->delays || config->by_origin || config->narrowed);
	hook_list hooks = {};

	need(&hooks, hooked & IRQ, skel->progs.on_handler_entry, IRQ);
	need(&hooks, hooked & IRQ, skel->progs.on_handler_exit, IRQ);
	need(&hooks, hooked & SOFTIRQ, skel->progs.on_softirq_entry, SOFTIRQ);
	need(&hooks, (hooked & SOFTIRQ) && config->nesting, skel->progs.on_softirq_exit, SOFTIRQ);
	need(&hooks, delayed & SOFTIRQ, skel->progs.on_softirq_raise, SOFTIRQ);
	need(&hooks, hooked & WORKQUEUE, skel->progs.on_item_start, WORKQUEUE);
	need(&hooks, (hooked & WORKQUEUE) && config->runtimes, skel->progs.on_item_end, WORKQUEUE);
	need(&hooks, queues, skel->progs.on_item_queued, WORKQUEUE);
	need(&hooks, delayed & WORKQUEUE, skel->progs.on_item_activated, WORKQUEUE);
	need(&hooks, delayed & KTHREAD, skel->progs.on_waking, KTHREAD);
	need(&hooks, delayed & KTHREAD, skel->progs.on_wakeup_new, KTHREAD);
	need(&hooks, switched || config->per_task, skel->progs.on_switch,
	     config->per_task ? KWORK_ALL_TYPES : switched);
	return hooks;
}

static const char *tracepoint_of(const struct bpf_program *program)
{
	return after_prefix(bpf_program__section_name(program), "tp_btf/");
}

static bool is_offered(const struct bpf_program *program)
{
	return kernel_has_tracepoint(tracepoint_of(program));
}

#define USE_ANOTHER_KERNEL "use a kernel that has it, such as one of Debian's"

/* Takes out of `config` each type that lacks a tracepoint. */
static int drop_unavailable(const struct kwork_bpf *skel, struct kwork_config *config)
{
	hook_list hooks = required_hooks(skel, config);
	const char *lacking[KWORK_TYPES] = {};

	vec_each(hook, &hooks) {
		unsigned int types = is_offered(hook->program) ? 0 : hook->types & config->hooked;

		for (int type = 0; type < KWORK_TYPES; type++)
			if (types & KWORK_BIT(type))
				lacking[type] = tracepoint_of(hook->program);
		config->hooked &= ~types;
	}
	vec_free(&hooks);
	if (!(config->shown & config->hooked))
		return log_unsupported("the kernel lacks the tracepoint %s, so nothing that was "
				       "asked for can be traced; " USE_ANOTHER_KERNEL,
				       lacking[__builtin_ctz(config->shown)]);
	for (int type = 0; type < KWORK_TYPES; type++)
		if (lacking[type])
			log_warning(
				"the kernel lacks the tracepoint %s, so type %s is left out and "
				"its time stays in what it ran on top of; " USE_ANOTHER_KERNEL,
				lacking[type], kwork_type_names[type]);
	config->shown &= config->hooked;
	return 0;
}

/* `loss` says what it means that the kernel lacks the pair; NULL if that means nothing. */
static void use_pair(struct bpf_program *entry, struct bpf_program *exit, const char *loss)
{
	bool offered = is_offered(entry) && is_offered(exit);

	bpf_program__set_autoload(entry, offered);
	bpf_program__set_autoload(exit, offered);
	if (!offered && loss)
		log_warning("the kernel lacks the tracepoint %s, so %s; " USE_ANOTHER_KERNEL,
			    tracepoint_of(is_offered(entry) ? exit : entry), loss);
}

#define USE_VECTOR(name, line, always) \
	use_pair(skel->progs.name##_entry, skel->progs.name##_exit, \
		 (always) ? "that interrupt is left out" : NULL);

static void use_optional_hooks(struct kwork_bpf *skel, const struct kwork_config *config)
{
	if (config->hooked & IRQ) {
		FOR_EACH_VECTOR(USE_VECTOR)
		bpf_program__set_autoload(skel->progs.on_ipi_entry,
					  IPIS_ARE_HANDLERS &&
						  is_offered(skel->progs.on_ipi_entry));
	}
	if ((config->shown & SOFTIRQ) && config->runtimes)
		use_pair(skel->progs.on_tasklet_entry, skel->progs.on_tasklet_exit,
			 "tasklets are not named");
}

int kwork_choose_hooks(struct kwork_bpf *skel, const struct kwork_options *options,
		       const struct target *target, unsigned int *dropped)
{
	struct kwork_config *config = &skel->rodata->config;
	struct bpf_program *program;
	hook_list hooks;
	int err;

	*config = config_for(options, target->options);
	err = drop_unavailable(skel, config);
	if (err)
		return err;
	*dropped = types_asked_for(options) & ~config->shown;
	bpf_object__for_each_program(program, skel->obj)
		if (tracepoint_of(program))
			bpf_program__set_autoload(program, false);
	hooks = required_hooks(skel, config);
	vec_each(hook, &hooks)
		bpf_program__set_autoload(hook->program, true);
	vec_free(&hooks);
	use_optional_hooks(skel, config);
	bpf_program__set_autoload(skel->progs.forget_runs, options->meter);
	target_configure(target, skel->obj, &skel->rodata->target);
	bpf_program__set_autoload(skel->progs.target_on_fork,
				  target->config.by_id || target->config.by_comm);
	return 0;
}
