/* Two threads that exist from the start and a later child, each computing in its own function. */
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>

#include "../workload.h"

#define SPIN_NS 60000000

static pthread_barrier_t start;

static inline __attribute__((always_inline)) void spin(long step)
{
	struct timespec used;

	do {
		for (volatile long i = 0; i < 1000000 * step; i += step)
			continue;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (!used.tv_sec && used.tv_nsec < SPIN_NS);
}

static __attribute__((noinline)) void spin_in_main(void)
{
	spin(1);
}

static __attribute__((noinline)) void spin_in_child(void)
{
	spin(2);
}

static void *spin_in_thread(void *unused)
{
	pthread_barrier_wait(&start);
	spin(3);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_barrier_init(&start, NULL, 2);
	pthread_create(&thread, NULL, spin_in_thread, NULL);
	pthread_setname_np(thread, "spinner");
	gate("ready");
	pthread_barrier_wait(&start);
	if (fork() == 0) {
		spin_in_child();
		_exit(0);
	}
	spin_in_main();
	pthread_join(thread, NULL);
	wait(NULL);
	gate("done");
	return 0;
}
