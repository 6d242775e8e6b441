/*
 * Waits whose cause is a sleep in fetch(), although something else wakes the waiter too: a timeout,
 * the signal of a timer, a signal from a third thread, or a kernel worker.
 *
 * detours crowded: only the last of those, with a worker that was woken for somebody else's job.
 * The kernel's unbound workers must be confined to the one CPU on which this may run.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>

#include "ledger.h"
#include "work.h"

#define FETCH_NS (300 * MS)
#define PATIENCE_NS (40 * MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t locked;
static int answers[2], onward[2], terminal, reader;
static atomic_bool answered, *typed;
static int false_wakeups;
static const char *scene;

/* Begins once the main thread waits, so that its wait covers all of the sleep. */
static FRAME void fetch(pid_t waiter)
{
	struct moment start, end;

	await_asleep(waiter);
	start = this_moment();
	rest(FETCH_NS);
	end = this_moment();
	dprintf(STDOUT_FILENO, "{\"scene\":\"%s\",\"part_ns\":%" PRId64 "}\n", scene,
		end.ns - start.ns - (end.queued_ns - start.queued_ns));
}

static void time_wait(void (*wait)(void))
{
	struct moment start = this_moment(), end;

	false_wakeups = 0;
	wait();
	end = this_moment();
	dprintf(STDOUT_FILENO,
		"{\"scene\":\"%s\",\"ns\":%" PRId64 ",\"queued_ns\":%" PRId64
		",\"false_wakeups\":%d}\n",
		scene, end.ns - start.ns, end.queued_ns - start.queued_ns, false_wakeups);
}

static void *hold(void *unused)
{
	name_thread("holder");
	pthread_mutex_lock(&lock);
	sem_post(&locked);
	fetch(getpid());
	pthread_mutex_unlock(&lock);
	return unused;
}

static FRAME void lock_with_timeouts(void)
{
	for (;; false_wakeups++) {
		int64_t until = clock_ns(CLOCK_REALTIME) + PATIENCE_NS;
		struct timespec deadline = { until / (1000 * MS), until % (1000 * MS) };

		if (pthread_mutex_timedlock(&lock, &deadline) == 0)
			return;
	}
}

static void *answer(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	name_thread("answerer");
	fetch(getpid());
	put(answers[1]);
	return unused;
}

static FRAME void poll_with_timeouts(void)
{
	while (!poll(&(struct pollfd){ .fd = answers[0], .events = POLLIN }, 1, PATIENCE_NS / MS))
		false_wakeups++;
	MUST(get(answers[0]));
}

static void ignore(int signal)
{
	(void)signal;
}

static FRAME void read_through_alarms(void)
{
	struct timeval period = { .tv_usec = PATIENCE_NS / 1000 };

	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	while (!get(answers[0]))
		false_wakeups++;
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
}

/* As in PostgreSQL, the signalfd is for another signal than the one that comes. */
static FRAME void watch_through_alarms(void)
{
	struct timeval period = { .tv_usec = PATIENCE_NS / 1000 };
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);
	sigset_t other;

	sigemptyset(&other);
	sigaddset(&other, SIGURG);
	MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, signalfd(-1, &other, 0), &event) &&
	     !epoll_ctl(epoll, EPOLL_CTL_ADD, answers[0], &event));
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	while (epoll_wait(epoll, &event, 1, -1) < 1)
		false_wakeups++;
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	MUST(get(answers[0]));
}

static void *pester(void *unused)
{
	name_thread("pest");
	for (; !answered; pause_ns(PATIENCE_NS))
		tgkill(getpid(), getpid(), SIGALRM);
	return unused;
}

static FRAME void read_through_signals(void)
{
	while (!get(answers[0]))
		false_wakeups++;
	answered = true;
}

static void await_answer(const char *name, void (*wait)(void))
{
	pthread_t answerer;

	scene = name;
	answerer = start_thread_at(answer, NULL);
	time_wait(wait);
	pthread_join(answerer, NULL);
}

static void be_source(void)
{
	name_thread("source");
	fetch(getppid());
	put(onward[1]);
}

static void be_typist(void)
{
	name_thread("typist");
	MUST(get(onward[0]) && write(terminal, "\n", 1) == 1);
	*typed = true;
}

static int open_terminal(int *reading_end)
{
	int writing_end = posix_openpt(O_RDWR | O_NOCTTY);

	MUST(writing_end >= 0 && unlockpt(writing_end) == 0);
	*reading_end = open(ptsname(writing_end), O_RDONLY | O_NOCTTY);
	MUST(*reading_end >= 0);
	return writing_end;
}

static void take_priority(int priority)
{
	MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }) == 0);
}

/* Wakes a worker for another terminal, and keeps it off the CPU until the typist's job is there. */
static void be_bystander(void)
{
	int unread, other = open_terminal(&unread);

	name_thread("bystander");
	take_priority(1);
	await_asleep(getppid());
	rest(FETCH_NS * 2 / 3);
	put(other);
	while (!*typed)
		compute(MS);
}

static FRAME void read_terminal(void)
{
	MUST(get(reader));
}

/* A kernel worker carries what is typed to the reader of a terminal. */
static void await_typing(void)
{
	pid_t typist, source;

	scene = "read_terminal";
	terminal = open_terminal(&reader);
	MUST(pipe(onward) == 0);
	typist = start_child(be_typist);
	await_asleep(typist);
	source = start_child(be_source);
	time_wait(read_terminal);
	await_child(typist);
	await_child(source);
}

static void play_crowded(void)
{
	pid_t bystander;

	take_priority(2);
	bystander = start_child(be_bystander);
	await_typing();
	await_child(bystander);
}

static void play_all(void)
{
	pthread_t other;

	scene = "lock_with_timeouts";
	other = start_thread_at(hold, NULL);
	MUST(sem_wait(&locked) == 0);
	time_wait(lock_with_timeouts);
	pthread_join(other, NULL);

	await_answer("poll_with_timeouts", poll_with_timeouts);
	await_answer("read_through_alarms", read_through_alarms);
	await_answer("watch_through_alarms", watch_through_alarms);
	other = start_thread_at(pester, NULL);
	await_answer("read_through_signals", read_through_signals);
	pthread_join(other, NULL);

	await_typing();
}

int main(int argc, char **argv)
{
	typed = mmap(NULL, sizeof(*typed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	MUST(typed != MAP_FAILED && pipe(answers) == 0 && sem_init(&locked, 0, 0) == 0);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	gate("ready");
	if (argc > 1 && strcmp(argv[1], "crowded") == 0)
		play_crowded();
	else
		play_all();
	gate("done");
	return 0;
}
