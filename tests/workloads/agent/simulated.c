#include "simulated.h"

#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "saved/frames.h"

#define PROCESSES 300
#define DEPTH 24
#define BOOT_NS (UINT64_C(1000000000) * NS_PER_S)
#define STALL_SEGMENTS 60

const char *const simulated_kinds[SIMULATED_KINDS] = { "disk", "lock", "network", "poll" };
static const char *const blocked_in[SIMULATED_KINDS] = { "io_schedule", "rwsem_down_read_slowpath",
							 "sk_stream_wait_memory", "ep_poll" };

static const char *named(struct simulated *host, const char *stem, long number)
{
	autofree char *text = xasprintf("%s%ld", stem, number);

	return intern(&host->pool, text);
}

/* Nearer the root, more sites share a frame. */
static const struct stack *user_stack(struct simulated *host, long site)
{
	const char *frames[DEPTH];

	if (host->stacks[site])
		return host->stacks[site];
	for (long i = 0; i < DEPTH; i++)
		frames[i] = named(host, "shop::Handler::step_", i * SIMULATED_SITES + (site >> i));
	return host->stacks[site] = stack_parse(&host->pool, frames, DEPTH, false);
}

static const struct stack *kernel_stack(struct simulated *host, const char *function)
{
	const char *frames[] = { "__schedule", "schedule", function, "do_syscall_64" };

	return stack_parse(&host->pool, frames, ARRAY_SIZE(frames), true);
}

static struct finding_party party_of(const struct party *party, const char *kind)
{
	return (struct finding_party){ .comm = party->name,
				       .function = party->user->frames[0]->name,
				       .user = party->user,
				       .kernel = party->kernel,
				       .pid = party->pid,
				       .kind = wait_kind_named(kind) };
}

static void add_cause(struct causes *causes, const struct wait_identity *who, long kind,
		      const struct wait_times *times)
{
	struct finding finding = { .sleeper = party_of(&who->sleeper, simulated_kinds[kind]),
				   .hops = { party_of(&who->waker, "other") },
				   .hop_count = 1,
				   .idle = kind == SIMULATED_KINDS - 1,
				   .kind = CAUSE_CPU,
				   .name = who->waker.user->frames[0]->name,
				   .times = { times->blocked_ns, times->count, times->max_ns },
				   .cgroup = who->cgroup,
				   .threads = 1 };

	finding.hops[0].doing = DOING_RUNNING;
	causes_add(causes, &finding);
}

static void add_row(struct simulated *host, struct step_piece *piece, unsigned short seed[3],
		    struct simulated_sums *sums)
{
	long site = (long)pow(SIMULATED_SITES, erand48(seed)) - 1, other = site * 7 % 500;
	long process = site % PROCESSES, kind = site / 3 % SIMULATED_KINDS;
	long cgroup = process % SIMULATED_CGROUPS;
	double length = (double)(piece->to_ns - piece->from_ns);
	uint64_t ns = 1000 + (uint64_t)(length * erand48(seed) / (double)(20 + site));
	const struct wait_times times = { .count = 1 + nrand48(seed) % 50,
					  .blocked_ns = ns,
					  .runq_ns = ns / 50,
					  .max_ns = ns / 2 };
	const struct wait_identity who = {
		.sleeper = { .name = named(host, "app", process),
			     .pid = 1000 + (nrand48(seed) % 10 ? process : nrand48(seed) % 4000000),
			     .user = user_stack(host, site),
			     .kernel = kernel_stack(host, blocked_in[kind]) },
		.waker = { .name = named(host, "app", other % PROCESSES),
			   .user = user_stack(host, other),
			   .kernel = kernel_stack(host, "try_to_wake_up") },
		.waker_kind = WAKER_TASK,
		.cgroup = named(host, "/shop/part", cgroup),
		.state = "S",
	};

	profile_add(&piece->waits->profile, &who, &times);
	add_cause(&piece->found.causes, &who, kind, &times);
	sums->blocked_ns += ns;
	sums->cause_ns += ns;
	sums->runq_ns += times.runq_ns;
	sums->count += times.count;
	sums->by_kind[kind] += ns;
	sums->by_cgroup[cgroup] += ns;
}

/* Most of a real one's size is its timeline. */
static void add_stall(struct step_piece *piece, uint64_t at_ns, unsigned short seed[3])
{
	json_int_t id = (json_int_t)(at_ns / SIMULATED_STALL_EVERY_NS);
	json_int_t start_ns = (json_int_t)(at_ns - BOOT_NS), from_ns = start_ns;
	json_t *segments = json_array();
	json_auto_t *stall = json_pack(
		"{s:s, s:I, s:s, s:s, s:I, s:I, s:b, s:i, s:i, s:s, s:s, s:s, s:s, s:[s], s:s, "
		"s:[{s:s, s:i, s:i, s:o}]}",
		"event", "stall", "id", id, "kind", "wait", "time", clock_rfc3339(at_ns).text,
		"start_ns", start_ns, "duration_ns", (json_int_t)SIMULATED_STALL_NS, "ongoing",
		false, "pid", 999, "tid", 999, "comm", "checkout", "cgroup", "/shop/front",
		"wait_kind", "disk", "function", "commit", "user_stack", "commit", "sentence",
		"checkout (999) waited 250 ms in commit for </script>", "lanes", "comm", "checkout",
		"pid", 999, "tid", 999, "segments", segments);

	for (int i = 0; i < STALL_SEGMENTS; i++) {
		json_int_t ns = nrand48(seed) % (2 * SIMULATED_STALL_NS / STALL_SEGMENTS);

		json_array_append_new(segments, json_pack("{s:I, s:I, s:s}", "start_ns", from_ns,
							  "duration_ns", ns, "state",
							  i % 2 ? "running" : "blocked"));
		from_ns += ns;
	}
	vec_push(&piece->found.stalls,
		 (struct kept_stall){ id, SIMULATED_STALL_NS, json_dumps(stall, JSON_COMPACT) });
}

struct step_piece *simulated_step(struct simulated *host, uint64_t from_ns, uint64_t to_ns,
				  struct simulated_sums *sums)
{
	uint64_t second = from_ns / NS_PER_S;
	unsigned short seed[3] = { 1, second, second >> 16 };
	struct step_piece *piece = xnew(struct step_piece);

	*piece = (struct step_piece){ .from_ns = from_ns - BOOT_NS,
				      .to_ns = to_ns - BOOT_NS,
				      .provenance = { BOOT_NS, "simulated", "all threads" },
				      .min_stall_ns = 100 * NS_PER_MS,
				      .ends_step = true,
				      .waits = kept_new("offwake", 0, KEEP_PID),
				      .found.causes = { .judged = true, .by_process = true } };
	*sums = (struct simulated_sums){};
	for (size_t i = 0; i < host->rows; i++)
		add_row(host, piece, seed, sums);
	causes_rank(&piece->found.causes, to_ns - from_ns, 0);
	for (long i = 0; i < 30; i++)
		notes_add_count(&piece->notes,
				(struct count_note){ "irq", named(host, "queue", i), NULL, 100,
						     nrand48(seed) % NS_PER_MS, 1000 });
	for (uint64_t at_ns = to_ns - 1 - (to_ns - 1) % SIMULATED_STALL_EVERY_NS; at_ns >= from_ns;
	     at_ns -= SIMULATED_STALL_EVERY_NS, sums->stalls++)
		add_stall(piece, at_ns, seed);
	return piece;
}
