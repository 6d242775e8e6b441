/*
 * ping|pong IN OUT: two programs, with names of their own for everything, that wake each other
 * through a pair of FIFOs.
 */

#include <fcntl.h>

#include "claim.h"

#if defined(SERVES) && SERVES
#define OWN(name) ping_##name
#define ME "ping"
#define OTHER "pong"
#else
#define OWN(name) pong_##name
#define ME "pong"
#define OTHER "ping"
#endif

static int in, out;
static pid_t other;

FRAME static void OWN(waits)(void)
{
	TIMED(receive_byte(in));
}

FRAME static void OWN(hits)(void)
{
	pause_ns(usual_doze_ns);
	await_asleep(other);
	send_byte(out);
}

static void exchange_pids(void)
{
	pid_t own = getpid();

	MUST(write(out, &own, sizeof(own)) == sizeof(own));
	MUST(read(in, &other, sizeof(other)) == sizeof(other));
}

int main(int argc, char **argv)
{
	MUST(argc == 3);
	in = open(argv[1], O_RDWR);
	out = open(argv[2], O_RDWR);
	MUST(in >= 0 && out >= 0);
	gate("ready");

	exchange_pids();
	for (int stroke = 0; stroke < 2 * ROUNDS; stroke++)
		stroke % 2 == (strcmp(ME, "ping") == 0) ? OWN(waits)() : OWN(hits)();
	claim(&(struct claim){
		.scene = "other_program",
		.stack = "...;" ME "_waits;main;<root>",
		.kernel = "pipe_read",
		.waker_kind = "task",
		.waker_name = OTHER,
		.waker_stack = "...;send_byte;" OTHER "_hits;main;<root>",
		.waker_pid = other,
		.waker_tid = other,
	});
	gate("done");
	return 0;
}
