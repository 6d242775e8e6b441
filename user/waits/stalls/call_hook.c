/*
 * The hook on system calls finds passes, and slows down every call on the machine. A thread that
 * sleeps at home every few milliseconds needs none, so the hook is attached only while one is busy.
 */
#include "base/cleanup.h"
#include "base/util.h"
#include "loader/kernel.h"
#include "waits/state.h"

#define DETACH_AFTER_NS (2 * NS_PER_S)
/* While it is detached. The start of an absence may go unwatched for as long. */
#define TICK_NS (10 * NS_PER_MS)
/* Beside a shorter stall than this, that would be too much. */
#define LEAST_STALL_NS (100 * NS_PER_MS)
/* The agent does without it for so long after its ceiling has cost any wait its stacks. */
#define SPARE_FOR_NS (30 * NS_PER_S)

static bool is_needed(const struct stall_finder *finder, uint64_t now)
{
	/* At the start nothing is known of the threads. */
	return finder->min_ns < LEAST_STALL_NS ||
	       now < MAX(finder->passes_needed_at, finder->past->start) + DETACH_AFTER_NS;
}

int waits_tend_call_hook(struct waits *self, struct run *run, uint64_t now)
{
	struct stall_finder *finder = &self->explainer->stalls->finder;
	const struct bpf_program *program = self->skel->progs.on_call;
	bool needed =
		is_needed(finder, now) && !(self->drawn_ns && now < self->drawn_ns + SPARE_FOR_NS);

	if (needed && !self->call_hook) {
		self->call_hook = bpf_program__attach_trace(program);
		if (!self->call_hook)
			return kernel_explain_refusal(-errno, "attach",
						      bpf_program__section_name(program));
		finder->passes_from = now_ns();
	} else if (!needed && (!run->busy || !self->call_hook)) {
		bpf_link__destroy(take_ptr(self->call_hook));
		finder->passes_from = UINT64_MAX;
	}
	if (self->settings->stalls)
		run->tick_ns = self->call_hook ? 0 : TICK_NS;
	return 0;
}
