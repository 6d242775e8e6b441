/*
 * toucher PAGES...: a thread for each argument faults in that many pages, yielding its CPU now and
 * then. Each prints the page faults that the kernel has charged it with.
 *
 * toucher --switch ROUNDS CGROUP...: a process in each cgroup. They pass a byte round a ring of
 * pipes on one CPU, so that each context switch is one between cgroups. Prints their number.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "events.h"

#define MAX_THREADS 64
#define PAGES_AT_ONCE 100

static void *touch(void *argument)
{
	size_t page = getpagesize(), size = page * PAGES_AT_ONCE;
	long pages = strtol(argument, NULL, 10);
	struct rusage usage;

	prctl(PR_SET_NAME, argument);
	for (long done = 0; done < pages; done += PAGES_AT_ONCE) {
		volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		MUST(memory != MAP_FAILED);
		for (size_t at = 0; at < size; at += page)
			memory[at] = 1;
		munmap((void *)memory, size);
		usleep(1);
	}
	getrusage(RUSAGE_THREAD, &usage);
	printf("{\"pid\": %d, \"tid\": %d, \"pages\": %ld, \"faults\": %ld}\n", getpid(), gettid(),
	       pages, usage.ru_minflt + usage.ru_majflt);
	return NULL;
}

static void touch_all(int count, char **pages)
{
	pthread_t threads[MAX_THREADS];

	MUST(count <= MAX_THREADS);
	gate("ready");
	for (int i = 0; i < count; i++)
		MUST(pthread_create(&threads[i], NULL, touch, pages[i]) == 0);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void enter_cgroup(const char *path)
{
	int directory = open(path, O_RDONLY | O_DIRECTORY);
	int fd = openat(directory, "cgroup.procs", O_WRONLY);

	MUST(write(fd, "0", 1) == 1);
	close(fd);
	close(directory);
}

/* Returns the end of the pipe to which the new process passes on what comes from `from`. */
static int add_relay(int from, const char *cgroup)
{
	int ends[2];
	pid_t pid;
	char byte;

	MUST(pipe(ends) == 0);
	pid = fork();
	MUST(pid >= 0);
	if (pid)
		return ends[0];
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	enter_cgroup(cgroup);
	while (read(from, &byte, 1) == 1)
		MUST(write(ends[1], &byte, 1) == 1);
	_exit(0);
}

static void go_round(int first, int last, long rounds)
{
	for (char byte = 0; rounds--;)
		MUST(write(first, &byte, 1) == 1 && read(last, &byte, 1) == 1);
}

static void switch_among(long rounds, int count, char **cgroups)
{
	int ends[2], last;

	run_on(sched_getcpu());
	/* So that waking the next does not preempt, and one hop is one switch. */
	MUST(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){}) == 0);
	MUST(pipe(ends) == 0);
	last = ends[0];
	for (int i = 1; i < count; i++)
		last = add_relay(last, cgroups[i]);
	enter_cgroup(cgroups[0]);
	go_round(ends[1], last, 1);
	gate("ready");
	go_round(ends[1], last, rounds);
	printf("{\"switches\": %ld}\n", rounds * count);
}

int main(int argc, char **argv)
{
	if (argc > 3 && strcmp(argv[1], "--switch") == 0)
		switch_among(strtol(argv[2], NULL, 10), argc - 3, argv + 3);
	else
		touch_all(argc - 1, argv + 1);
	gate("done");
	return 0;
}
