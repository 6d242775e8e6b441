/*
 * Threads that wait until the process exits. There are three of each name in one place, as in an
 * idle pool, but only those that are parked wait for work.
 */
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "work.h"

#define ALIKE 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static socklen_t address_size = sizeof(address);
static char plenty[1 << 22];
static sem_t started;
static pid_t last_started;

static FRAME void write_to_pipe(void)
{
	int ends[2];

	MUST(pipe(ends) == 0 && write(ends[1], plenty, sizeof(plenty)) > 0);
}

static FRAME void write_to_socket(void)
{
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	MUST(write(ends[1], plenty, sizeof(plenty)) > 0);
}

static FRAME void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static FRAME void call_listener(void)
{
	MUST(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, address_size) == 0);
}

static FRAME void park(void)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&own);
	pthread_cond_wait(&never, &own);
}

static const struct role {
	const char *name;
	void (*wait)(void);
} roles[] = {
	{ "piper", write_to_pipe }, { "sender", write_to_socket },
	{ "locker", take_lock },    { "caller", call_listener },
	{ "spare", park },
};

static void *play(void *argument)
{
	const struct role *role = argument;

	name_thread(role->name);
	last_started = gettid();
	sem_post(&started);
	role->wait();
	workload_die("a wait ended");
}

/* The kernel picks an abstract address. One connection fills the backlog. */
static void listen_and_never_accept(void)
{
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	MUST(bind(listener, (void *)&address, sizeof(sa_family_t)) == 0);
	MUST(listen(listener, 0) == 0 &&
	     getsockname(listener, (void *)&address, &address_size) == 0);
	call_listener();
}

int main(void)
{
	sem_init(&started, 0, 0);
	take_lock();
	listen_and_never_accept();
	for (size_t i = 0; i < ALIKE * COUNT_OF(roles); i++) {
		start_thread_at(play, &roles[i / ALIKE]);
		MUST(sem_wait(&started) == 0);
		await_asleep(last_started);
	}
	gate("ready");
	rest(3 * usual_doze_ns);
	gate("done");
	return 0;
}
