/* sleeper [ROUNDS [MILLISECONDS]]: the simplest workload, and the subject of the tests of names. */

#include "claim.h"

void exported(void);

INLINED void inlined(void)
{
	doze(); /* line: inlined */
}

FRAME static void local(void)
{
	inlined(); /* line: local */
}

FRAME void exported(void)
{
	local(); /* line: exported */
}

int main(int argc, char **argv)
{
	doze_ns = number_argument(argc, argv, 2, 0) * MS;
	gate("ready");
	for (long left = number_argument(argc, argv, 1, ROUNDS); left > 0; left--)
		exported();
	claim_dozes("sleep", "...;doze;inlined;local;exported;main;<root>");
	gate("done");
	return 0;
}
