/* This process's capabilities. */
#pragma once

#include <stdbool.h>
#include <sys/capability.h>

bool caps_have(cap_value_t capability);

/*
 * Call first of all. A binary with file capabilities keeps only those that tracing needs, so that
 * it opens no file that its caller could not.
 */
int caps_init(void);

/* 0 if tracing programs may be loaded; otherwise says which capability to grant, and how. */
int caps_require_tracing(void);

/* Whether capabilities count only inside a user namespace, where BPF does not honour them. */
bool caps_in_user_namespace(void);

/* Keeps only these, for good: no exec brings one back. Returns 0 or a negative errno, silently. */
int caps_confine(const cap_value_t *wanted, size_t count);

/* For a child about to exec: nothing of ours survives. Returns 0 or a negative errno, silently. */
int caps_drop_for_exec(void);
