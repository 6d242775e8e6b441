/*
 * tenant [forever]
 *
 * The main thread naps at a known depth, and then waits for a second thread to wake it. It prints
 * its ids as it sees them, and the number of naps. With an argument it only naps, until killed.
 */
#include <fcntl.h>
#include <pthread.h>

#include "../workload.h"

#define NAPS 5
#define RINGS 5
#define NAP_NS (50 * MS)

void tenant_nap(void);
void tenant_work(void);
void tenant_listen(void);
void *tenant_ring(void *unused);

static int bell[2];
static volatile int awaited_ring;
static pid_t ringer_tid;

void tenant_nap(void)
{
	MUST(nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL) == 0);
}

/* The one frame whose name is in .symtab alone, and so only in the file. */
static void tenant_private(void)
{
	tenant_nap();
}

void tenant_work(void)
{
	for (int i = 0; i < NAPS; i++)
		tenant_private();
}

void tenant_listen(void)
{
	char byte;

	for (int ring = 1; ring <= RINGS; ring++) {
		awaited_ring = ring;
		MUST(read(bell[0], &byte, 1) == 1);
	}
}

/* The file shows a system call's number only once the thread is blocked and off its CPU. */
static int main_thread_sleeps(void)
{
	int fd = open("/proc/self/syscall", O_RDONLY);
	char first;

	MUST(fd >= 0 && read(fd, &first, 1) == 1);
	close(fd);
	return first >= '0' && first <= '9';
}

void *tenant_ring(void *unused)
{
	ringer_tid = gettid();
	for (int ring = 1; ring <= RINGS; ring++) {
		while (awaited_ring != ring || !main_thread_sleeps())
			usleep(1000);
		MUST(write(bell[1], "", 1) == 1);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t ringer;

	(void)argv;
	gate("ready");
	if (argc > 1)
		for (;;)
			tenant_work();
	tenant_work();
	MUST(pipe(bell) == 0);
	MUST((errno = pthread_create(&ringer, NULL, tenant_ring, NULL)) == 0);
	tenant_listen();
	pthread_join(ringer, NULL);
	printf("{\"pid\": %d, \"ringer\": %d, \"naps\": %d}\n", getpid(), ringer_tid, NAPS);
	gate("done");
	return 0;
}
