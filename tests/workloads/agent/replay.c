/*
 * replay DIRECTORY ROWS FROM {SECONDS STEP}...: writes a simulated host's history from the Unix
 * time FROM on, for each so many seconds in steps of such a length.
 *
 * Before it writes a step it prints the step's sums, so all lines but the last are of steps that
 * are in the history.
 */
#include <inttypes.h>

#include "agent/history/store.h"
#include "simulated.h"

static uint64_t seconds_in(const char *text)
{
	return strtoull(text, NULL, 10) * NS_PER_S;
}

static int add_step(struct store *store, struct simulated *host, uint64_t from_ns, uint64_t to_ns)
{
	struct simulated_sums sums;
	struct step_piece *piece = simulated_step(host, from_ns, to_ns, &sums);
	bool kept;
	int err;

	printf("{\"from\": %" PRIu64 ", \"to\": %" PRIu64 ", \"blocked_ns\": %" PRIu64
	       ", \"runq_ns\": %" PRIu64 ", \"idle_ns\": %" PRIu64 ", \"part0_ns\": %" PRIu64
	       ", \"stalls\": %" PRIu64 "}\n",
	       from_ns / NS_PER_S, to_ns / NS_PER_S, sums.blocked_ns, sums.runq_ns,
	       sums.by_kind[SIMULATED_KINDS - 1], sums.by_cgroup[0], sums.stalls);
	fflush(stdout);
	err = store_add(store, piece, &kept);
	piece_free(piece);
	return err;
}

int main(int argc, char **argv)
{
	const struct retention usual = { UINT64_C(7) * 86400 * NS_PER_S, 1 << 30 };
	static struct simulated host;
	struct store store;
	uint64_t at_ns;
	int err;

	if (argc < 6 || argc % 2)
		return log_usage("give DIRECTORY ROWS FROM {SECONDS STEP}...") != 0;
	host.rows = strtoul(argv[2], NULL, 10);
	at_ns = seconds_in(argv[3]);
	err = store_open(&store, argv[1], usual);
	for (int i = 4; i < argc; i += 2) {
		uint64_t end_ns = at_ns + seconds_in(argv[i]), step_ns = seconds_in(argv[i + 1]);

		for (; at_ns < end_ns && !err; at_ns += step_ns)
			err = add_step(&store, &host, at_ns, at_ns + step_ns);
	}
	store_close(&store);
	return err != 0;
}
