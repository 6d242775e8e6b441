/* The running kernel's types, and the reasons for which it refuses programs. */
#pragma once

#include <bpf/btf.h>
#include <linux/bpf.h>

#define SYSFS_TYPES "/sys/kernel/btf/vmlinux"

/* Checks that there are types to load programs with: in `file` (--btf), or the kernel's own. */
int kernel_use_types(const char *file);

/* Those types, read on first use; NULL if there are none. */
const struct btf *kernel_types(void);
/* Gives back their megabytes; what kernel_types() returned is then gone. */
void kernel_types_forget(void);
bool kernel_has_type(const char *name, int btf_kind);
bool kernel_has_tracepoint(const char *name);
/* The instruction that calls a function of the kernel's. It is invalid if there is no such. */
struct bpf_insn kernel_call_of(const char *function);

/* Finds out why it would not `verb` (load, attach) `what`, and says so. */
int kernel_explain_refusal(int err, const char *verb, const char *what);
