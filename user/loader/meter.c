#include "loader/meter.h"

#include "abi/meter.h"
#include "base/util.h"
#include "loader/probes.h"

void meter_connect(struct meter *meter, struct bpf_object *object)
{
	struct bpf_map *flag = bpf_object__find_map_by_name(object, ".rodata.meter");
	const bool on = true;

	if (meter && flag && bpf_map__set_initial_value(flag, &on, sizeof(on)) == 0)
		meter->map = bpf_object__find_map_by_name(object, "meter");
}

int meter_read(const struct meter *meter, uint64_t *ns)
{
	uint64_t sums[sizeof(struct meter_sums) / sizeof(uint64_t)] = {};
	int err = meter->map ? percpu_sum(meter->map, 0, sums, ARRAY_SIZE(sums)) : 0;

	*ns = sums[offsetof(struct meter_sums, timed_ns) / sizeof(uint64_t)] * METER_STRIDE;
	return err;
}
