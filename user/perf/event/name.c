#include "perf/event/name.h"

#include <ctype.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/util.h"

#define MAX_SPELLINGS 5
#define MAX_COMPARED 96
#define SUGGESTIONS 3

typedef const char *const spellings[MAX_SPELLINGS];

/* The first spelling is the one printed. Those with an underscore are Arm's. */
static spellings hardware[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = { "cycles", "cpu-cycles", "cpu_cycles" },
	[PERF_COUNT_HW_INSTRUCTIONS] = { "instructions", "inst_retired" },
	[PERF_COUNT_HW_CACHE_REFERENCES] = { "cache-references", "l1d_cache" },
	[PERF_COUNT_HW_CACHE_MISSES] = { "cache-misses", "l1d_cache_refill" },
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = { "branches", "branch-instructions", "br_retired" },
	[PERF_COUNT_HW_BRANCH_MISSES] = { "branch-misses", "br_mis_pred" },
	[PERF_COUNT_HW_BUS_CYCLES] = { "bus-cycles", "bus_cycles" },
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = { "stalled-cycles-frontend",
						    "idle-cycles-frontend", "stall_frontend" },
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = { "stalled-cycles-backend", "idle-cycles-backend",
						   "stall_backend" },
	[PERF_COUNT_HW_REF_CPU_CYCLES] = { "ref-cycles" },
};

static spellings software[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = { "cpu-clock" },
	[PERF_COUNT_SW_TASK_CLOCK] = { "task-clock" },
	[PERF_COUNT_SW_PAGE_FAULTS] = { "page-faults", "faults" },
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = { "context-switches", "cs" },
	[PERF_COUNT_SW_CPU_MIGRATIONS] = { "cpu-migrations", "migrations" },
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = { "minor-faults" },
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = { "major-faults" },
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = { "alignment-faults" },
	[PERF_COUNT_SW_EMULATION_FAULTS] = { "emulation-faults" },
	[PERF_COUNT_SW_DUMMY] = { "dummy" },
	[PERF_COUNT_SW_BPF_OUTPUT] = { "bpf-output" },
	[PERF_COUNT_SW_CGROUP_SWITCHES] = { "cgroup-switches" },
};

static spellings caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "L2" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "Data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "Instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

static spellings operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "loads", "load", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "stores", "store", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetches", "prefetch" },
};

static spellings results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "Reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

/* Steps over one of the table's words and the dash after it. Returns its index, or -1. */
static int take_word(const char **text, spellings *table, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (const char *const *word = table[i]; *word; word++) {
			size_t length = strlen(*word);
			const char *rest = *text + length;

			if (strchr(*word, '_') || strncasecmp(*text, *word, length) != 0 ||
			    (*rest && (*rest != '-' || !rest[1])))
				continue;
			*text = rest + (*rest == '-');
			return (int)i;
		}
	}
	return -1;
}

static bool find_plain(const char *name, spellings *table, size_t count, __u64 *config)
{
	int index = take_word(&name, table, count);

	*config = index;
	return index >= 0 && !*name;
}

static bool find_cache(const char *name, __u64 *config)
{
	int cache = take_word(&name, caches, ARRAY_SIZE(caches));
	int operation = take_word(&name, operations, ARRAY_SIZE(operations));
	int result = take_word(&name, results, ARRAY_SIZE(results));

	*config = MAX(cache, 0) | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
	return cache >= 0 && (operation >= 0 || result >= 0) && !*name;
}

bool generic_event_find(const char *name, struct perf_event_attr *attr)
{
	__u64 config;

	if (find_plain(name, hardware, ARRAY_SIZE(hardware), &config))
		attr->type = PERF_TYPE_HARDWARE;
	else if (find_plain(name, software, ARRAY_SIZE(software), &config))
		attr->type = PERF_TYPE_SOFTWARE;
	else if (find_cache(name, &config))
		attr->type = PERF_TYPE_HW_CACHE;
	else
		return false;
	attr->config = config;
	return true;
}

static char *cache_name(uint64_t config)
{
	uint64_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;

	if (cache >= ARRAY_SIZE(caches) || operation >= ARRAY_SIZE(operations) ||
	    result >= ARRAY_SIZE(results))
		return NULL;
	return xasprintf("%s-%s%s", caches[cache][0], operations[operation][result],
			 result ? "-misses" : "");
}

