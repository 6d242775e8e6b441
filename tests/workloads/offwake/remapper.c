/*
 * remapper NAPS: one thread takes short naps, while another keeps the kernel rebuilding its tree of
 * their memory areas. The two run on different CPUs, so stacks are taken in the middle of a change.
 */

#include <sched.h>
#include <sys/mman.h>

#include "claim.h"

#define AREAS 120

static pthread_barrier_t start;
static bool over;

/* Takes the first or the last of the CPUs that the thread may use. */
static void take_cpu(bool last)
{
	cpu_set_t cpus;
	int cpu = last ? CPU_SETSIZE - 1 : 0;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	while (!CPU_ISSET(cpu, &cpus))
		cpu += last ? -1 : 1;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

/* The number of areas goes up and down, so that the tree's nodes are split and joined. */
static void *remap(void *unused)
{
	size_t page = (size_t)getpagesize();

	take_cpu(true);
	pthread_barrier_wait(&start);
	for (size_t round = 0; !__atomic_load_n(&over, __ATOMIC_RELAXED); round++) {
		size_t pages = 2 + round % AREAS;
		char *memory =
			mmap(NULL, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		MUST(memory != MAP_FAILED);
		for (size_t i = 1; i < pages; i += 2)
			MUST(mprotect(memory + i * page, page, PROT_READ) == 0);
		MUST(munmap(memory, pages * page) == 0);
	}
	return unused;
}

FRAME static void nap(long times)
{
	for (long i = 0; i < times; i++)
		pause_ns(MS / 5);
}

int main(int argc, char **argv)
{
	pthread_t remapper;

	MUST(pthread_barrier_init(&start, NULL, 2) == 0);
	gate("ready");
	remapper = start_thread_at(remap, NULL);
	take_cpu(false);
	nap(10); /* code that no stack has led through can be found only in a tree at rest */
	pthread_barrier_wait(&start);
	nap(number_argument(argc, argv, 1, 1000));
	__atomic_store_n(&over, true, __ATOMIC_RELAXED);
	pthread_join(remapper, NULL);
	printf("{\"napper\":%d}\n", getpid());
	gate("done");
	return 0;
}
