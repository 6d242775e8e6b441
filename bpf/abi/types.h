/* What every header shared by the BPF programs and the loader starts from. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define COMM_SIZE 16

/* Counters in each object's `losses` map. Each object numbers its own. */
#define LOSS_SLOTS 32

/* Folds a word into a 64-bit id. */
static inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 29);
}
