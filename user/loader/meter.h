/* The CPU time of BPF programs: the loader's half of bpf/lib/meter.h. */
#pragma once

#include <bpf/libbpf.h>

/* A zeroed meter reads 0. */
struct meter {
	const struct bpf_map *map;
};

/* Before `object` is loaded: has its programs time themselves for `meter`, unless that is NULL. */
void meter_connect(struct meter *meter, struct bpf_object *object);

/* An estimate of all the time so far. Call it only while the object is loaded. */
int meter_read(const struct meter *meter, uint64_t *ns);
