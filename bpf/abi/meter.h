/* The time that programs take, as they measure it themselves. One for each CPU. */
#pragma once

#include "abi/types.h"

/* One run in so many is timed. A prime, so that each of a cycle of programs gets its turn. */
#define METER_STRIDE 61

/* Added to each run, for the kernel's way from the hook to the program, which it cannot time. */
#define METER_CALL_NS 85

struct meter_sums {
	__u64 runs_to_skip;
	__u64 timed_ns;
};
