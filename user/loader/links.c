/* Attaching the programs of loader/probes.h, and detaching them for good or for a pause. */
#include <errno.h>

#include "base/util.h"
#include "loader/kernel.h"
#include "loader/meter.h"
#include "loader/probes.h"

/* Of CPU time, to detach a program and attach it again: the kernel patches its code each time. */
#define RELINK_NS 200000
/* Then the hooks on interrupts are tried for one pause again. That is about every 20 s. */
#define PAUSES_WITHOUT_INTERRUPTS 32

static enum hook_pace pace_of(const char *event)
{
	static const char *const interrupts[] = { "softirq_", "irq_handler_", "reschedule_",
						  "call_function_single_", NULL };

	if (streq(event, "sched_switch") || streq(event, "sched_waking") ||
	    streq(event, "sched_wakeup") || streq(event, "netif_rx"))
		return HOOK_FREQUENT;
	return starts_with_any(event, interrupts) ? HOOK_OF_INTERRUPTS : HOOK_RARE;
}

static int attach(struct probes *probes, const bool wanted[HOOK_PACES])
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, probes->object) {
		const char *section = bpf_program__section_name(program);
		const char *event = after_prefix(section, "tp_btf/");
		struct bpf_link *link;

		if (!bpf_program__autoload(program) || !bpf_program__autoattach(program) ||
		    !event || !wanted[pace_of(event)])
			continue;
		link = bpf_program__attach_trace(program);
		if (!link)
			return kernel_explain_refusal(-errno, "attach", section);
		vec_push(&probes->links[pace_of(event)], link);
	}
	return 0;
}

static void detach(struct probes *probes, enum hook_pace pace)
{
	while (probes->links[pace].len)
		bpf_link__destroy(probes->links[pace].at[--probes->links[pace].len]);
	vec_free(&probes->links[pace]);
}

int probes_attach(struct probes *probes)
{
	return attach(probes, (bool[HOOK_PACES]){ true, true, true });
}

void probes_keep(struct probes *probes, struct bpf_link *link)
{
	vec_push(&probes->links[HOOK_RARE], link);
}

void probes_detach(struct probes *probes)
{
	for (enum hook_pace pace = 0; pace < HOOK_PACES; pace++)
		detach(probes, pace);
}

static int read_hooks_ns(const struct probes *probes, uint64_t *ns)
{
	return meter_read(&(struct meter){ bpf_object__find_map_by_name(probes->object, "meter") },
			  ns);
}

int probes_pause(struct probes *probes)
{
	detach(probes, HOOK_FREQUENT);
	if (!probes->pauses_without_interrupts)
		return read_hooks_ns(probes, &probes->hooks_ns_at_pause);
	probes->pauses_without_interrupts--;
	detach(probes, HOOK_OF_INTERRUPTS);
	return 0;
}

int probes_resume(struct probes *probes)
{
	size_t kept = probes->links[HOOK_OF_INTERRUPTS].len;
	const bool detached[HOOK_PACES] = { [HOOK_FREQUENT] = true, [HOOK_OF_INTERRUPTS] = !kept };
	uint64_t ns = 0;
	int err = kept ? read_hooks_ns(probes, &ns) : 0;

	if (ns > probes->hooks_ns_at_pause + kept * RELINK_NS)
		probes->pauses_without_interrupts = PAUSES_WITHOUT_INTERRUPTS;
	return err ?: attach(probes, detached);
}
