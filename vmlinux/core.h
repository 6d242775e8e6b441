/*
 * The headers here declare just the kernel's types and members that are in use. libbpf finds each
 * member's real place at load time. NAME___suffix is a second spelling of NAME, for a member that
 * was renamed or retyped.
 */
#pragma once

#include <linux/types.h>

#define CORE __attribute__((preserve_access_index))
