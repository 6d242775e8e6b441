/*
 * Waits once on each kind of object.
 *
 * usage: kinds DIRECTORY [asleep]
 * DIRECTORY is on a disk. With `asleep`, the threads block before the gate opens.
 */
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "scene.h"

#define UNUSED __attribute__((unused))
#define CLIENT ", \"side\": \"client\""
#define SERVER ", \"side\": \"server\""
#define LISTENER ", \"side\": \"listener\""
/* More than poll and select have room for on the stack. */
#define DECOYS 40
#define DISK_SLEEPS 8

static struct scene scenes[32];
static int scene_count, decoys[DECOYS];
static const char *directory;
static pid_t child;
static pthread_t joined;

static struct scene *add(const char *name, void (*wait)(struct scene *), int own, int other)
{
	MUST(own >= 0 && other >= 0);
	scenes[scene_count] =
		(struct scene){ .name = name, .wait = wait, .own = own, .other = other };
	return &scenes[scene_count++];
}

static void by_read(struct scene *scene)
{
	uint64_t word;

	MUST(read(scene->own, &word, sizeof(word)) > 0);
}

static void by_recv(struct scene *scene)
{
	MUST(recv(scene->own, &(char){ 0 }, 1, 0) == 1);
}

static void by_send(struct scene *scene)
{
	static const char block[65536];

	while (send(scene->own, block, sizeof(block), MSG_NOSIGNAL) > 0)
		continue;
}

static void by_accept(struct scene *scene)
{
	MUST(accept(scene->own, NULL, NULL) >= 0);
}

static void by_connect(struct scene *scene)
{
	struct endpoint at = scene->other ? unix_at("@full") : inet_at("127.0.0.7", 81);

	MUST(connect(scene->own, &at.any, at.size));
}

static void by_poll_of_one(struct scene *scene)
{
	MUST(poll(&(struct pollfd){ scene->own, POLLIN, 0 }, 1, -1) == 1);
}

static void by_poll(struct scene *scene)
{
	struct pollfd all[DECOYS];

	for (int i = 0; i < DECOYS; i++)
		all[i] = (struct pollfd){ i == DECOYS / 2 ? scene->own : decoys[i], POLLIN, 0 };
	MUST(poll(all, DECOYS, -1) == 1);
}

static void by_select(struct scene *scene)
{
	fd_set all;

	FD_ZERO(&all);
	FD_SET(decoys[0], &all);
	FD_SET(scene->own, &all);
	MUST(select(FD_SETSIZE, &all, NULL, NULL, NULL) == 1);
}

static void by_epoll(struct scene *scene)
{
	struct epoll_event event = { .events = EPOLLIN };
	int all = epoll_create1(0);

	for (int i = 0; i < DECOYS; i++)
		MUST(!epoll_ctl(all, EPOLL_CTL_ADD, i == DECOYS / 2 ? scene->own : decoys[i],
				&event));
	MUST(epoll_wait(all, &event, 1, -1) == 1);
}

