#include "waits/journal.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/util.h"
#include "loader/probes.h"
#include "perf/event/open.h"

/*
 * Entries for all CPUs that are online, and for all the others, of which a virtual machine may
 * declare hundreds that never come; then the bounds for each CPU.
 */
#define ENTRIES_ONLINE (1U << 17)
#define ENTRIES_OFFLINE (1U << 15)
#define LEAST_ONLINE 1024
#define LEAST_OFFLINE 64
#define MOST_ENTRIES (1U << 16)
#define ENTRIES_PER_BATCH 512
#define READ_AHEAD 4
#define CACHE_LINE 64

/* One CPU's unread entries. */
struct lane {
	uint64_t time; /* of the next */
	uint64_t next, end;
	uint32_t first, mask, cpu;
};

/* The power of two that each of so many CPUs gets. */
static uint32_t divide_entries(size_t entries, size_t cpus, uint32_t least, uint32_t most)
{
	uint32_t each = most;

	while (each > least && cpus * each > entries)
		each /= 2;
	return each;
}

/* The entries of a CPU that is online, and of one that is not. */
struct ring_sizes {
	uint32_t online, offline;
	size_t total;
};

/* The total stays within `room`, even if a CPU has come online since that was chosen. */
static struct ring_sizes size_rings(size_t online, size_t room)
{
	size_t offline = possible_cpus() - MIN(online, possible_cpus());
	struct ring_sizes sizes = { .online = divide_entries(ENTRIES_ONLINE, online, LEAST_ONLINE,
							     MOST_ENTRIES) };

	sizes.offline = divide_entries(ENTRIES_OFFLINE, offline, LEAST_OFFLINE, sizes.online);
	while ((sizes.total = online * sizes.online + offline * sizes.offline) > room) {
		sizes.online /= 2;
		sizes.offline /= 2;
	}
	return sizes;
}

void wait_journal_configure(struct bpf_map *entries, struct bpf_map *cursors, bool small)
{
	id_list online = online_cpus();
	struct ring_sizes sizes = size_rings(online.len, SIZE_MAX);

	if (small)
		sizes = size_rings(online.len, MAX(sizes.total / 8, online.len * LEAST_ONLINE));
	vec_free(&online);
	bpf_map__set_max_entries(entries, sizes.total);
	bpf_map__set_max_entries(cursors, possible_cpus());
}

static void lay_out_rings(struct wait_journal *journal)
{
	id_list online = online_cpus();
	struct ring_sizes sizes = size_rings(online.len, journal->size);
	uint32_t first = 0;

	for (size_t cpu = 0; cpu < journal->cpus; cpu++) {
		struct journal_cursor *cursor = &journal->cursors[cpu];

		cursor->first = first;
		cursor->size = cpu_list_has(&online, cpu) ? sizes.online : sizes.offline;
		first += cursor->size;
	}
	vec_free(&online);
}

static void *map_array(const struct bpf_map *map, int access)
{
	void *at = mmap(NULL, (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map), access,
			MAP_SHARED, bpf_map__fd(map), 0);

	return at == MAP_FAILED ? NULL : at;
}

int wait_journal_open(struct wait_journal *journal, const struct bpf_map *entries,
		      const struct bpf_map *cursors)
{
	*journal = (struct wait_journal){ .cpus = bpf_map__max_entries(cursors),
					  .size = bpf_map__max_entries(entries) };
	journal->entries = map_array(entries, PROT_READ);
	if (journal->entries)
		journal->cursors = map_array(cursors, PROT_READ | PROT_WRITE);
	if (!journal->cursors)
		return log_error(-errno, "cannot map the journal: %m; raise ulimit -v");
	lay_out_rings(journal);
	return 0;
}

void wait_journal_close(struct wait_journal *journal)
{
	if (journal->entries)
		munmap((void *)journal->entries, journal->size * sizeof(*journal->entries));
	if (journal->cursors)
		munmap(journal->cursors, journal->cpus * sizeof(*journal->cursors));
	vec_free(&journal->lanes);
	*journal = (struct wait_journal){};
}

static const struct journal_entry *next_of(const struct wait_journal *journal,
					   const struct lane *lane)
{
	return &journal->entries[lane->first + (lane->next & lane->mask)];
}

/* The lanes are a heap, with the earliest on top. */
static void sift_down(struct wait_journal *journal, size_t at)
{
	struct lane *lanes = journal->lanes.at, moved = lanes[at];

	for (size_t child; (child = 2 * at + 1) < journal->lanes.len; at = child) {
		child +=
			child + 1 < journal->lanes.len && lanes[child + 1].time < lanes[child].time;
		if (moved.time <= lanes[child].time)
			break;
		lanes[at] = lanes[child];
	}
	lanes[at] = moved;
}

static void find_lanes(struct wait_journal *journal)
{
	journal->lanes.len = 0;
	for (size_t cpu = 0; cpu < journal->cpus; cpu++) {
		const struct journal_cursor *cursor = &journal->cursors[cpu];
		struct lane lane = { .next = cursor->read,
				     .end = __atomic_load_n(&cursor->written, __ATOMIC_ACQUIRE),
				     .first = cursor->first,
				     .mask = cursor->size - 1,
				     .cpu = cpu };

		if (lane.next == lane.end)
			continue;
		lane.time = next_of(journal, &lane)->written;
		vec_push(&journal->lanes, lane);
	}
	for (size_t at = journal->lanes.len / 2; at--;)
		sift_down(journal, at);
}

static void give_back(struct wait_journal *journal, const struct lane *lane)
{
	__atomic_store_n(&journal->cursors[lane->cpu].read, lane->next, __ATOMIC_RELEASE);
}

/* Another CPU has written the entries, so they are in none of our caches. */
static void read_ahead(const struct wait_journal *journal, struct lane lane)
{
	lane.next += READ_AHEAD;
	for (size_t at = 0; lane.next < lane.end && at < sizeof(struct journal_entry);
	     at += CACHE_LINE)
		__builtin_prefetch((const char *)next_of(journal, &lane) + at);
}

static void advance(struct wait_journal *journal)
{
	struct lane *top = journal->lanes.at;

	if (++top->next < top->end) {
		top->time = next_of(journal, top)->written;
		read_ahead(journal, *top);
	} else {
		give_back(journal, top);
		*top = journal->lanes.at[--journal->lanes.len];
	}
	if (journal->lanes.len > 1)
		sift_down(journal, 0);
}

bool wait_journal_read(struct wait_journal *journal, uint64_t until, uint64_t deadline,
		       entry_handler handle, void *context)
{
	bool more;

	find_lanes(journal);
	do {
		for (int i = 0; i < ENTRIES_PER_BATCH; i++) {
			more = journal->lanes.len && journal->lanes.at->time <= until;
			if (!more)
				break;
			handle(context, next_of(journal, journal->lanes.at));
			journal->handled++;
			advance(journal);
		}
		vec_each(lane, &journal->lanes)
			give_back(journal, lane);
	} while (more && now_ns() < deadline);
	return !more;
}

uint64_t wait_journal_dropped(const struct wait_journal *journal)
{
	uint64_t dropped = 0;

	for (size_t cpu = 0; cpu < journal->cpus; cpu++)
		dropped += __atomic_load_n(&journal->cursors[cpu].dropped, __ATOMIC_RELAXED);
	return dropped;
}

void wait_journal_forget_cpus(struct wait_journal *journal)
{
	for (size_t cpu = 0; cpu < journal->cpus; cpu++)
		journal->cursors[cpu].idle_from = journal->cursors[cpu].interrupt_ns = 0;
}
