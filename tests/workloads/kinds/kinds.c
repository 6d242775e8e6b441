/*
 * Waits in every way that has a kind, each in a process of its own and in a function that is named
 * KIND_by_WAY. It prints the names of those that it ran.
 *
 *	kinds [DISK [CGROUP]]
 *
 * DISK is a block device, or a file on one, of a page or more. CGROUP is a directory with the
 * cgroups `frozen`, `tight` and `slow`. The ways that need them are left out without them.
 */
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "asleep.h"

#define WAY(name) static __attribute__((noipa)) void name(void)
#define PAGE 4096
#define HOUR 3600

static const char *disk, *cgroups;
static int terminal;
static sigset_t one_signal;
static char page[PAGE] __attribute__((aligned(PAGE)));

/* The descriptor stays open, as closing it would be one more chance to wait. */
static void set_cgroup(const char *file, const char *value)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", cgroups, file);
	MUST(write(open(path, O_WRONLY), value, strlen(value)) > 0);
}

static struct rusage usage(void)
{
	struct rusage used;

	MUST(!getrusage(RUSAGE_THREAD, &used));
	return used;
}

static void read_from(int fd)
{
	MUST(read(fd, page, sizeof(page)) > 0);
}

static int on_loopback(int type)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, type, 0);

	MUST(!bind(fd, (struct sockaddr *)&address, sizeof(address)));
	MUST(type != SOCK_STREAM || !listen(fd, 1));
	return fd;
}

/* A second description of the same file, whose locks conflict with those of the first. */
static int reopen(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDWR);
}

WAY(lock_by_mutex)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&mutex);
	pthread_mutex_lock(&mutex);
}

WAY(lock_by_timed_mutex)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&mutex);
	pthread_mutex_timedlock(&mutex, &(struct timespec){ .tv_sec = time(NULL) + HOUR });
}

WAY(lock_by_robust_mutex)
{
	pthread_mutexattr_t robust;
	pthread_mutex_t mutex;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &robust);
	pthread_mutex_lock(&mutex);
	pthread_mutex_lock(&mutex);
}

WAY(lock_by_flock)
{
	int fd = memfd_create("locked", 0);

	MUST(!flock(fd, LOCK_EX) && !flock(reopen(fd), LOCK_EX));
}

WAY(lock_by_fcntl)
{
	struct flock whole = { .l_type = F_WRLCK };
	int fd = memfd_create("locked", 0);

	MUST(!fcntl(fd, F_OFD_SETLKW, &whole) && !fcntl(reopen(fd), F_OFD_SETLKW, &whole));
}

WAY(terminal_by_read)
{
	read_from(terminal);
}

/* The terminal's first reader holds a mutex of the kernel's. */
WAY(lock_by_kernel)
{
	read_from(terminal);
}

WAY(condition_by_variable)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&mutex);
	pthread_cond_wait(&never, &mutex);
}

WAY(network_by_accept)
{
	MUST(accept(on_loopback(SOCK_STREAM), NULL, NULL) >= 0);
}

WAY(network_by_tcp)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr address;
	socklen_t size = sizeof(address);

	MUST(!getsockname(on_loopback(SOCK_STREAM), &address, &size));
	MUST(!connect(fd, &address, size));
	read_from(fd);
}

WAY(network_by_udp)
{
	read_from(on_loopback(SOCK_DGRAM));
}

WAY(network_by_unix)
{
	int ends[2];

	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	read_from(ends[0]);
}

WAY(pipe_by_read)
{
	int ends[2];

	MUST(!pipe(ends));
	read_from(ends[0]);
}

WAY(pipe_by_eventfd)
{
	read_from(eventfd(0, 0));
}

WAY(poll_by_epoll)
{
	epoll_wait(epoll_create1(0), &(struct epoll_event){}, 1, -1);
}

WAY(poll_by_poll)
{
	poll(&(struct pollfd){ .fd = eventfd(0, 0), .events = POLLIN }, 1, -1);
}

WAY(poll_by_select)
{
	int fd = eventfd(0, 0);
	fd_set readable = {};

	FD_SET(fd, &readable);
	select(fd + 1, &readable, NULL, NULL, NULL);
}

WAY(sleep_by_nanosleep)
{
	sleep(HOUR);
}

WAY(sleep_by_timerfd)
{
	read_from(timerfd_create(CLOCK_MONOTONIC, 0));
}

WAY(signal_by_pause)
{
	pause();
}

WAY(signal_by_sigwait)
{
	sigwait(&one_signal, &(int){ 0 });
}

WAY(signal_by_sigsuspend)
{
	sigsuspend(&one_signal);
}

WAY(signal_by_signalfd)
{
	read_from(signalfd(-1, &one_signal, 0));
}

/* A process that ends with its parent. */
static pid_t start(void (*work)(void))
{
	pid_t parent = getpid(), child = fork();

	MUST(child >= 0);
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() == parent)
		work();
	_exit(0);
}

static void linger(void)
{
	sleep(HOUR);
}

static __attribute__((noipa)) void child_by_wait(pid_t child)
{
	waitpid(child, NULL, 0);
}

/* The child is started outside the way, or its sleep would be on the way's stack too. */
static void await_child(void)
{
	child_by_wait(start(linger));
}

