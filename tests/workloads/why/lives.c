/*
 * usage: lives DIRECTORY [SEED]
 *
 * Threads and processes that live a random mix of sleeps, locks, computing and writing. Each tells
 * how long it lived by the clock, and how long it ran and was queued by the scheduler's account.
 * That account leaves out what a hypervisor takes from a running thread, so each also tells how
 * much was taken from the machine while it lived.
 */
#include <fcntl.h>
#include <sys/wait.h>

#include "work.h"

#define THREADS 4
#define LIFE_IN_DOZES 12

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int file;

struct life {
	unsigned short seed[3];
	bool forked;
};

static FRAME void hot_three(int64_t ns)
{
	compute(3 * ns);
}

static FRAME void hot_one(int64_t ns)
{
	compute(ns);
}

static FRAME void commit(void)
{
	MUST(pwrite(file, "x", 1, 0) == 1 && fsync(file) == 0);
}

static int64_t stolen_ns(void)
{
	FILE *stat = fopen("/proc/stat", "r");
	char line[256], *at = line + strlen("cpu");
	int64_t ticks = 0;

	MUST(stat && fgets(line, sizeof(line), stat));
	fclose(stat);
	for (int column = 0; column < 8; column++)
		ticks = strtoll(at, &at, 10);
	return ticks * 1000 * MS / sysconf(_SC_CLK_TCK);
}

static void *live(void *argument);

/* It outlives the step, and is reaped by main(). */
static void fork_child(unsigned short seed)
{
	struct life life = { { seed }, true };
	pid_t pid = fork();

	MUST(pid >= 0);
	if (pid)
		return;
	live(&life);
	_exit(0);
}

static void take_step(struct life *life)
{
	int64_t ns = nrand48(life->seed) % (2 * MS);

	switch (nrand48(life->seed) % (life->forked ? 3 : 4)) {
	case 0:
		return rest(8 * ns);
	case 1:
		hot_three(ns);
		return hot_one(ns);
	case 2:
		return commit();
	default:
		pthread_mutex_lock(&lock);
		rest(ns);
		pthread_mutex_unlock(&lock);
	}
}

static void *live(void *argument)
{
	/* So far it has only run or been queued. */
	int64_t queued_ns = schedstat_runq_ns(gettid());
	int64_t born_ns = now_ns() - clock_ns(CLOCK_THREAD_CPUTIME_ID) - queued_ns;
	int64_t stolen_before_ns = stolen_ns();
	struct life *life = argument;
	char line[200];
	int size;

	while (now_ns() < born_ns + LIFE_IN_DOZES * usual_doze_ns)
		take_step(life);
	size = snprintf(
		line, sizeof(line),
		"{\"tid\":%d,\"forked\":%s,\"life_ns\":%lld,\"cpu_ns\":%lld,\"runq_ns\":%lld,"
		"\"stolen_ns\":%lld}\n",
		gettid(), life->forked ? "true" : "false", (long long)(now_ns() - born_ns),
		(long long)clock_ns(CLOCK_THREAD_CPUTIME_ID),
		(long long)schedstat_runq_ns(gettid()),
		(long long)(stolen_ns() - stolen_before_ns));
	MUST(write(STDOUT_FILENO, line, size) == size);
	return NULL;
}

int main(int argc, char **argv)
{
	unsigned short seed = number_argument(argc, argv, 2, 1);
	struct life lives[THREADS];
	pthread_t threads[THREADS];

	MUST(argc > 1);
	file = open(argv[1], O_TMPFILE | O_WRONLY, 0600);
	MUST(file >= 0);
	gate("ready");
	fork_child(seed + THREADS);
	for (int i = 0; i < THREADS; i++) {
		lives[i] = (struct life){ { seed + i }, false };
		threads[i] = start_thread_at(live, &lives[i]);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	MUST(wait(NULL) > 0);
	gate("done");
	return 0;
}
