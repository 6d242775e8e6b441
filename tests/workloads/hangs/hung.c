/*
 * hung DIRECTORY [SCENE...]: hangs in each of these ways, or in all that it knows, until it is
 * killed. Each scene is a process. A thread that is about to hang prints a line of JSON: its name
 * and ids, what it will wait on, the name of the thread that holds that, and the time.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../offwake/claim.h"

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t shards[4096]; /* the last lies beyond the pages that the file has */
static pthread_barrier_t all_hold;
static uint32_t lookalike[10] __attribute__((aligned(8)));
static const char *directory;
static int ends[2], tids[2];

static char *text_of(const char *format, const void *text)
{
	char *result;

	MUST(asprintf(&result, format, text) > 0);
	return result;
}

static char *path_of(const char *name)
{
	char *path;

	MUST(asprintf(&path, "%s/%s", directory, name) > 0);
	return path;
}

static char *name_of_pipe(int fd)
{
	struct stat status;
	char *name;

	MUST(fstat(fd, &status) == 0 && asprintf(&name, "pipe:[%lu]", status.st_ino) > 0);
	return name;
}

static void become(const char *name, const char *object, const char *holder)
{
	pid_t tid = gettid();

	name_thread(name);
	dprintf(STDOUT_FILENO,
		"{\"comm\": \"%s\", \"pid\": %d, \"tid\": %d, \"object\": %s, \"holder\": %s, "
		"\"at_ns\": %lld}\n",
		name, getpid(), tid, object ? text_of("\"%s\"", object) : "null",
		holder ? text_of("\"%s\"", holder) : "null", (long long)now_ns());
	MUST(write(tids[1], &tid, sizeof(tid)) == sizeof(tid));
}

static pid_t fork_bound(void)
{
	pid_t pid = fork();

	MUST(pid >= 0 && (pid || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0));
	return pid;
}

static FRAME void keep_sleeping(const char *name)
{
	become(name, NULL, NULL);
	for (;;)
		sleep(100000);
}

static FRAME void *take(pthread_mutex_t *lock, const char *name, const char *object,
			const char *holder)
{
	become(name, object, holder);
	pthread_mutex_lock(lock);
	workload_die(name);
}

static void hold_with_others(pthread_mutex_t *lock)
{
	MUST(pthread_mutex_lock(lock) == 0);
	pthread_barrier_wait(&all_hold);
}

static FRAME void *second_then_first(void *name)
{
	hold_with_others(&second_lock);
	return take(&first_lock, name, "first_lock", !strcmp(name, "ba") ? "ab" : "timed");
}

static FRAME void crossed(void)
{
	pthread_barrier_init(&all_hold, NULL, 2);
	start_thread_at(second_then_first, "ba");
	hold_with_others(&first_lock);
	take(&second_lock, "ab", "second_lock", "ba");
}

static FRAME void timed(void)
{
	pthread_barrier_init(&all_hold, NULL, 2);
	start_thread_at(second_then_first, "untimed");
	hold_with_others(&first_lock);
	become("timed", "second_lock", "untimed");
	pthread_mutex_timedlock(&second_lock, &(struct timespec){ time(NULL) + 100000, 0 });
}

static FRAME void relock(void)
{
	pthread_mutex_lock(&shards[4095]);
	take(&shards[4095], "relocker", text_of("shards+%p", (void *)(4095 * sizeof(*shards))),
	     "relocker");
}

static FRAME void *hold_and_end(void *lock)
{
	pthread_mutex_lock(lock);
	return NULL;
}

static FRAME void orphaned(void)
{
	pthread_mutex_t *lock = calloc(1, sizeof(*lock));

	pthread_join(start_thread_at(hold_and_end, lock), NULL);
	take(lock, "orphan", text_of("%p", lock), "[dead]");
}

static FRAME void *write_table(void *unused)
{
	pthread_rwlock_wrlock(&table_lock);
	pthread_barrier_wait(&all_hold);
	take(&first_lock, "writer", "first_lock", "inheritor");
	return unused;
}

static FRAME void *read_table(void *unused)
{
	pthread_barrier_wait(&all_hold);
	become("reader", "table_lock", "writer");
	pthread_rwlock_rdlock(&table_lock);
	return unused;
}

static void make_mutex(pthread_mutex_t *lock, int protocol, int robustness)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setrobust(&attributes, robustness);
	MUST(pthread_mutex_init(lock, &attributes) == 0);
}

static FRAME void *inherit(void *unused)
{
	hold_with_others(&first_lock);
	take(&second_lock, "inheritor", "second_lock", "sleeper");
	return unused;
}

