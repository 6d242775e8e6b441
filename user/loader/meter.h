/* The CPU time of BPF programs: the loader's half of bpf/lib/meter.h. */
#pragma once

#include <bpf/libbpf.h>

/* Starts out zeroed. */
struct meter {
	const struct bpf_map *map;
};

/* The next object to be loaded that has a meter keeps this one. NULL calls that off. */
void meter_next_object(struct meter *meter);
/* For probes_load(). */
void meter_prepare(struct bpf_object *object);

/* An estimate of all the time so far. Call it only while the object is loaded. */
int meter_read(const struct meter *meter, uint64_t *ns);
