/*
 * Locks that are always taken and never stuck, until it is killed: a convoy, and two threads that
 * chase each other round a ring of locks.
 */
#include "../offwake/claim.h"

#define CONVOY 4

static pthread_mutex_t hot_lock, relay_locks[3];
static pthread_barrier_t both_hold;

static FRAME void *queue(void *unused)
{
	name_thread("convoy");
	for (;;) {
		pthread_mutex_lock(&hot_lock);
		pause_ns(MS / 10);
		pthread_mutex_unlock(&hot_lock);
		pause_ns(MS / 100);
	}
	return unused;
}

/* Hand over hand round a ring, so each always holds one lock and wants the other's. */
static FRAME void *chase(void *start)
{
	size_t at = (size_t)start;

	name_thread("chaser");
	pthread_mutex_lock(&relay_locks[at]);
	pthread_barrier_wait(&both_hold);
	for (;; at = (at + 1) % COUNT_OF(relay_locks)) {
		pthread_mutex_lock(&relay_locks[(at + 1) % COUNT_OF(relay_locks)]);
		pause_ns(MS / 2);
		pthread_mutex_unlock(&relay_locks[at]);
	}
	return NULL;
}

int main(void)
{
	pthread_barrier_init(&both_hold, NULL, 2);
	for (size_t i = 0; i < CONVOY; i++)
		start_thread_at(queue, NULL);
	for (size_t i = 0; i < 2; i++)
		start_thread_at(chase, (void *)i);
	gate("ready");
	pause();
}
