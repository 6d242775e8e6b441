/*
 * A question passes through four more processes, over a pipe, TCP on loopback, a Unix socket and a
 * pipe again. The last one sleeps before it answers.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "work.h"

#define RELAYS 4

struct end {
	int in, out;
};

static void join_by_pipes(struct end *near, struct end *far)
{
	int there[2], back[2];

	MUST(pipe(there) == 0 && pipe(back) == 0);
	*near = (struct end){ back[0], there[1] };
	*far = (struct end){ there[0], back[1] };
}

static void join_by_unix_socket(struct end *near, struct end *far)
{
	int pair[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	*near = (struct end){ pair[0], pair[0] };
	*far = (struct end){ pair[1], pair[1] };
}

static void join_by_tcp(struct end *near, struct end *far)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	MUST(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
	MUST(getsockname(listener, (void *)&address, &size) == 0);
	near->in = near->out = socket(AF_INET, SOCK_STREAM, 0);
	MUST(connect(near->in, (void *)&address, size) == 0);
	far->in = far->out = accept(listener, NULL, NULL);
	MUST(far->in >= 0);
}

static FRAME void pass_on(const struct end *next)
{
	put(next->out);
	MUST(get(next->in));
}

static FRAME void look_it_up(void)
{
	rest(usual_doze_ns);
}

static _Noreturn void serve(int number, const struct end *from, const struct end *next)
{
	char name[16];

	snprintf(name, sizeof(name), "relay-%d", number);
	name_thread(name);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (get(from->in)) {
		next ? pass_on(next) : look_it_up();
		put(from->out);
	}
	_exit(0);
}

static FRAME void ask(const struct end *next)
{
	put(next->out);
	MUST(get(next->in));
}

int main(void)
{
	void (*const joins[RELAYS])(struct end *, struct end *) = { join_by_pipes, join_by_tcp,
								    join_by_unix_socket,
								    join_by_pipes };
	struct end near[RELAYS], far[RELAYS];
	pid_t pids[RELAYS];
	int64_t queued_ns;

	for (int i = 0; i < RELAYS; i++)
		joins[i](&near[i], &far[i]);
	for (int i = 0; i < RELAYS; i++) {
		pids[i] = fork();
		MUST(pids[i] >= 0);
		if (!pids[i])
			serve(i + 1, &far[i], i + 1 < RELAYS ? &near[i + 1] : NULL);
	}
	ask(near); /* now all are in their places */
	gate("ready");
	queued_ns = -schedstat_runq_ns(gettid());
	for (int i = 0; i < ROUNDS; i++)
		TIMED(ask(near));
	queued_ns += schedstat_runq_ns(gettid());
	printf("{\"scene\":\"relay\",\"asked_ns\":%lld,\"queued_ns\":%lld,\"slept_ns\":%lld,"
	       "\"pids\":[%d,%d,%d,%d]}\n",
	       (long long)tally.ns, (long long)queued_ns, (long long)usual_doze_ns * ROUNDS,
	       pids[0], pids[1], pids[2], pids[3]);
	gate("done");
	return 0;
}
