/*
 * convoy THREADS TURNS SLEEP_US COMPUTE_US: each thread takes one mutex TURNS times. With the
 * mutex it sleeps in fetch() and computes in crunch(), and then it unlocks in let_go().
 *
 * Nobody jumps the queue, so at each moment the holder is the one cause of all the others' waits.
 */
#include <semaphore.h>
#include <stdatomic.h>

#include "ledger.h"
#include "work.h"

static long threads, turns;
static int64_t sleep_ns, compute_ns;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t start;
static atomic_long on_their_way; /* threads that will ask for the lock, and have not yet */
static atomic_long asking;
static sem_t *standing_back; /* of the last holder, if it waits for the next one to take over */

static FRAME void take_lock(void)
{
	int64_t since_ns = now_ns();

	asking++;
	on_their_way--;
	pthread_mutex_lock(&lock);
	asking--;
	ledger_end_wait(since_ns);
	ledger_take_over();
}

/* Sleeps for longer if the last holder has not yet joined the queue. */
static FRAME void fetch(void)
{
	int64_t asked_ns = 0;

	do {
		rest(sleep_ns);
		asked_ns += sleep_ns;
	} while (on_their_way);
	ledger_slept(asked_ns);
}

static FRAME void crunch(void)
{
	compute(compute_ns);
	ledger_computed();
}

static FRAME void let_go(void)
{
	pthread_mutex_unlock(&lock);
}

static FRAME void stand_back(sem_t *taken)
{
	MUST(sem_wait(taken) == 0);
}

static void *take_turns(void *number)
{
	char name[16];
	sem_t taken;

	snprintf(name, sizeof(name), "worker-%d", (int)(intptr_t)number);
	name_thread(name);
	sem_init(&taken, 0, 0);
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&start);
	for (long left = turns; left--;) {
		take_lock();
		if (standing_back)
			sem_post(standing_back);
		fetch();
		crunch();

		bool others_first = left && asking;

		on_their_way += left > 0;
		standing_back = others_first ? &taken : NULL;
		let_go();
		if (others_first)
			stand_back(&taken);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	on_their_way = threads = number_argument(argc, argv, 1, 8);
	turns = number_argument(argc, argv, 2, 10);
	sleep_ns = number_argument(argc, argv, 3, 6000) * 1000;
	compute_ns = number_argument(argc, argv, 4, 4000) * 1000;
	MUST(threads > 0 && pthread_barrier_init(&start, NULL, threads + 1) == 0);

	pthread_t *workers = calloc(threads, sizeof(*workers));

	MUST(workers);
	for (intptr_t i = 0; i < threads; i++)
		workers[i] = start_thread_at(take_turns, (void *)i);
	pthread_barrier_wait(&start);
	gate("ready");
	ledger_open(threads * turns);
	pthread_barrier_wait(&start);
	for (long i = 0; i < threads; i++)
		pthread_join(workers[i], NULL);
	free(workers);
	ledger_tell();
	gate("done");
	return 0;
}
