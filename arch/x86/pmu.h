/* Where the x86 PMU driver starts, stops, removes and reads a counter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PMU_START_FUNCTIONS "x86_pmu_start"
#define PMU_STOP_FUNCTIONS "x86_pmu_stop"
#define PMU_REMOVE_FUNCTIONS "x86_pmu_del"
#define PMU_READ_FUNCTIONS "x86_perf_event_update"

/* Instructions and unhalted cycles, without a unit mask or any condition. */
static inline bool pmu_code_always_advances(uint64_t config)
{
	return config == 0xc0 || config == (__builtin_cpu_is("intel") ? 0x3c : 0x76);
}
