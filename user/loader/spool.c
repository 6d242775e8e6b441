#include "loader/spool.h"

#include <stdalign.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define MAX_BYTES (16 << 20)
#define REFILL_EVERY_NS (200 * NS_PER_US)

struct spooled {
	struct spooled *next;
	size_t size;
	uint64_t arrived_ns;
	alignas(8) char record[];
};

static int append(void *context, void *record, size_t size)
{
	struct spooled *item = xreallocarray(NULL, 1, sizeof(*item) + size);
	struct spool *spool = context;

	*item = (struct spooled){ .size = size, .arrived_ns = now_ns() };
	memcpy(item->record, record, size);
	*(spool->first ? &spool->last->next : &spool->first) = item;
	spool->last = item;
	spool->count++;
	spool->bytes += sizeof(*item) + size;
	spool->received += size;
	return spool->bytes < spool->most_bytes ? 0 : -ENOBUFS;
}

/* Returns whether that emptied the ring. The only error is append()'s, for reaching the limit. */
static bool refill(struct spool *spool)
{
	bool emptied = spool->bytes < spool->most_bytes && ring_buffer__consume(spool->ring) >= 0;

	spool->refilled_ns = now_ns();
	return emptied;
}

void spool_fill(struct spool *spool)
{
	refill(spool);
}

static struct spooled *take_first(struct spool *spool)
{
	struct spooled *item = spool->first;

	spool->first = item->next;
	spool->count--;
	spool->bytes -= sizeof(*item) + item->size;
	return item;
}

/* Returns the time. */
static uint64_t handle_first(struct spool *spool)
{
	autofree struct spooled *item = take_first(spool);
	uint64_t now;

	spool->arrived_ns = item->arrived_ns;
	spool->handle(spool->context, item->record, item->size);
	now = now_ns();
	if (now > spool->refilled_ns + REFILL_EVERY_NS)
		refill(spool);
	return now;
}

bool spool_work(struct spool *spool, uint64_t for_ns)
{
	uint64_t deadline = now_ns() + for_ns;

	refill(spool);
	while (spool->first)
		if (handle_first(spool) >= deadline)
			return !spool->first;
	return true;
}

void spool_catch_up(struct spool *spool)
{
	/* A ring that never runs dry has still given all it has now, once it has given its size. */
	uint64_t enough = spool->received + spool->ring_size;

	for (bool has_all = false; !has_all;) {
		has_all = refill(spool) || spool->received >= enough;
		for (size_t left = spool->count; left && spool->first; left--)
			handle_first(spool);
	}
}

int spool_open(struct spool *spool, const struct bpf_map *ring, record_handler handle,
	       void *context)
{
	*spool = (struct spool){ .ring_size = bpf_map__max_entries(ring),
				 .most_bytes = MAX_BYTES,
				 .handle = handle,
				 .context = context };
	spool->ring = ring_buffer__new(bpf_map__fd(ring), append, spool, NULL);
	if (!spool->ring)
		return log_error(-errno, "cannot map the ring buffer: %m; raise ulimit -n and -v");
	return 0;
}

int spool_fd(const struct spool *spool)
{
	return ring_buffer__epoll_fd(spool->ring);
}

void spool_close(struct spool *spool)
{
	ring_buffer__free(take_ptr(spool->ring));
	while (spool->first)
		free(take_first(spool));
}
