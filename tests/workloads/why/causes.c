/* Waits with known root causes, one scene after the other, beside a pool that has little to do. */
#include <semaphore.h>

#include "work.h"

#define POOL 8

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int questions[2], answers[2];
static sem_t jobs;
static int64_t fetching_ns; /* a sleep may take much longer than was asked */

static void tell(const char *scene)
{
	printf("{\"scene\":\"%s\",\"ns\":%lld,\"part_ns\":%lld,\"fetching_ns\":%lld}\n", scene,
	       (long long)tally.ns, (long long)usual_doze_ns * ROUNDS, (long long)fetching_ns);
	fetching_ns = 0;
	tally = (struct tally){};
}

static FRAME void take_job(void)
{
	MUST(sem_wait(&jobs) == 0);
}

static void *work_in_pool(void *unused)
{
	name_thread("pool");
	for (;;)
		take_job();
	return unused;
}

static FRAME void crunch_under_lock(void)
{
	pthread_mutex_lock(&lock);
	put(answers[1]);
	await_asleep(getpid());
	compute(usual_doze_ns);
	pthread_mutex_unlock(&lock);
}

static FRAME void take_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

static FRAME void fetch(void)
{
	fetching_ns -= now_ns();
	rest(usual_doze_ns);
	fetching_ns += now_ns();
}

static FRAME void fetch_and_render(void)
{
	await_asleep(getpid());
	fetch();
	compute(usual_doze_ns);
	put(answers[1]);
}

/* A short wait must not hide the long one before it. */
static FRAME void fetch_and_dawdle(void)
{
	await_asleep(getpid());
	fetch();
	rest(MS / 10);
	put(answers[1]);
}

static FRAME void fetch_in_pieces(void)
{
	await_asleep(getpid());
	for (int i = 0; i < 10; i++)
		rest(usual_doze_ns / 10);
	put(answers[1]);
}

/* Its sleep is over before the other's wait begins. */
static FRAME void sleep_beforehand(void)
{
	fetch();
	put(answers[1]);
	await_asleep(getpid());
	compute(usual_doze_ns);
	put(answers[1]);
}

static void *serve(void *scene)
{
	name_thread("server");
	for (int i = 0; i < ROUNDS; i++) {
		MUST(get(questions[0]));
		((void (*)(void))scene)();
	}
	return NULL;
}

#define ASKER(name) \
	static FRAME void name(void) \
	{ \
		MUST(get(answers[0])); \
	}

ASKER(await_start)
ASKER(await_page)
ASKER(await_dawdler)
ASKER(await_pieces)
ASKER(await_rested)

static void play(const char *scene, void (*server)(void), bool greets, void (*wait)(void))
{
	pthread_t thread = start_thread_at(serve, server);

	for (int i = 0; i < ROUNDS; i++) {
		put(questions[1]);
		if (greets)
			await_start();
		TIMED(wait());
	}
	pthread_join(thread, NULL);
	tell(scene);
	sem_post(&jobs);
}

int main(void)
{
	MUST(pipe(questions) == 0 && pipe(answers) == 0 && sem_init(&jobs, 0, 0) == 0);
	for (int i = 0; i < POOL; i++)
		start_thread_at(work_in_pool, NULL);
	gate("ready");
	play("lock", crunch_under_lock, true, take_lock);
	play("page", fetch_and_render, false, await_page);
	play("dawdle", fetch_and_dawdle, false, await_dawdler);
	play("pieces", fetch_in_pieces, false, await_pieces);
	play("rested", sleep_beforehand, true, await_rested);
	gate("done");
	return 0;
}
