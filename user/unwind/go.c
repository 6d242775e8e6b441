#include "unwind/go.h"

#include "base/util.h"

#define MAX_FRAME (1 << 28)

/* Past these, Go's frame pointers lead nowhere, or into a goroutine that has since moved on. */
static const char *const roots[] = { "goexit",	  "mcall", "mstart", "rt0_go",
				     "morestack", "clone", NULL };
static const char *const injected[] = { "asyncPreempt", "sigpanic", "sigpanic0", NULL };
/* A signal handler returns to these. They are left to be known by their code, as the C library's
 * are. */
static const char *const trampolines[] = { "sigreturn", "sigreturn__sigaction", NULL };

static bool is_among(const char *name, const char *const *of_runtime)
{
	const char *in_runtime = after_prefix(name, "runtime.");

	for (; in_runtime && *of_runtime; of_runtime++)
		if (streq(in_runtime, *of_runtime))
			return true;
	return false;
}

/* Go's frame record tops the frame where a call pushes the return address, and else lies below it.
 */
static struct unwind_rule rule_in_frame(const struct go_span *span)
{
	int32_t size = (int32_t)span->frame_size;
	struct unwind_rule rule = {
		.kind = RULE_FRAME_RECORD,
		.cfa_base = BASE_SP,
		.cfa_offset = size + CALL_PUSHES,
		.ra_base = BASE_CFA,
		.ra_offset = CALL_PUSHES ? -CALL_PUSHES : -size,
	};

	rule.fp_offset = rule.ra_offset - 8;
	/* C calls Go through this. It saves registers as C does, and its frame pointer is not
	 * sound. */
	if (streq(span->name, "crosscall2")) {
		rule.kind = RULE_CFI;
		rule.ra_offset = -8;
		rule.fp_base = BASE_CFA;
		rule.fp_offset = -16;
	} else if (streq(span->name, "runtime.cgocallback")) {
		/* It leaves for another stack, and crosscall2 needs the exact pointer into this
		 * one. */
		rule.kind = RULE_CFI;
		rule.cfa_base = BASE_FP;
		rule.cfa_offset = -rule.fp_offset;
		rule.fp_base = BASE_CFA;
	} else if (span->switches_stack) {
		rule = (struct unwind_rule){ .kind = RULE_FRAME_RECORD };
	}
	return rule;
}

bool go_rule_at(struct objfile *file, uint64_t address, struct unwind_rule *rule, uint64_t *end)
{
	struct go_span span;

	if (!objfile_go_span(file, address, &span) || span.end <= address ||
	    span.frame_size > MAX_FRAME || is_among(span.name, trampolines))
		return false;
	*end = span.end;
	if (is_among(span.name, roots))
		*rule = (struct unwind_rule){ .kind = RULE_END };
	else if (span.frame_size)
		*rule = rule_in_frame(&span);
	else if (CALL_PUSHES && !span.switches_stack)
		*rule = (struct unwind_rule)ENTRY_RULE(RULE_CFI);
	else
		*rule = (struct unwind_rule)ENTRY_RULE(RULE_LEAF);
	if (rule->cfa_base == BASE_SP && is_among(span.name, injected))
		rule->cfa_form = CFA_INJECTED;
	return true;
}
