/* paths [COUNT]: sleeps once, briefly, at the end of each of that many call paths. */

#include "claim.h"

int main(int argc, char **argv)
{
	long paths = number_argument(argc, argv, 1, 3000);

	doze_ns = MS / 3;
	gate("ready");
	long blocked_before = times_blocked();
	for (long path = 0; path < paths; path++)
		fan_out(path, doze);
	/* So short a timer may expire before the thread has left the CPU. */
	tally.count = times_blocked() - blocked_before;
	claim_dozes("paths", "...;doze;fan_% x12;fan_out;main;<root>");
	gate("done");
	return 0;
}
