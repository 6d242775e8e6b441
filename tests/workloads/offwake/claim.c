#include "claim.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

__thread struct tally tally;
__thread int64_t doze_ns;
int64_t usual_doze_ns;

__attribute__((constructor)) static void read_environment(void)
{
	usual_doze_ns = strtol(getenv("WORKLOAD_DOZE_MS") ?: "100", NULL, 10) * MS;
}

/* One write, so that the lines of threads and processes do not mix. */
void claim(const struct claim *c)
{
	dprintf(STDOUT_FILENO,
		"{\"program\":\"%s\",\"scene\":\"%s\",\"pid\":%d,\"tid\":%d,\"stack\":\"%s\","
		"\"state\":\"%s\",\"kernel\":\"%s\",\"count\":%d,\"extra_blocks\":%ld,\"ns\":"
		"%" PRId64 ",\"least_ns\":%" PRId64 ",\"waker\":{\"kind\":\"%s\",\"name\":\"%s\","
		"\"stack\":\"%s\",\"pid\":%d,\"tid\":%d}}\n",
		program_invocation_short_name, c->scene, getpid(), gettid(), c->stack,
		c->state ?: "S", c->kernel ?: "nanosleep", tally.count, tally.extra_blocks,
		tally.ns, tally.least_ns ?: tally.ns - tally.cpu_ns, c->waker_kind ?: "timer",
		c->waker_name ?: "", c->waker_stack ?: "", c->waker_pid, c->waker_tid);
	tally = (struct tally){ 0 };
}

void claim_dozes(const char *scene, const char *stack)
{
	claim(&(struct claim){ .scene = scene, .stack = stack });
}

INLINED void sleep_ns(int64_t ns)
{
	struct timespec left = { ns / (1000 * MS), ns % (1000 * MS) };

	while (nanosleep(&left, &left))
		MUST(errno == EINTR);
}

/* The calling thread's time on run queues so far, or 0 where there is no /proc. */
INLINED int64_t own_runq_ns(void)
{
	char text[80] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;
	MUST(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoll(text + strcspn(text, " "), NULL, 10);
}

/* If the CPU stands still until the timer is due, the thread never blocks. It then sleeps again. */
INLINED void block_for(int64_t ns)
{
	long before = times_blocked();

	do
		sleep_ns(ns);
	while (times_blocked() == before);
	tally.extra_blocks += times_blocked() - before - 1;
}

/*
 * What a hypervisor steals from a running thread is neither its CPU time nor a wait. The lower
 * bound therefore starts from what is known, and not from the time that passed. The sleep and the
 * run queue may overlap: a thread can be preempted with its timer set, and schedstat counts the
 * whole sleep of a thread whose dequeueing Linux 6.12 has delayed.
 */
FRAME void doze(void)
{
	int64_t ns = doze_ns ?: usual_doze_ns, cpu_ns = tally.cpu_ns, runq_ns = -own_runq_ns();

	TIMED(block_for(ns));
	runq_ns += own_runq_ns();
	tally.least_ns += (ns > runq_ns ? ns : runq_ns) - (tally.cpu_ns - cpu_ns);
}

FRAME void pause_ns(int64_t ns)
{
	sleep_ns(ns);
}

typedef void fan_step(unsigned int path, int depth, void (*leaf)(void));
static fan_step fan_left, fan_right;
static fan_step *const fan_steps[] = { fan_left, fan_right };

FRAME static void fan_left(unsigned int path, int depth, void (*leaf)(void))
{
	depth ? fan_steps[path & 1](path >> 1, depth - 1, leaf) : leaf();
}

FRAME static void fan_right(unsigned int path, int depth, void (*leaf)(void))
{
	char wider[48];

	USE(wider);
	depth ? fan_steps[path & 1](path >> 1, depth - 1, leaf) : leaf();
}

FRAME void fan_out(unsigned int path, void (*leaf)(void))
{
	fan_steps[path & 1](path >> 1, FAN_DEPTH - 1, leaf);
}

pthread_t start_thread_at(void *(*function)(void *), const void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, function, (void *)argument);
	MUST(errno == 0);
	return thread;
}

void name_thread(const char *name)
{
	errno = pthread_setname_np(pthread_self(), name);
	MUST(errno == 0);
}

void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

static void read_proc(pid_t tid, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
	int fd = open(path, O_RDONLY);
	MUST(fd >= 0);
	ssize_t length = read(fd, text, size - 1);
	MUST(length > 0);
	text[length] = '\0';
	close(fd);
}

/* The state alone is set before the switch; reading `syscall` waits for the switch itself. */
void await_state(pid_t tid, char state)
{
	char stat[512], call[256];

	for (;; pause_ns(2 * MS)) {
		read_proc(tid, "stat", stat, sizeof(stat));
		read_proc(tid, "syscall", call, sizeof(call));
		if (strrchr(stat, ')')[2] == state && !strstr(call, "running"))
			return;
	}
}

void await_asleep(pid_t tid)
{
	await_state(tid, 'S');
}

int64_t schedstat_runq_ns(pid_t tid)
{
	char text[128];

	read_proc(tid, "schedstat", text, sizeof(text));
	return strtoll(text + strcspn(text, " "), NULL, 10);
}

FRAME pid_t start_child(void (*function)(void))
{
	pid_t pid = fork();

	MUST(pid >= 0);
	if (pid == 0) {
		tally = (struct tally){ 0 };
		function();
		_exit(0);
	}
	return pid;
}

FRAME void await_child(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, 0) == pid && status == 0);
}

FRAME void send_byte(int fd)
{
	MUST(write(fd, "", 1) == 1);
}

FRAME void receive_byte(int fd)
{
	char byte;

	MUST(read(fd, &byte, 1) == 1);
}

long times_blocked(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

long number_argument(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? strtol(argv[index], NULL, 10) : otherwise;
}
