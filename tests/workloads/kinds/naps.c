/* Sleeps for a millisecond until the kernel has counted as many waits as the argument says. */
#include <sys/resource.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	struct rusage used;

	MUST(argc == 2);
	gate("ready");
	MUST(!getrusage(RUSAGE_SELF, &used));
	for (long until = used.ru_nvcsw + strtol(argv[1], NULL, 10); used.ru_nvcsw < until;) {
		usleep(1000);
		MUST(!getrusage(RUSAGE_SELF, &used));
	}
	gate("done");
}
