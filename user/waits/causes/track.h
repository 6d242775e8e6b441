/*
 * The past of a thread, of a lock or of a CPU: periods of time, each beginning where the last
 * ended.
 *
 * Periods are kept in blocks, and blocks in larger blocks. The first walk through a whole block
 * leaves it a summary, its time divided among trails. So a walk costs the logarithm of the periods
 * that it covers, and however many threads wait behind one, its past is explained only once. To
 * save memory, old blocks keep only their summary. They stay exact as a whole, and only a walk that
 * ends inside one has to estimate.
 */
#pragma once

#include "waits/causes/parts.h"

#define BLOCK_SIZE 16
#define TRACK_LEVELS 12

enum period_kind {
	/* A thread ran until `blocked`, was blocked until `woken`, and waited for a CPU until
	 * `end`. */
	PERIOD_WAIT,
	/* A thread ran, and at `end` a sample found it at `site`. */
	PERIOD_SAMPLE,
	/* A lock was held by `waker`, which released it at `end`. */
	PERIOD_TENURE,
	/* A CPU belonged to the rival at `site`, except for `interrupt_ns`. */
	PERIOD_OCCUPANCY,
};

struct period {
	uint64_t end;
	union {
		struct {
			uint64_t blocked, woken;
		};
		uint64_t interrupt_ns;
	};
	struct actor *actor;
	struct site *site;
	/* As far as it goes, `first` explains the blocked time; then `root` if set, else `waker`.
	 */
	struct track *first, *waker;
	struct site *root;
	/* The CPU that the thread queued for, or the root that stands for its cgroup's limit. */
	union {
		struct track *cpu;
		struct site *limit;
	};
	uint8_t kind;
	bool limited; /* says which */
	bool run_unknown; /* records are missing between the last period and `blocked` */
	bool counted; /* its blocked and runnable time go into the report */
	uint32_t behind; /* so many others were served first */
};

typedef VEC(struct period) period_list;

struct block {
	uint64_t from, to;
	part_list summary; /* empty until it is needed, and in a block that is still filling */
	uint64_t estimated_ns; /* of the summary */
	/* One of these is in use, or neither once the block has given up its contents. */
	period_list periods;
	VEC(struct block *) blocks;
};

struct track {
	uint64_t from, filed_to, end; /* of its periods; those after `filed_to` are the draft */
	/* Explains what came before `from`: a thread's creator, or a lock's earlier holder. */
	struct track *before;
	/* After `end`, a thread runs as `actor`, and a CPU belongs to `rival`. */
	struct actor *actor;
	struct site *rival;
	uint32_t tid; /* of a thread */
	uint64_t woke_at; /* when it last woke another, so that it ran until then at least */
	/* The newest periods, which may yet be changed, and so are in no block. */
	period_list draft;
	/* The blocks that are still filling, from the smallest and newest up. */
	struct block *open[TRACK_LEVELS];
	/* When it last woke those who waited at one site, for as long as the latest of them waited.
	 */
	struct {
		const struct site *site;
		VEC(uint64_t) times;
		size_t first;
	} served;
	bool traced, ended;
	bool walking, used;
	struct track *next; /* of all tracks */
};

struct tracks {
	struct track *all;
	size_t bytes; /* about what they take */
	VEC(struct period *)
	spare; /* room for the periods of a block, as malloc() is slow at that size */
};

/* The index of the first that ends after `time`, or their count. Most walks are for the newest. */
#define FIRST_ENDING_AFTER(list, end_of, time) \
	({ \
		size_t low_ = 0, high_ = (list)->len; \
		if (high_ > 1 && end_of(&(list)->at[high_ - 2]) <= (time)) \
			low_ = high_ - 1; \
		while (low_ < high_) { \
			size_t middle_ = (low_ + high_) / 2; \
			if (end_of(&(list)->at[middle_]) > (time)) \
				high_ = middle_; \
			else \
				low_ = middle_ + 1; \
		} \
		low_; \
	})

static inline uint64_t period_end(const struct period *period)
{
	return period->end;
}

static inline uint64_t block_end(struct block *const *block)
{
	return (*block)->to;
}

static inline size_t periods_after(const period_list *periods, uint64_t time)
{
	return FIRST_ENDING_AFTER(periods, period_end, time);
}

static inline size_t blocks_after(const struct block *block, uint64_t time)
{
	return FIRST_ENDING_AFTER(&block->blocks, block_end, time);
}

struct track *track_new(struct tracks *tracks, uint64_t from);
void tracks_free(struct tracks *tracks);
/* Frees the spare room that has not been used again. */
void tracks_trim(struct tracks *tracks);

/* Adds a period to the blocks. It must be the oldest that is in none. */
void track_file(struct tracks *tracks, struct track *track, const struct period *period);
/* Closes the smallest block early, so that all filed periods can have a summary. */
void track_close_block(struct tracks *tracks, struct track *track);

/* Notes a wakeup at `site`. Returns how many others it has woken there since `since`. */
uint32_t track_serve(struct track *track, const struct site *site, uint64_t since, uint64_t now);

/*
 * Finds what lies just before `time`, and returns where that begins. `period` is left NULL after
 * the track's end, and in a block that has given up its contents.
 */
uint64_t track_find(const struct track *track, uint64_t time, const struct period **period);

/* Frees its contents and its summary. */
void block_empty(struct tracks *tracks, struct block *block);
/* Has each block with a summary give up its contents if it lies at least `ratio` times its length
 * before `now`. */
void tracks_coarsen(struct tracks *tracks, uint64_t now, uint64_t ratio);

/* Takes NULL. */
static inline void track_mark(struct track *track)
{
	if (track)
		track->used = true;
}

/* For a period that is in no track. */
void period_mark(const struct period *period);
/*
 * Frees the tracks that are not marked, and that no such track leads to. Marks the cast of
 * the others.
 */
void tracks_sweep(struct tracks *tracks);
