/*
 * wakers [DIRECTORY]: one wait for each kind of waker. With DIRECTORY it also makes a round trip
 * to that file system again and again, which in a guest ends with a device's interrupt.
 */

#include <arpa/inet.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/statfs.h>

#include "claim.h"

/* A wait, and what ends it. The waker holds back until the sleeper is asleep. */
struct pair {
	void (*wait)(void);
	void (*wake)(void);
	struct claim claim;
	_Atomic pid_t sleeper;
	_Atomic int waits_begun;
};

static sem_t semaphore;
static int pipe_fds[2], datagrams, silent;
static _Atomic size_t creators_done;

FRAME static void take(void)
{
	TIMED(MUST(sem_wait(&semaphore) == 0));
}

FRAME static void post(void)
{
	sem_post(&semaphore);
}

FRAME static void read_pipe(void)
{
	TIMED(receive_byte(pipe_fds[0]));
}

FRAME static void write_pipe(void)
{
	send_byte(pipe_fds[1]);
}

FRAME static void read_socket(void)
{
	TIMED(receive_byte(datagrams));
}

/* The packet is delivered by a softirq, usually on top of this very thread. */
FRAME static void write_socket(void)
{
	send_byte(datagrams);
}

#define SLEPT ";sleeping;<root>"
#define WOKE ";waking;<root>"
/* clang-format off */
static struct pair pairs[] = {
	{ .wait = take, .wake = post, .claim = {
		.scene = "futex", .stack = "...;take" SLEPT, .kernel = "futex",
		.waker_kind = "task", .waker_name = "waker", .waker_stack = "...;post" WOKE } },
	{ .wait = read_pipe, .wake = write_pipe, .claim = {
		.scene = "pipe", .stack = "...;read_pipe" SLEPT, .kernel = "pipe_read",
		.waker_kind = "task", .waker_name = "waker",
		.waker_stack = "...;send_byte;write_pipe" WOKE } },
	{ .wait = read_socket, .wake = write_socket, .claim = {
		.scene = "softirq", .stack = "...;read_socket" SLEPT, .kernel = "udp_recvmsg",
		.waker_kind = "softirq", .waker_name = "NET_RX" } },
};
/* clang-format on */

FRAME static void *waking(void *argument)
{
	struct pair *pair = argument;

	name_thread("waker");
	if (pair->claim.waker_stack) {
		pair->claim.waker_pid = getpid();
		pair->claim.waker_tid = gettid();
	}
	for (int i = 1; i <= ROUNDS; i++) {
		do
			pause_ns(usual_doze_ns);
		while (pair->waits_begun < i);
		await_asleep(pair->sleeper);
		pair->wake();
	}
	return NULL;
}

/*
 * Threads that create others contend for mmap_lock. Its release can wake a thread late, when that
 * has long got the lock and gone on to another wait, which would then be two.
 */
FRAME static void await_other_creators(void)
{
	for (creators_done++; creators_done <= COUNT_OF(pairs);)
		pause_ns(MS);
}

FRAME static void *sleeping(void *argument)
{
	struct pair *pair = argument;
	pthread_t waker = start_thread_at(waking, pair);

	pair->sleeper = gettid();
	await_other_creators();
	for (int i = 0; i < ROUNDS; i++) {
		pair->waits_begun++;
		pair->wait();
	}
	pthread_join(waker, NULL);
	claim(&pair->claim);
	return NULL;
}

/* A socket's timeout is on the timer wheel, which a softirq turns. */
FRAME static void time_out(void)
{
	const struct timeval timeout = { .tv_usec = usual_doze_ns / 1000 };
	char byte;

	MUST(setsockopt(silent, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0);
	for (int i = 0; i < ROUNDS; i++)
		TIMED(MUST(read(silent, &byte, 1) < 0 && errno == EAGAIN));
}

FRAME static void ask_device(const char *directory)
{
	struct statfs answer;

	for (int i = 0; i < 200; i++)
		MUST(statfs(directory, &answer) == 0);
}

static int socket_to_itself(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	MUST(bind(fd, (struct sockaddr *)&address, size) == 0);
	MUST(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
	MUST(connect(fd, (struct sockaddr *)&address, size) == 0);
	return fd;
}

int main(int argc, char **argv)
{
	pthread_t threads[COUNT_OF(pairs)];

	MUST(sem_init(&semaphore, 0, 0) == 0 && pipe(pipe_fds) == 0);
	datagrams = socket_to_itself();
	silent = socket_to_itself();
	gate("ready");

	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		threads[i] = start_thread_at(sleeping, &pairs[i]);
	await_other_creators();
	time_out();
	claim(&(struct claim){
		.scene = "timeout", .stack = "...;time_out;main;<root>", .kernel = "udp_recvmsg" });
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		pthread_join(threads[i], NULL);
	if (argc > 1)
		ask_device(argv[1]);
	gate("done");
	return 0;
}
