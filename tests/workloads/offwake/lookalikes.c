/*
 * Sleeps at one instruction and one depth by two call paths in turn. Their frames have other sizes,
 * and neither clears its room, so each finds the other's return addresses still in their places.
 * It prints how often it blocked by each.
 */
#include <alloca.h>
#include <sys/resource.h>

#include "claim.h"

#define TURNS 40
#define NAPS_IN_A_ROW 25
#define ROOM 1024

static long blocked[2];

/* With a frame pointer of its own, which is the same on both paths. */
FRAME static void nap(int path)
{
	static volatile size_t little = 16;
	struct rusage before, after;

	USE(alloca(little));
	getrusage(RUSAGE_THREAD, &before);
	pause_ns(20000);
	getrusage(RUSAGE_THREAD, &after);
	blocked[path] += after.ru_nvcsw - before.ru_nvcsw;
}

FRAME static void inner(int path, size_t room)
{
	USE(alloca(room));
	nap(path);
	USE(&path);
}

FRAME static void by_left(size_t room)
{
	USE(alloca(room));
	inner(0, ROOM - room);
	USE(&room);
}

FRAME static void by_right(size_t room)
{
	USE(alloca(room));
	inner(1, ROOM - room);
	USE(&room);
}

FRAME static void descend(void (*path)(size_t), size_t room)
{
	path(room);
	USE(&room);
}

int main(void)
{
	for (int nap = 0; nap < TURNS * NAPS_IN_A_ROW; nap++) {
		int path = nap / NAPS_IN_A_ROW % 2;

		descend(path ? by_right : by_left, path ? ROOM / 4 : ROOM / 2);
	}
	printf("{\"by_left\": %ld, \"by_right\": %ld}\n", blocked[0], blocked[1]);
	return 0;
}