static void *linger_as_thread(void *unused)
{
	linger();
	return unused;
}

WAY(child_by_join)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, linger_as_thread, NULL) && !pthread_join(thread, NULL));
}

WAY(stopped_by_signal)
{
	raise(SIGSTOP);
}

WAY(stopped_by_freezer)
{
	set_cgroup("frozen/cgroup.freeze", "1");
}

WAY(memory_by_cgroup)
{
	const size_t size = 64 << 20;

	memset(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
}

/* The next four end by themselves, once the kernel has counted enough of their waits. */
#define ENOUGH 20

WAY(disk_by_read)
{
	int fd = open(disk, O_RDONLY | O_DIRECT);

	while (usage().ru_nvcsw < ENOUGH)
		MUST(pread(fd, page, PAGE, 0) == PAGE);
}

static __attribute__((noipa)) void page_fault_by_file(const volatile char *byte)
{
	(void)*byte;
}

static void fault_on_disk(void)
{
	int fd = open(disk, O_RDONLY);

	for (long waits = 0; waits < ENOUGH;) {
		char *mapped = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
		long before;

		MUST(mapped != MAP_FAILED && !madvise(mapped, PAGE, MADV_RANDOM));
		MUST(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
		before = usage().ru_nvcsw;
		page_fault_by_file(mapped);
		waits += usage().ru_nvcsw - before;
		munmap(mapped, PAGE);
	}
}

static void yield_for_ever(void)
{
	for (;;)
		sched_yield();
}

WAY(cpu_queue_by_rival)
{
	cpu_set_t here = {};

	CPU_SET(sched_getcpu(), &here);
	MUST(!sched_setaffinity(0, sizeof(here), &here));
	start(yield_for_ever);
	while (usage().ru_nivcsw < ENOUGH)
		sched_yield();
}

WAY(cpu_limit_by_cgroup)
{
	int64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 40 * MS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
		continue;
}

#define IN_CGROUP(name, way) \
	static void in_##name(void) \
	{ \
		set_cgroup(#name "/cgroup.procs", "0"); \
		*ready = true; \
		way(); \
	}

/* Shared with the children. Joining a cgroup can block, which must not pass for the wait itself. */
static volatile bool *ready;

IN_CGROUP(frozen, stopped_by_freezer)
IN_CGROUP(tight, memory_by_cgroup)
IN_CGROUP(slow, cpu_limit_by_cgroup)

static const struct way {
	const char *name;
	void (*work)(void);
	const char **needs;
	bool ends;
} ways[] = {
#define PLAIN(way) \
	{ \
		.name = #way, .work = (way) \
	}
	{ "disk_by_read", disk_by_read, &disk, true },
	{ "page_fault_by_file", fault_on_disk, &disk, true },
	{ "cpu_queue_by_rival", cpu_queue_by_rival, NULL, true },
	{ "cpu_limit_by_cgroup", in_slow, &cgroups, true },
	{ "stopped_by_freezer", in_frozen, &cgroups, false },
	{ "memory_by_cgroup", in_tight, &cgroups, false },
	PLAIN(lock_by_mutex),
	PLAIN(lock_by_timed_mutex),
	PLAIN(lock_by_robust_mutex),
	PLAIN(child_by_join),
	PLAIN(lock_by_flock),
	PLAIN(lock_by_fcntl),
	PLAIN(terminal_by_read),
	PLAIN(lock_by_kernel),
	PLAIN(condition_by_variable),
	PLAIN(network_by_accept),
	PLAIN(network_by_tcp),
	PLAIN(network_by_udp),
	PLAIN(network_by_unix),
	PLAIN(pipe_by_read),
	PLAIN(pipe_by_eventfd),
	PLAIN(poll_by_epoll),
	PLAIN(poll_by_poll),
	PLAIN(poll_by_select),
	PLAIN(sleep_by_nanosleep),
	PLAIN(sleep_by_timerfd),
	PLAIN(signal_by_pause),
	PLAIN(signal_by_sigwait),
	PLAIN(signal_by_sigsuspend),
	PLAIN(signal_by_signalfd),
	{ "child_by_wait", await_child, NULL, false },
	PLAIN(stopped_by_signal),
};

static void run(const struct way *way)
{
	int status;
	pid_t child;

	*ready = way->needs != &cgroups;
	child = start(way->work);
	if (way->ends) {
		MUST(waitpid(child, &status, 0) == child && !status);
	} else {
		while (!*ready)
			usleep(1000);
		await_state(child, way->work == in_tight ? "D" : "ST");
	}
	printf("\"%s\"\n", way->name);
	fflush(stdout);
}

/* Those that do not end go on waiting until this process does. */
int main(int argc, char **argv)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);

	disk = argc > 1 ? argv[1] : NULL;
	cgroups = argc > 2 ? argv[2] : NULL;
	MUST(!unlockpt(master) && (terminal = open(ptsname(master), O_RDWR | O_NOCTTY)) >= 0);
	ready = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sigaddset(&one_signal, SIGUSR1);
	/* Reading the code from its file would be a wait too. */
	MUST(ready != MAP_FAILED && !mlockall(MCL_CURRENT));
	gate("ready");
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
		if (!ways[i].needs || *ways[i].needs)
			run(&ways[i]);
	gate("done");
}