/* An rwlock, then a mutex that inherits priority, then a robust one. */
static FRAME void chain(void)
{
	make_mutex(&first_lock, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
	make_mutex(&second_lock, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
	pthread_barrier_init(&all_hold, NULL, 4);
	start_thread_at(read_table, NULL);
	start_thread_at(write_table, NULL);
	start_thread_at(inherit, NULL);
	hold_with_others(&second_lock);
	keep_sleeping("sleeper");
}

/* A futex that is no lock, with a thread's id where a mutex has its owner. */
static FRAME void bare_futex(void)
{
	lookalike[0] = 2;
	lookalike[2] = gettid();
	become("bare", "lookalike", NULL);
	syscall(SYS_futex, lookalike, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void lock_file(const char *name, int command)
{
	int fd = open(path_of(name), O_RDWR | O_CREAT, 0600);

	MUST(command ? fcntl(fd, command, &(struct flock){ .l_type = F_WRLCK }) == 0 :
		       flock(fd, LOCK_EX) == 0);
}

/* Three processes in a ring, each with another kind of lock. */
static FRAME void file_locks(void)
{
	static const char *const names[] = { "flock", "posix", "ofd" };
	static const int commands[] = { 0, F_SETLKW, F_OFD_SETLKW };
	pthread_barrier_t *all =
		mmap(NULL, sizeof(*all), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;
	int own, next;

	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(all, &shared, 3);
	own = !fork_bound() ? 1 : !fork_bound() ? 2 : 0;
	next = (own + 1) % 3;
	name_thread(names[own]);
	lock_file(names[own], commands[own]);
	pthread_barrier_wait(all);
	become(names[own], path_of(names[next]), names[next]);
	lock_file(names[next], commands[next]);
}

/* The parent waits for its child before it reads what that writes. */
static FRAME void full_pipe(void)
{
	static char much[1 << 21];
	pid_t child;

	MUST(pipe(ends) == 0);
	name_thread("filler");
	child = fork_bound();
	close(ends[!!child]);
	if (!child) {
		become("filler", name_of_pipe(ends[1]), "reaper");
		MUST(write(ends[1], much, sizeof(much)) < 0);
	}
	become("reaper", "filler", "filler");
	waitpid(child, NULL, 0);
}

/* It has the writing end itself, but so has a child that may yet write. */
static FRAME void shared_pipe(void)
{
	MUST(pipe(ends) == 0);
	if (!fork_bound())
		keep_sleeping("latecomer");
	become("hopeful", name_of_pipe(ends[0]), NULL);
	receive_byte(ends[0]);
}

static FRAME void *need_joiners_lock(void *unused)
{
	take(&first_lock, "joined", "first_lock", "joiner");
	return unused;
}

static FRAME void join(void)
{
	pthread_t thread;

	pthread_mutex_lock(&first_lock);
	name_thread("joined");
	thread = start_thread_at(need_joiners_lock, NULL);
	become("joiner", "joined", "joined");
	pthread_join(thread, NULL);
}

static _Atomic pid_t splicer;

/* The kernel holds the pipe's mutex while it waits for the socket. */
static FRAME void *splice_from_socket(void *socket)
{
	become("splicer", NULL, NULL);
	splicer = gettid();
	splice(*(int *)socket, NULL, ends[1], NULL, 1, 0);
	return NULL;
}

static FRAME void kernel_mutex(void)
{
	static int sockets[2];

	MUST(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
	start_thread_at(splice_from_socket, sockets);
	while (!splicer)
		pause_ns(MS);
	await_asleep(splicer);
	become("in_kernel", "[kernel mutex]", "splicer");
	receive_byte(ends[0]);
}

static int open_userfaultfd(void)
{
	return (int)syscall(SYS_userfaultfd, 0);
}

/* The kernel holds the file's rwsem while it waits for a page that never comes. */
static FRAME void *write_missing_page(void *page)
{
	int fd = open(path_of("data"), O_WRONLY | O_CREAT, 0600);

	become("faulter", NULL, NULL);
	MUST(write(fd, page, 1) < 0);
	return NULL;
}

static FRAME void kernel_rwsem(void)
{
	size_t size = getpagesize();
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (uintptr_t)page, size },
					 UFFDIO_REGISTER_MODE_MISSING,
					 0 };
	int faults = open_userfaultfd(), fd = open(path_of("data"), O_WRONLY | O_CREAT, 0600);
	struct uffd_msg fault;

	MUST(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) == 0 &&
	     ioctl(faults, UFFDIO_REGISTER, &range) == 0);
	start_thread_at(write_missing_page, page);
	MUST(read(faults, &fault, sizeof(fault)) == sizeof(fault));
	become("appender", path_of("data"), "faulter");
	send_byte(fd);
}

static const struct {
	const char *name;
	void (*hang)(void);
	int threads;
} scenes[] = {
	{ "crossed", crossed, 2 },
	{ "timed", timed, 2 },
	{ "relock", relock, 1 },
	{ "orphaned", orphaned, 1 },
	{ "chain", chain, 4 },
	{ "bare_futex", bare_futex, 1 },
	{ "file_locks", file_locks, 3 },
	{ "full_pipe", full_pipe, 2 },
	{ "shared_pipe", shared_pipe, 2 },
	{ "join", join, 2 },
	{ "kernel_mutex", kernel_mutex, 2 },
	{ "kernel_rwsem", kernel_rwsem, 2 },
};

static bool is_wanted(const char *name, char **names)
{
	if (!*names)
		return true;
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

/* In either kind of sleep. */
static void await_hung(pid_t tid)
{
	char path[64], state = 'R';

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	while (state != 'S' && state != 'D') {
		FILE *file = fopen(path, "re");

		pause_ns(MS);
		MUST(file && fscanf(file, "%*d %*s %c", &state) == 1);
		fclose(file);
	}
}

/* With HANG_LATE set, it is ready before it hangs, and done once it has. */
int main(int argc, char **argv)
{
	bool late = getenv("HANG_LATE");
	int threads = 0;

	MUST(argc > 1 && pipe(tids) == 0);
	directory = argv[1];
	if (late)
		gate("ready");
	for (size_t i = 0; i < COUNT_OF(scenes); i++) {
		if (!is_wanted(scenes[i].name, argv + 2) ||
		    (scenes[i].hang == kernel_rwsem && close(open_userfaultfd()) < 0))
			continue;
		threads += scenes[i].threads;
		if (!fork_bound()) {
			scenes[i].hang();
			workload_die(scenes[i].name);
		}
	}
	for (pid_t tid; threads--; await_hung(tid))
		MUST(read(tids[0], &tid, sizeof(tid)) == sizeof(tid));
	/* Long enough to count as hung, and to tell the whole wait from the traced part. */
	pause_ns(400 * MS);
	gate(late ? "done" : "ready");
	pause();
}
