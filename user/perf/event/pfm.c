#include "perf/event/pfm.h"

#include <perfmon/pfmlib.h>

#include "base/util.h"

/* pfm_perf_encode_arg_t. Its header would declare the kernel's types a second time. */
struct encoding {
	struct perf_event_attr *attr;
	char **fstr;
	size_t size;
	int idx, cpu, flags, pad0;
};

bool vendor_event_find(const char *name, struct perf_event_attr *attr)
{
	struct perf_event_attr found = { .size = sizeof(found) };
	struct encoding encoding = { .attr = &found, .size = sizeof(encoding) };

	if (pfm_initialize() != PFM_SUCCESS ||
	    pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT,
				      &encoding) != PFM_SUCCESS)
		return false;
	attr->type = found.type;
	attr->config = found.config;
	attr->config1 = found.config1;
	attr->config2 = found.config2;
	attr->exclude_user = found.exclude_user;
	attr->exclude_kernel = found.exclude_kernel;
	attr->exclude_hv = found.exclude_hv && (found.exclude_user || found.exclude_kernel);
	return true;
}

static void list_event(int index, name_list *names)
{
	pfm_event_info_t event = { .size = sizeof(event) };

	if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	vec_push(names, xstrdup(event.name));
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			vec_push(names, xasprintf("%s:%s", event.name, mask.name));
	}
}

void vendor_event_list(name_list *names)
{
	if (pfm_initialize() != PFM_SUCCESS)
		return;
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		/* The generic PMU repeats perf's names in capitals. */
		if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int index = pmu.first_event; index >= 0; index = pfm_get_event_next(index))
			list_event(index, names);
	}
}
