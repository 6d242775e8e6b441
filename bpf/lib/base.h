/* What every BPF program starts from. */
#pragma once

#include <linux/types.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include "abi/types.h"
#include "registers.h"

#include <bpf/bpf_tracing.h>

#define PAGE_SIZE_MIN 4096

/* For a counter that CPUs write, so that they do not evict the settings that all of them read. */
#define WRITTEN_BY_ALL SEC(".data.counters")

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

/* By how much `amount` is the larger, or 0. */
static __always_inline __u64 excess(__u64 amount, __u64 over)
{
	return (__s64)(amount - over) > 0 ? amount - over : 0;
}

#define DEFINE_MAP(name, kind, entries, key_type, value_type) \
	struct { \
		__uint(type, kind); \
		__uint(max_entries, entries); \
		__type(key, key_type); \
		__type(value, value_type); \
	} name SEC(".maps")

#define array_at(map, index) \
	({ \
		__u32 index_ = (index); \
		bpf_map_lookup_elem(map, &index_); \
	})

/*
 * An index that the verifier can see is below `size`, a power of two. The barrier keeps clang from
 * dropping the mask because of a comparison that the verifier does not connect with it.
 */
#define bounded(index, size) \
	({ \
		__u64 bounded_ = (index); \
		asm volatile("" : "+r"(bounded_)); \
		bounded_ &((size)-1); \
	})

#include "lib/meter.h"

/* The helpers that read kernel memory are open only to programs under a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";
