/*
 * Probes on kernel functions, which any build may have inlined or renamed: the loader's half of
 * bpf/lib/hook.h. Each of a hook's functions is tried in turn, with fentry and then with a kprobe.
 */
#pragma once

#include "loader/probes.h"

struct hook {
	const char *name; /* as given to ON_ENTRY and ON_RETURN */
	const char *functions[4]; /* ends with NULL */
};

/* False if attaching is bound to fail, with -EOPNOTSUPP. */
bool hook_is_possible(const struct hook *hook);
/* Before loading, for every hook: keeps out the programs that this kernel would refuse. */
void hook_prepare(struct bpf_object *object, const struct hook *hook);
/* Instead of that, for a hook that will not be attached. */
void hook_leave_out(struct bpf_object *object, const struct hook *hook);

/* Silent. Returns 0, or why the last attempt failed. */
int hook_attach(struct probes *probes, const struct hook *hook);
/* Words that as "cause; remedy", with `consequence` after the cause. The caller frees it. */
char *hook_explain(const struct hook *hook, int err, const char *consequence);
