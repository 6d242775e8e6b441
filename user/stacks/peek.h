/* Another process's memory, read through BPF so that it needs no right to ptrace. */
#pragma once

#include <bpf/libbpf.h>
#include <sys/types.h>

#include "abi/stacks.h"

struct peeker {
	struct bpf_program *program;
	struct peek *request; /* afterwards, its `switches` tells whether the thread has run */
};

/* A memory_reader's read(), with a struct peeker as its context. Silent. */
int peek_read(void *peeker, pid_t tid, uint64_t address, void *to, size_t size);