static void list_plain(spellings *table, size_t count, name_list *names)
{
	for (size_t i = 0; i < count; i++)
		for (const char *const *word = table[i]; *word && !strchr(*word, '_'); word++)
			vec_push(names, xstrdup(*word));
}

void generic_event_list(name_list *names)
{
	list_plain(hardware, ARRAY_SIZE(hardware), names);
	list_plain(software, ARRAY_SIZE(software), names);
	for (uint64_t cache = 0; cache < ARRAY_SIZE(caches); cache++)
		for (uint64_t operation = 0; operation < ARRAY_SIZE(operations); operation++)
			for (uint64_t result = 0; result < ARRAY_SIZE(results); result++)
				vec_push(names, cache_name(cache | operation << 8 | result << 16));
}

const char *const *generic_event_aliases(const struct perf_event_attr *attr)
{
	static spellings none = {};
	bool known = attr->type == PERF_TYPE_HARDWARE && attr->config < ARRAY_SIZE(hardware);

	return known ? hardware[attr->config] : none;
}

static char *generic_name(uint32_t type, uint64_t config)
{
	uint64_t low = config & PERF_HW_EVENT_MASK;

	if (type == PERF_TYPE_HARDWARE && low < ARRAY_SIZE(hardware))
		return xstrdup(hardware[low][0]);
	if (type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
		return xstrdup(software[config][0]);
	return type == PERF_TYPE_HW_CACHE ? cache_name(low) : NULL;
}

static char *bare_name(const struct perf_event_attr *attr, const char *pmu)
{
	autofree char *generic = generic_name(attr->type, attr->config);

	if (generic && *pmu && attr->config >> PERF_PMU_TYPE_SHIFT)
		return xasprintf("%s/%s/", pmu, generic);
	if (generic)
		return take_ptr(generic);
	if (attr->type == PERF_TYPE_RAW)
		return xasprintf("r%llx", attr->config);
	if (*pmu)
		return xasprintf("%s/config=%#llx/", pmu, attr->config);
	return xasprintf("type%u/config=%#llx/", attr->type, attr->config);
}

char *perf_event_name(const struct perf_event_attr *attr, const char *pmu)
{
	autofree char *bare = bare_name(attr, pmu ?: "");
	const char *mode = attr->exclude_kernel ? "u" : "k";

	if (attr->exclude_kernel == attr->exclude_user)
		return take_ptr(bare);
	return xasprintf("%s%s%s", bare, has_suffix(bare, "/") ? "" : ":", mode);
}

bool perf_event_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool look_alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b) ||
	       (strchr("-_.:", a) && strchr("-_.:", b));
}

/* Levenshtein's distance, over the first MAX_COMPARED bytes of `b`. */
static size_t distance(const char *a, const char *b)
{
	size_t length = strnlen(b, MAX_COMPARED), row[MAX_COMPARED + 1];

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + !look_alike(*a, b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

struct candidate {
	const char *name;
	size_t distance;
};

static int by_distance(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return compare(a->distance, b->distance) ?: strcmp(a->name, b->name);
}

char *nearest_names(const char *typed, const name_list *names)
{
	size_t length = strlen(typed), allowed = length / 3 + 1, count = 0;
	const char *best[SUGGESTIONS];
	VEC(struct candidate) near = {};

	vec_each(name, names) {
		size_t away = distance(*name, typed);

		if (away <= allowed || (length > 2 && strcasestr(*name, typed)))
			vec_push(&near, (struct candidate){ *name, away });
	}
	vec_sort(&near, by_distance);
	vec_each(candidate, &near)
		if (count < SUGGESTIONS && !(count && streq(best[count - 1], candidate->name)))
			best[count++] = candidate->name;
	vec_free(&near);
	if (count == SUGGESTIONS)
		return xasprintf("%s, %s or %s", best[0], best[1], best[2]);
	if (count == 2)
		return xasprintf("%s or %s", best[0], best[1]);
	return count ? xstrdup(best[0]) : NULL;
}
