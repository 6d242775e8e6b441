/* throng threads|processes|stacks COUNT: so many of them, each of which waits a few times. */

#include <limits.h>
#include <sys/param.h>

#include "claim.h"

#define WAITS 3
#define THREAD_STACK_BYTES (64 * 1024)

static int start[2], finished[2];
static unsigned int outer_path;

FRAME static void nap(void)
{
	pause_ns(20000);
}

static void take_part(void)
{
	receive_byte(start[0]);
	for (int i = 0; i < WAITS; i++)
		nap();
	send_byte(finished[1]);
}

static void *take_part_as_thread(void *unused)
{
	take_part();
	return unused;
}

FRAME static void fan_out_further(void)
{
	fan_out(outer_path, nap);
}

static void gather(const char *kind, long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, MAX(THREAD_STACK_BYTES, PTHREAD_STACK_MIN));
	for (long i = 0; i < count; i++) {
		if (strcmp(kind, "threads") == 0)
			MUST((errno = pthread_create(&thread, &small, take_part_as_thread, NULL)) ==
			     0);
		else
			start_child(take_part);
	}
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 2, 1);
	bool stacks = argc > 1 && strcmp(argv[1], "stacks") == 0;

	MUST(argc > 1 && pipe(start) == 0 && pipe(finished) == 0);
	if (!stacks)
		gather(argv[1], count);
	gate("ready");
	for (long i = 0; i < count; i++) {
		if (stacks) {
			outer_path = i >> FAN_DEPTH;
			fan_out(i % (1 << FAN_DEPTH), fan_out_further);
		} else {
			send_byte(start[1]);
			receive_byte(finished[0]);
		}
	}
	printf("{\"naps\":%ld}\n", stacks ? count : count * WAITS);
	gate("done");
	return 0;
}