static void by_io_uring(struct scene *scene)
{
	struct io_uring_params layout = {};
	int ring = syscall(SYS_io_uring_setup, 1, &layout), flags = PROT_READ | PROT_WRITE;
	char *queue =
		mmap(NULL, layout.sq_off.array + 4, flags, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, sizeof(*entry), flags, MAP_SHARED, ring, IORING_OFF_SQES);
	static char byte;

	MUST(queue != MAP_FAILED && entry != MAP_FAILED);
	*entry = (struct io_uring_sqe){
		.opcode = IORING_OP_RECV, .fd = scene->own, .addr = (uintptr_t)&byte, .len = 1
	};
	*(_Atomic unsigned int *)(queue + layout.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

static void by_open(struct scene *scene)
{
	MUST(openat(scene->own, "./fifo", O_RDONLY) >= 0);
}

static void by_waitpid(UNUSED struct scene *scene)
{
	MUST(waitpid(child, NULL, 0) == child);
}

static void *be_joined(void *scene)
{
	by_read(scene);
	return NULL;
}

static void by_join(UNUSED struct scene *scene)
{
	MUST(!pthread_join(joined, NULL));
}

static void hang_up(struct scene *scene)
{
	MUST(!close(scene->other));
}

static void give_up(struct scene *scene)
{
	shutdown(scene->own, SHUT_RDWR);
}

static void knock(UNUSED struct scene *scene)
{
	connected_to(inet_at("127.0.0.7", 80), SOCK_STREAM);
}

static void open_fifo(struct scene *scene)
{
	MUST(openat(scene->own, "fifo", O_WRONLY) >= 0);
}

static void count_event(struct scene *scene)
{
	MUST(!eventfd_write(scene->own, 1));
}

static struct scene *add_client(const char *name, void (*wait)(struct scene *))
{
	int port = 5000 + scene_count, listener = listening_at(inet_at("127.0.0.7", port), 1);
	int own = connected_to(inet_at("127.0.0.7", port), SOCK_STREAM);

	expect(name, "socket", CLIENT, "tcp 127.0.0.7:%d", port);
	return add(name, wait, own, accept(listener, NULL, NULL));
}

static void add_inet(void)
{
	int listener = listening_at(inet_at("::1", 443), 1), own, other;
	struct endpoint at = inet_at("127.0.0.7", 82);

	add_client("recv", by_recv);
	add_client("send", by_send)->release = hang_up;
	own = connected_to(inet_at("::1", 443), SOCK_STREAM);
	add("ipv6", by_read, own, accept(listener, NULL, NULL));
	expect("ipv6", "socket", CLIENT, "tcp [::1]:443");

	listener = listening_at(at, 1);
	other = bound_to(inet_at("127.0.0.9", 0), SOCK_STREAM);
	MUST(!connect(other, &at.any, at.size));
	add("served", by_read, accept(listener, NULL, NULL), other);
	expect("served", "socket", SERVER, "tcp 127.0.0.9");

	add("accept", by_accept, listening_at(inet_at("0.0.0.0", 80), 1), 0)->release = knock;
	expect("accept", "socket", LISTENER, "tcp 0.0.0.0:80");

	listening_at(inet_at("127.0.0.7", 81), 0);
	connected_to(inet_at("127.0.0.7", 81), SOCK_STREAM);
	add("connect", by_connect, socket(AF_INET, SOCK_STREAM, 0), 0)->release = give_up;
	expect("connect", "socket", CLIENT, "tcp 127.0.0.7:81");

	own = bound_to(inet_at("127.0.0.7", 53), SOCK_DGRAM);
	add("udp", by_recv, own, connected_to(inet_at("127.0.0.7", 53), SOCK_DGRAM));
	expect("udp", "socket", LISTENER, "udp 127.0.0.7:53");
}

static void add_unix(void)
{
	int listener = listening_at(unix_at("socket"), 1), pair[2];
	int own = connected_to(unix_at("socket"), SOCK_STREAM);
	char peer[128];

	snprintf(peer, sizeof(peer), CLIENT ", \"holder\": {\"pid\": %d}", getpid());
	add("unix", by_read, own, accept(listener, NULL, NULL));
	expect("unix", "socket", peer, "unix socket");

	listener = listening_at(unix_at("@full"), 0);
	connected_to(unix_at("@full"), SOCK_STREAM);
	add("backlog", by_connect, socket(AF_UNIX, SOCK_STREAM, 0), listener)->release = hang_up;
	expect("backlog", "socket", CLIENT, "unix @full");

	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	add("pair", by_read, pair[0], pair[1]);
	expect("pair", "socket", "", "unix [unnamed]");
}

/* Only the end of these waits shows their object. */
static void add_polls(void)
{
	for (int i = 0; i < DECOYS; i++)
		decoys[i] = listening_at(inet_at("127.0.0.8", 6000 + i), 1);
	add_client("poll", by_poll);
	add_client("select", by_select);
	add_client("epoll", by_epoll);
	add_client("io_uring", by_io_uring);
}

/* The child comes first, so that it has none of the sockets. */
static void add_relatives(void)
{
	struct scene *join;
	char holder[64];
	int ends[2];

	MUST(!pipe(ends));
	fflush(stdout);
	prctl(PR_SET_NAME, "child");
	child = fork();
	if (!child)
		_exit(close(ends[1]) || read(ends[0], &(char){ 0 }, 1) != 1);
	add("waitpid", by_waitpid, 0, ends[1]);
	snprintf(holder, sizeof(holder), ", \"holder\": {\"pid\": %d}", child);
	expect("waitpid", "process", holder, "child");

	MUST(!pipe(ends));
	join = add("join", by_join, ends[0], ends[1]);
	prctl(PR_SET_NAME, "joined");
	MUST(!pthread_create(&joined, NULL, be_joined, join));
	expect("join", "process", "", "joined");
	prctl(PR_SET_NAME, "kinds");
}

static void add_files(void)
{
	MUST(!mkfifo("fifo", 0600));
	add("open", by_open, open(".", O_PATH), 0)->release = open_fifo;
	expect("open", "file", "", "%s/fifo", directory);
	add("eventfd", by_read, eventfd(0, 0), 0)->release = count_event;
	expect("eventfd", "file", "", "anon_inode:[eventfd]");
}

static long sleeps(void)
{
	struct rusage usage;

	MUST(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

static void by_fsync(int file)
{
	MUST(pwrite(file, "", 1, 0) == 1 && !fsync(file));
}

static void by_pread(int file)
{
	MUST(!posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) &&
	     pread(file, &(char){ 0 }, 1, 0) == 1);
}

static void by_fault(int file)
{
	char *mapped = mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);

	MUST(mapped != MAP_FAILED && !posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
	MUST(!*(volatile char *)mapped && !munmap(mapped, 1));
}

/*
 * A disk may be done before the thread has come to sleep, so this goes on until it has slept. Each
 * file takes the descriptor of the one before, and probably its inode too.
 */
static void wait_for_disk(const char *scene, void (*wait)(int file))
{
	int file = open(scene, O_RDWR | O_CREAT, 0600);

	expect(scene, "file", "", "%s/%s", directory, scene);
	by_fsync(file);
	prctl(PR_SET_NAME, scene);
	for (long enough = sleeps() + DISK_SLEEPS; sleeps() < enough;)
		wait(file);
	prctl(PR_SET_NAME, "kinds");
	MUST(!close(file) && !unlink(scene));
}

int main(int argc, char **argv)
{
	bool asleep = argc > 2;

	directory = argv[1];
	MUST(argc > 1 && !chdir(directory));
	enter_own_network();
	add_relatives();
	add_inet();
	add_unix();
	add_files();
	add_client("poll_one", by_poll_of_one);
	add_polls();
	if (!asleep)
		gate("ready");
	for (int i = 0; i < scene_count; i++)
		scene_begin(&scenes[i]);
	if (asleep)
		gate("ready");
	for (int i = 0; i < scene_count; i++)
		scene_end(&scenes[i]);
	wait_for_disk("fsync", by_fsync);
	wait_for_disk("read", by_pread);
	wait_for_disk("fault", by_fault);
	gate("done");
	return 0;
}
