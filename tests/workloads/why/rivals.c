/*
 * rivals [MS]: computes for MS of CPU time. Meanwhile a process named hog, which has a higher
 * priority, computes on the same CPU.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "ledger.h"
#include "work.h"

static int start[2];

static void be_hog(void)
{
	name_thread("hog");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	MUST(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 5) == 0 && get(start[0]));
	for (;;)
		compute(MS);
}

static FRAME void crunch(int64_t ns)
{
	compute(ns);
}

int main(int argc, char **argv)
{
	struct moment before, after;
	int64_t hog_queued_ns;
	pid_t hog;

	stay_on_this_cpu();
	MUST(pipe(start) == 0);
	hog = start_child(be_hog);
	await_asleep(hog);
	gate("ready");
	hog_queued_ns = -schedstat_runq_ns(hog);
	before = this_moment();
	put(start[1]);
	crunch(number_argument(argc, argv, 1, 150) * MS);
	after = this_moment();
	hog_queued_ns += schedstat_runq_ns(hog);
	kill(hog, SIGKILL);
	printf("{\"queued_ns\":%" PRId64 ",\"hog\":%d,\"hog_ran_ns\":%" PRId64 "}\n",
	       after.queued_ns - before.queued_ns, hog, after.ns - before.ns - hog_queued_ns);
	gate("done");
	return 0;
}
