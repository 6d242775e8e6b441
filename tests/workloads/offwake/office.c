/*
 * office DIRECTORY: the everyday waits of a server, each in threads of its own that live from gate
 * to gate. There is a contended mutex, a request that passes through two more threads, a parent of
 * many brief children, and a log in DIRECTORY that is synced after every write.
 */

#include <fcntl.h>
#include <inttypes.h>

#include "claim.h"

#define CHILDREN 50
#define COMMITS 30

static pthread_barrier_t everyone, turn;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static int to_clerk[2], to_archive[2], from_archive[2], from_clerk[2], journal;
static _Atomic pid_t auditor_tid;
static _Atomic int locks_begun;

FRAME static void release_ledger(void)
{
	pthread_mutex_unlock(&ledger);
}

FRAME static void bookkeeper(void)
{
	for (int round = 1; round <= ROUNDS; round++) {
		pthread_mutex_lock(&ledger);
		pthread_barrier_wait(&turn);
		while (locks_begun < round)
			pause_ns(MS);
		await_asleep(auditor_tid);
		doze();
		release_ledger();
		pthread_barrier_wait(&turn);
	}
	claim_dozes("holder", "...;doze;bookkeeper;work;<root>");
}

FRAME static void take_ledger(void)
{
	TIMED(pthread_mutex_lock(&ledger));
}

FRAME static void auditor(void)
{
	auditor_tid = gettid();
	for (int round = 1; round <= ROUNDS; round++) {
		pthread_barrier_wait(&turn);
		locks_begun++;
		take_ledger();
		pthread_mutex_unlock(&ledger);
		pthread_barrier_wait(&turn);
	}
	claim(&(struct claim){
		.scene = "mutex",
		.stack = "...;take_ledger;auditor;work;<root>",
		.kernel = "futex",
		.waker_kind = "task",
		.waker_name = "bookkeeper",
		.waker_stack = "...;release_ledger;bookkeeper;work;<root>",
	});
}

FRAME static void ask(int there, int back)
{
	send_byte(there);
	TIMED(receive_byte(back));
}

FRAME static void archive(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		receive_byte(to_archive[0]);
		doze();
		send_byte(from_archive[1]);
	}
	claim_dozes("last", "...;doze;archive;work;<root>");
}

FRAME static void clerk(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		receive_byte(to_clerk[0]);
		ask(to_archive[1], from_archive[0]);
		send_byte(from_clerk[1]);
	}
	claim(&(struct claim){
		.scene = "middle",
		.stack = "...;receive_byte;ask;clerk;work;<root>",
		.kernel = "pipe_read",
		.waker_kind = "task",
		.waker_name = "archive",
		.waker_stack = "...;send_byte;archive;work;<root>",
	});
}

FRAME static void customer(void)
{
	for (int i = 0; i < ROUNDS; i++)
		ask(to_clerk[1], from_clerk[0]);
	claim(&(struct claim){
		.scene = "first",
		.stack = "...;receive_byte;ask;customer;work;<root>",
		.kernel = "pipe_read",
		.waker_kind = "task",
		.waker_name = "clerk",
		.waker_stack = "...;send_byte;clerk;work;<root>",
	});
}

FRAME static void errand(void)
{
	name_thread("errand");
	doze_ns = 5 * MS;
	doze();
	claim_dozes("child", "...;doze;errand;start_child;dispatcher;work;<root>");
}

FRAME static void dispatcher(void)
{
	for (int i = 0; i < CHILDREN; i++)
		await_child(start_child(errand));
}

FRAME static void commit(void)
{
	MUST(write(journal, "entry\n", 6) == 6 && fdatasync(journal) == 0);
}

/* How often a commit blocks is up to the file system, so this prints the kernel's count. */
FRAME static void scribe(void)
{
	long blocked = -times_blocked();

	for (int i = 0; i < COMMITS; i++)
		TIMED(commit());
	blocked += times_blocked();
	dprintf(STDOUT_FILENO,
		"{\"commits_blocked\":%ld,\"ns\":%" PRId64 ",\"cpu_ns\":%" PRId64 "}\n", blocked,
		tally.ns, tally.cpu_ns);
}

static const struct job {
	const char *name;
	void (*function)(void);
} jobs[] = {
	{ "bookkeeper", bookkeeper }, { "auditor", auditor },	{ "archive", archive },
	{ "clerk", clerk },	      { "customer", customer }, { "dispatcher", dispatcher },
	{ "scribe", scribe },
};

FRAME static void *work(void *argument)
{
	const struct job *job = argument;

	name_thread(job->name);
	pthread_barrier_wait(&everyone); /* ready */
	pthread_barrier_wait(&everyone); /* go */
	job->function();
	pthread_barrier_wait(&everyone); /* done */
	pause();
	return NULL;
}

int main(int argc, char **argv)
{
	MUST(argc == 2 && (journal = open(argv[1], O_TMPFILE | O_WRONLY, 0600)) >= 0);
	MUST(!pipe(to_clerk) && !pipe(to_archive) && !pipe(from_archive) && !pipe(from_clerk));
	MUST(!pthread_barrier_init(&everyone, NULL, COUNT_OF(jobs) + 1));
	MUST(!pthread_barrier_init(&turn, NULL, 2));
	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		start_thread_at(work, &jobs[i]);
	pthread_barrier_wait(&everyone);
	gate("ready");
	pthread_barrier_wait(&everyone);
	pthread_barrier_wait(&everyone);
	gate("done");
	return 0;
}
