/*
 * The program that scripts/demo profiles. One thread sleeps in my_slow_f() while it holds a lock,
 * and the main thread waits for that lock in read_config(). Each loses about a second.
 */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define ROUNDS 10
#define SLEEP_NS 100000000

static pthread_mutex_t config_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;

static void my_slow_f(void)
{
	struct timespec pause = { .tv_nsec = SLEEP_NS };

	nanosleep(&pause, NULL);
}

static void reload_config(void)
{
	pthread_mutex_lock(&config_lock);
	pthread_barrier_wait(&turn);
	my_slow_f();
	pthread_mutex_unlock(&config_lock);
}

static void *reloader(void *unused)
{
	pthread_setname_np(pthread_self(), "reloader");
	for (int i = 0; i < ROUNDS; i++) {
		reload_config();
		pthread_barrier_wait(&turn);
	}
	return unused;
}

static void read_config(void)
{
	pthread_mutex_lock(&config_lock);
	pthread_mutex_unlock(&config_lock);
}

static void handle_request(void)
{
	pthread_barrier_wait(&turn);
	read_config();
	pthread_barrier_wait(&turn);
}

int main(void)
{
	pthread_t thread;

	if (pthread_barrier_init(&turn, NULL, 2) || pthread_create(&thread, NULL, reloader, NULL))
		return EXIT_FAILURE;
	for (int i = 0; i < ROUNDS; i++)
		handle_request();
	return pthread_join(thread, NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
