/* Finds runtime.allgs, and walks the stacks of the goroutines in it that are parked. */
#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/go/go.h"

#define MOST_GOROUTINES (1U << 24)
#define MOST_DATA (12U << 20)
#define MOST_SEARCHES 8
#define AT_ONCE 128
#define DEEPEST_STACK PEEK_ITEM_SIZE
#define PARKED 4
#define BEING_SCANNED 0x1000
/* On arm64, the innermost frame record lies below the stack pointer. */
#define BELOW_SP 16

/* The start of runtime.g, as far as it is the same in every version. */
union goroutine {
	struct {
		uint64_t stack_low, stack_high, guards[2], panic, defer, thread;
		uint64_t sp, pc, self;
	};
	uint64_t words[21];
};

struct look {
	const struct go *go;
	struct remote *remote;
	const struct goroutine_sink *sink;
	uint64_t image, bias;
	double weight;
	uint8_t stacks[PEEK_SIZE];
};

/* A stripped program does not say where it is. It is the one slice that begins with goroutine 1. */
static uint64_t find_list(const struct go *go, struct remote *remote, uint64_t bias)
{
	uint64_t start = go->data - go->data % 8, end = go->data + MIN(go->data_size, MOST_DATA);

	for (uint64_t at = start; at + 24 <= end; at += 8) {
		uint64_t slice[3], first;

		remote->reads_left += 4; /* the search is bounded by the size of the data */
		if (!remote_read(remote, bias + at, slice, sizeof(slice)))
			return 0;
		if (slice[0] % 8 || slice[0] - bias < end || !slice[1] || slice[1] > slice[2] ||
		    slice[2] > MOST_GOROUTINES)
			continue;
		first = remote_word(remote, slice[0]);
		if (first &&
		    remote_word(remote, first + offsetof(union goroutine, self)) == first &&
		    remote_word(remote, first + go->id) == 1)
			return at;
	}
	return 0;
}

static bool is_parked(const struct go *go, const union goroutine *g)
{
	return ((uint32_t)g->words[go->status / 8] & ~BEING_SCANNED) == PARKED &&
	       g->sp >= g->stack_low + BELOW_SP && g->sp < g->stack_high;
}

/* Frame pointers lead to goexit, where they end in a zero. */
static void walk(const struct look *look, const union goroutine *g, const uint8_t *stack,
		 struct peek_item read)
{
	uint64_t pc = g->pc, fp = g->words[look->go->frame_pointer / 8], record[2];
	struct frame frames[MAX_USER_FRAMES];
	enum walk_end end = WALK_TOO_DEEP;
	size_t depth = 0;

	while (depth < MAX_USER_FRAMES) {
		uint64_t into_text = pc - 1 - look->bias - look->go->text;

		if (into_text >= look->go->text_size) {
			end = WALK_ASTRAY;
			break;
		}
		frames[depth++] = (struct frame){ look->image, look->go->text_offset + into_text };
		if (fp - read.address > read.size - sizeof(record)) {
			end = !fp		 ? WALK_COMPLETE :
			      fp < g->stack_high ? WALK_UNREADABLE :
						   WALK_ASTRAY;
			break;
		}
		memcpy(record, stack + (fp - read.address), sizeof(record));
		fp = record[0];
		pc = record[1];
	}
	look->sink->parked(look->sink->context, frames, depth, end, look->weight);
}

/* A goroutine that has moved on while its stack was read is left out. Returns how many it took. */
static size_t walk_some(struct look *look, const struct peek_item *places,
			const union goroutine *all, size_t count)
{
	struct peek_item items[2 * AT_ONCE];
	size_t taken = 0, length = 0, size = 0;
	const uint8_t *bytes = look->stacks;

	for (; taken < count; taken++) {
		const union goroutine *g = &all[taken];
		uint64_t used = MIN(g->stack_high - g->sp + BELOW_SP, DEEPEST_STACK);

		if (!is_parked(look->go, g))
			continue;
		size += used + sizeof(*g);
		if (size > PEEK_SIZE - PEEK_ITEM_SIZE)
			break;
		items[length++] = (struct peek_item){ g->sp - BELOW_SP, used };
		items[length++] = places[taken];
	}
	if (!length || !remote_gather(look->remote, items, length, look->stacks))
		return taken;
	for (size_t i = 0, item = 0; i < taken; i++) {
		union goroutine after;

		if (!is_parked(look->go, &all[i]))
			continue;
		memcpy(&after, bytes + items[item].size, sizeof(after));
		if (is_parked(look->go, &after) && after.sp == all[i].sp && after.pc == all[i].pc)
			walk(look, &all[i], bytes, items[item]);
		bytes += items[item].size + sizeof(after);
		item += 2;
	}
	return taken;
}

static void look_at(struct look *look, uint64_t list, size_t count)
{
	union goroutine all[AT_ONCE];
	struct peek_item places[AT_ONCE] = {};

	for (size_t i = 0; i < count; i++)
		places[i] =
			(struct peek_item){ remote_word(look->remote, list + 8 * i), sizeof(*all) };
	if (!remote_gather(look->remote, places, count, all))
		return;
	for (size_t done = 0; done < count;)
		done += walk_some(look, places + done, all + done, count - done);
}

bool go_look(struct go_process *process, struct remote *remote, size_t most,
	     const struct goroutine_sink *sink)
{
	struct go *go = process->installation->own;
	autofree struct look *look = xreallocarray(NULL, 1, sizeof(*look));
	uint64_t bias = process->start_code - go->text, list, count;

	remote_begin(remote, process->witness, now_ns());
	if (!go->all_goroutines && go->searches++ < MOST_SEARCHES)
		go->all_goroutines = find_list(go, remote, bias);
	if (!go->all_goroutines)
		return go->searches <= MOST_SEARCHES;
	remote_begin(remote, process->witness, remote->since_ns);
	/* The length is read first: a list that grows meanwhile has still all that it had. */
	count = MIN(remote_word(remote, bias + go->all_goroutines + 8), MOST_GOROUTINES);
	list = remote_word(remote, bias + go->all_goroutines);
	most = MIN(most, count);
	look->go = go;
	look->remote = remote;
	look->sink = sink;
	look->image = process->installation->image;
	look->bias = bias;
	look->weight = (double)count / (double)MAX(most, 1);
	for (size_t step; most; most -= step) {
		process->next %= count;
		step = MIN(MIN(most, AT_ONCE), count - process->next);
		look_at(look, list + 8 * process->next, step);
		process->next += step;
	}
	return true;
}
