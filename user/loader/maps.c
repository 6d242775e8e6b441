#include "loader/maps.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/probes.h"

#define BATCH 512

int map_failed(int err, const struct bpf_map *map)
{
	return log_error(err, "cannot use the map %s: %m; %s", bpf_map__name(map),
			 err == -ENOMEM ? "raise the memory limit" : "run again with -v");
}

/* The keys are all listed first, because a walk from a key that has been deleted starts over. */
int map_each_key(const struct bpf_map *map, int (*visit)(void *context, const void *key),
		 void *context)
{
	size_t size = bpf_map__key_size(map), count = 0, room = 0;
	autofree char *keys = NULL;
	int err;

	for (;; count++) {
		if (count == room) {
			room = 2 * room ?: 64;
			keys = xreallocarray(keys, room, size);
		}
		err = bpf_map_get_next_key(bpf_map__fd(map),
					   count ? keys + (count - 1) * size : NULL,
					   keys + count * size);
		if (err)
			break;
	}
	if (err != -ENOENT)
		return map_failed(err, map);
	err = 0;
	for (size_t i = 0; i < count && !err; i++)
		err = visit(context, keys + i * size);
	return err;
}

struct draining {
	const struct bpf_map *map;
	const struct map_drain *drain;
	void *value;
};

static int take_if_finished(void *context, const void *key)
{
	const struct draining *draining = context;
	const struct map_drain *drain = draining->drain;
	int fd = bpf_map__fd(draining->map), err;

	if (drain->is_finished && !drain->is_finished(drain->context, key))
		return 0;
	err = bpf_map_lookup_and_delete_elem(fd, key, draining->value);
	if (!err && drain->take)
		drain->take(drain->context, key, draining->value);
	/* A walk that races with the programs can list a key twice. */
	if (!err || err == -ENOENT)
		return 0;
	if (!drain->unreadable)
		return map_failed(err, draining->map);
	/* If it stayed, it would be taken for part of a later report. */
	err = bpf_map_delete_elem(fd, key);
	++*drain->unreadable;
	return err ? map_failed(err, draining->map) : 0;
}

/* A system call for each entry would cost a large report a tenth of its time. */
static int drain_in_batches(const struct bpf_map *map, const struct map_drain *drain)
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	autofree char *keys = xcalloc(BATCH, key_size), *values = xcalloc(BATCH, value_size);
	__u32 bucket = 0;
	int end = 0, err = 0;

	while (!end && !err) {
		__u32 count = BATCH, taken = 0;

		end = bpf_map_lookup_batch(bpf_map__fd(map), &bucket, &bucket, keys, values, &count,
					   NULL);
		if (end && end != -ENOENT)
			return map_failed(end, map);
		for (size_t i = 0; i < count; i++) {
			if (!drain->is_finished(drain->context, keys + i * key_size))
				continue;
			drain->take(drain->context, keys + i * key_size, values + i * value_size);
			memmove(keys + taken++ * key_size, keys + i * key_size, key_size);
		}
		err = taken ? bpf_map_delete_batch(bpf_map__fd(map), keys, &taken, NULL) : 0;
	}
	return err ? map_failed(err, map) : 0;
}

int map_drain(const struct bpf_map *map, const struct map_drain *drain)
{
	autofree void *value = NULL;

	if (drain->is_finished && !drain->unreadable)
		return drain_in_batches(map, drain);
	value = xcalloc(1, bpf_map__value_size(map));
	return map_each_key(map, take_if_finished, &(struct draining){ map, drain, value });
}

int percpu_drain(const struct bpf_map *map, __u32 index, void (*add)(void *sum, const void *value),
		 void *sum)
{
	size_t cpus = possible_cpus(), stride = roundup(bpf_map__value_size(map), sizeof(__u64));
	autofree char *values = xcalloc(cpus, stride);
	int err = bpf_map_lookup_elem(bpf_map__fd(map), &index, values);

	for (size_t cpu = 0; cpu < cpus && !err && add; cpu++)
		add(sum, values + cpu * stride);
	memset(values, 0, cpus * stride);
	err = err ?: bpf_map_update_elem(bpf_map__fd(map), &index, values, BPF_ANY);
	return err ? map_failed(err, map) : 0;
}
