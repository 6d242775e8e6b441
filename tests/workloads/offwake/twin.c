/*
 * Built twice, as programs and as libraries, with the same code at the same addresses but another
 * name and frame size. An unwind rule or a name that outlives an exec or a dlclose is then wrong.
 *
 * twin SCENE [NEXT...] sleeps, and then executes NEXT.
 */

#include "claim.h"

#ifndef TWIN
#define TWIN twin_a
#define FRAME_BYTES 256
#endif
#define QUOTE(name) #name
#define NAME_OF(macro) QUOTE(macro)

void TWIN(void (*function)(void));

FRAME void TWIN(void (*function)(void))
{
	char frame[FRAME_BYTES];

	USE(frame);
	function();
}

int main(int argc, char **argv)
{
	int rounds = ROUNDS;

	MUST(argc >= 2);
	if (strcmp(argv[1], "brief") == 0) {
		rounds = 1;
		doze_ns = 10 * MS;
	}
	while (rounds--)
		TWIN(doze);
	claim_dozes(argv[1], "...;doze;" NAME_OF(TWIN) ";main;<root>");
	if (argc > 2)
		MUST(execv(argv[2], argv + 2) == 0);
	return 0;
}
