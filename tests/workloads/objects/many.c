/*
 * Waits in one place on ever new objects, which take each other's descriptors.
 *
 * usage: many COUNT [DIRECTORY]
 * A client makes COUNT connections, each to another address. The server answers each once the
 * client is asleep, and only that to 127.9.9.9, which comes last, after a long time. With a
 * directory, it opens as many FIFOs there instead, of which the last is called "slow".
 */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "scene.h"

#define SLOW_US 300000

static int count;
static _Atomic pid_t client;
static int made[2];

static void *serve(void *argument)
{
	int listener = *(int *)argument;

	prctl(PR_SET_NAME, "server");
	for (int i = 1; i <= count; i++) {
		int own = accept(listener, NULL, NULL);

		MUST(read(own, &(char){ 0 }, 1) == 1);
		await_sleep(client);
		if (i == count)
			usleep(SLOW_US);
		MUST(write(own, "", 1) == 1 && read(own, &(char){ 0 }, 1) < 0 && !close(own));
	}
	return NULL;
}

static __attribute__((noinline)) void ask(struct endpoint at)
{
	int own = connected_to(at, SOCK_STREAM);

	MUST(write(own, "", 1) == 1 && read(own, &(char){ 0 }, 1) == 1);
	MUST(!setsockopt(own, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			 sizeof(struct linger)));
	MUST(!close(own));
}

static void name_fifo(char name[16], int number)
{
	snprintf(name, 16, number < count ? "%d" : "slow", number);
}

static void *open_fifos(void *unused)
{
	char name[16];

	for (int i = 1; i <= count; i++) {
		MUST(read(made[0], &(char){ 0 }, 1) == 1);
		await_sleep(client);
		if (i == count)
			usleep(SLOW_US);
		name_fifo(name, i);
		MUST(!close(open(name, O_WRONLY)));
	}
	return unused;
}

static __attribute__((noinline)) void visit(const char *name)
{
	MUST(!close(open(name, O_RDONLY)));
}

static void use_fifo(int number)
{
	char name[16];

	name_fifo(name, number);
	MUST(!mkfifo(name, 0600) && write(made[1], "", 1) == 1);
	visit(name);
	MUST(!unlink(name));
}

int main(int argc, char **argv)
{
	struct rusage before, after;
	pthread_t server;
	int listener;

	MUST(argc == 2 || (argc == 3 && !chdir(argv[2]) && !pipe(made)));
	count = (int)strtol(argv[1], NULL, 10);
	client = gettid();
	enter_own_network();
	listener = listening_at(inet_at("0.0.0.0", 80), 16);
	MUST(!pthread_create(&server, NULL, argc == 2 ? serve : open_fifos, &listener));
	gate("ready");
	getrusage(RUSAGE_THREAD, &before);
	for (int i = 1; i <= count; i++) {
		struct endpoint at = inet_at(i < count ? "127.0.0.1" : "127.9.9.9", 80);

		if (i < count)
			at.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + i);
		argc == 2 ? ask(at) : use_fifo(i);
	}
	getrusage(RUSAGE_THREAD, &after);
	MUST(!pthread_join(server, NULL));
	printf("{\"waits\": %ld, \"slow_ns\": %d000}\n", after.ru_nvcsw - before.ru_nvcsw, SLOW_US);
	gate("done");
	return 0;
}
