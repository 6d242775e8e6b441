/* Where the Arm PMU driver starts, stops, removes and reads a counter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* armpmu_start and armpmu_stop come second: their callers inline them, and so bypass them. */
#define PMU_START_FUNCTIONS "armv8pmu_enable_event", "armpmu_start"
#define PMU_STOP_FUNCTIONS "armv8pmu_disable_event", "armpmu_stop"
#define PMU_REMOVE_FUNCTIONS "armpmu_del"
#define PMU_READ_FUNCTIONS "armpmu_event_update"

/* The architected INST_RETIRED and CPU_CYCLES. */
static inline bool pmu_code_always_advances(uint64_t config)
{
	return config == 0x08 || config == 0x11;
}
