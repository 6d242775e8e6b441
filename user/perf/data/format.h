/* The layout of perf.data, beyond what the kernel's header defines. Little-endian throughout. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_FILE_MAGIC "PERFILE2"
#define PERF_PIPE_HEADER_SIZE 16
#define PERF_FEATURE_BITS 256
#define PERF_BUILD_ID_SIZE 20
#define PERF_EVENT_UPDATE_NAME 2 /* the kind of PERF_TOOL_EVENT_UPDATE that names an event */

struct perf_section {
	uint64_t offset, size;
};

struct perf_file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size; /* of one entry of `attrs`: an attribute, then the section of its ids */
	struct perf_section attrs, data, unused;
	uint64_t features[PERF_FEATURE_BITS / 64];
};

/* Records that perf adds to the kernel's. */
enum {
	PERF_TOOL_ATTR = 64,
	PERF_TOOL_TRACING_DATA = 66,
	PERF_TOOL_BUILD_ID = 67,
	PERF_TOOL_FINISHED_ROUND = 68,
	PERF_TOOL_AUXTRACE_INFO = 70,
	PERF_TOOL_AUXTRACE = 71,
	PERF_TOOL_EVENT_UPDATE = 78,
	PERF_TOOL_TIME_CONV = 79,
	PERF_TOOL_FEATURE = 80,
	PERF_TOOL_COMPRESSED = 81,
	PERF_TOOL_COMPRESSED2 = 83,
	/* Far above any type in use, so a greater one is damage and not a newer perf's. */
	PERF_TOOL_LAST_PLAUSIBLE = 255,
};

enum perf_feature {
	PERF_FEATURE_BUILD_ID = 2,
	PERF_FEATURE_HOSTNAME = 3,
	PERF_FEATURE_OSRELEASE = 4,
	PERF_FEATURE_ARCH = 6,
	PERF_FEATURE_NRCPUS = 7,
	PERF_FEATURE_CPUID = 9,
	PERF_FEATURE_CMDLINE = 11,
	PERF_FEATURE_EVENT_DESC = 12,
	PERF_FEATURE_PMU_MAPPINGS = 16,
	PERF_FEATURE_AUXTRACE = 18,
	PERF_FEATURE_DIR_FORMAT = 24,
};

/* The body of PERF_TOOL_AUXTRACE. `size` bytes of trace follow, outside the record. */
struct perf_auxtrace {
	uint64_t size, offset, reference;
	uint32_t idx, tid, cpu, reserved;
};

/* The body of PERF_TOOL_TIME_CONV. Older files end after `zero`. */
struct perf_time_conv {
	uint64_t shift, mult, zero, cycles, mask;
	uint8_t cap_zero, cap_short, reserved[6];
};
