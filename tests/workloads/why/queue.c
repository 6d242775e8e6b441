/*
 * Clients queue at one server, in another process. For each request it sleeps in fetch(), computes
 * in crunch() and answers in reply(). Beside the clients is a pool, which now and then gets a job
 * that takes no time.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "ledger.h"
#include "work.h"

#define CLIENTS 8
#define REQUESTS 12 /* of each client */
#define POOL 6
#define JOBS 12

static int connections[CLIENTS][2];
static pthread_mutex_t jobs_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_came = PTHREAD_COND_INITIALIZER;

static FRAME void fetch(void)
{
	rest(6 * MS);
	ledger_slept(6 * MS);
}

static FRAME void crunch(void)
{
	compute(4 * MS);
	ledger_computed();
}

static FRAME void reply(int fd)
{
	put(fd);
}

/* A request is the time at which it was sent. */
static void serve(void)
{
	struct pollfd ends[CLIENTS];
	int64_t sent_ns;

	name_thread("server");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int i = 0; i < CLIENTS; i++)
		ends[i] = (struct pollfd){ .fd = connections[i][1], .events = POLLIN };
	ledger_open(CLIENTS * REQUESTS);
	MUST(poll(ends, CLIENTS, -1) > 0);
	ledger_take_over();
	for (int left = CLIENTS * REQUESTS; left;) {
		MUST(poll(ends, CLIENTS, -1) > 0);
		for (const struct pollfd *end = ends; end < ends + CLIENTS; end++) {
			if (!end->revents)
				continue;
			MUST(read(end->fd, &sent_ns, sizeof(sent_ns)) == sizeof(sent_ns));
			fetch();
			crunch();
			ledger_end_wait(sent_ns);
			reply(end->fd);
			left--;
		}
	}
	ledger_tell();
	fflush(stdout);
}

static FRAME void ask(int fd)
{
	int64_t sent_ns = now_ns();

	MUST(write(fd, &sent_ns, sizeof(sent_ns)) == sizeof(sent_ns));
	MUST(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1) == 1 && get(fd));
}

static void *be_client(void *connection)
{
	name_thread("client");
	for (int i = 0; i < REQUESTS; i++)
		ask(*(int *)connection);
	return NULL;
}

static FRAME void take_job(void)
{
	pthread_mutex_lock(&jobs_lock);
	pthread_cond_wait(&job_came, &jobs_lock);
	pthread_mutex_unlock(&jobs_lock);
}

static void *work_in_pool(void *number)
{
	char name[16];

	snprintf(name, sizeof(name), "pool-%d", (int)(intptr_t)number);
	name_thread(name);
	for (;;)
		take_job();
	return NULL;
}

static FRAME void hand_out_jobs(void)
{
	for (int i = 0; i < JOBS; i++) {
		rest(60 * MS);
		pthread_cond_signal(&job_came);
	}
}

int main(void)
{
	pthread_t clients[CLIENTS];
	pid_t server;

	for (int i = 0; i < CLIENTS; i++)
		MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, connections[i]) == 0);
	server = start_child(serve);
	for (intptr_t i = 0; i < POOL; i++)
		start_thread_at(work_in_pool, (void *)i);
	await_asleep(server);
	gate("ready");
	for (int i = 0; i < CLIENTS; i++)
		clients[i] = start_thread_at(be_client, connections[i]);
	hand_out_jobs();
	for (int i = 0; i < CLIENTS; i++)
		pthread_join(clients[i], NULL);
	await_child(server);
	gate("done");
	return 0;
}
