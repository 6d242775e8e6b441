/*
 * Waits of several lengths, states and owners, for the options that choose among them. Each thread
 * has its name before the gate. The workload is called medley-PID, which no other process is.
 */

#include "claim.h"

static pthread_barrier_t start;
static int pipe_fds[2];

static void line_up(const char *name)
{
	name_thread(name);
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&start);
}

FRAME static void *brief(void *unused)
{
	line_up("brief");
	doze_ns = 10 * MS;
	for (int i = 0; i < 10; i++)
		doze();
	claim_dozes("brief", "...;doze;brief;<root>");
	return unused;
}

FRAME static void *lengthy(void *unused)
{
	line_up("lengthy");
	doze_ns = 600 * MS;
	doze();
	claim_dozes("lengthy", "...;doze;lengthy;<root>");
	send_byte(pipe_fds[1]);
	return unused;
}

FRAME static void *reader(void *unused)
{
	line_up("reader");
	TIMED(receive_byte(pipe_fds[0]));
	claim(&(struct claim){
		.scene = "reader",
		.stack = "...;receive_byte;reader;<root>",
		.kernel = "pipe_read",
		.waker_kind = "task",
		.waker_name = "lengthy",
		.waker_stack = "...;send_byte;lengthy;<root>",
	});
	return unused;
}

/*
 * Only the child's sleep is certain to be spent in state D. The parent may also be preempted, and
 * --state leaves that out.
 */
/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
FRAME static void vfork_from_array(size_t size)
{
	char array[size];

	USE(array);
	TIMED(if (vfork() == 0) {
		await_state(getppid(), 'D');
		pause_ns(usual_doze_ns);
		_exit(0);
	});
	tally.least_ns = usual_doze_ns;
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

FRAME static void child(void)
{
	doze();
	claim_dozes("child", "...;doze;child;start_child;main;<root>");
}

int main(void)
{
	void *(*const parts[])(void *) = { brief, lengthy, reader };
	pthread_t threads[COUNT_OF(parts)];
	char name[16];

	MUST(pipe(pipe_fds) == 0 && pthread_barrier_init(&start, NULL, COUNT_OF(parts) + 1) == 0);
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		threads[i] = start_thread_at(parts[i], NULL);
	pthread_barrier_wait(&start);
	snprintf(name, sizeof(name), "medley-%d", getpid());
	name_thread(name);
	gate("ready");

	pthread_barrier_wait(&start);
	vfork_from_array(1000);
	claim(&(struct claim){
		.scene = "vfork",
		.stack = "...;vfork_from_array;main;<root>",
		.state = "D",
		.kernel = "wait_for_co",
		.waker_kind = "task",
		.waker_stack = "<any>",
	});
	await_child(start_child(child));
	doze();
	claim_dozes("main", "...;doze;main;<root>");
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		pthread_join(threads[i], NULL);
	gate("done");
	return 0;
}
