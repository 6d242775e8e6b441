/*
 * step NAME sleep|compute MS [FILE]: a step of the build in steps.make. It takes the name NAME,
 * sleeps until FILE exists, does its work, prints how long that took, and creates the file NAME.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "ledger.h"
#include "work.h"

static FRAME void fetch(int64_t ns)
{
	rest(ns);
}

static FRAME void crunch(int64_t ns)
{
	compute(ns);
}

int main(int argc, char **argv)
{
	MUST(argc >= 4);

	bool sleeps = strcmp(argv[2], "sleep") == 0;
	int64_t ns = number_argument(argc, argv, 3, 0) * MS;
	struct moment start, end;

	name_thread(argv[1]);
	while (argc > 4 && access(argv[4], F_OK))
		fetch(5 * MS);
	start = this_moment();
	sleeps ? fetch(ns) : crunch(ns);
	end = this_moment();
	printf("{\"step\":\"%s\",\"pid\":%d,\"kind\":\"%s\",\"start_ns\":%" PRId64
	       ",\"end_ns\":%" PRId64 ",\"queued_ns\":%" PRId64 "}\n",
	       argv[1], getpid(), sleeps ? "timer" : "cpu", start.ns, end.ns,
	       end.queued_ns - start.queued_ns);
	MUST(creat(argv[1], 0644) >= 0);
	return 0;
}
