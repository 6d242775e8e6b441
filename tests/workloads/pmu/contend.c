/*
 * contend SCENE...: two processes compete for the hardware counters of CPU 0.
 *
 * This process is the victim, and runs on CPU 0. Each scene has a new rival, which runs on CPU 1.
 * Each prints a line for each event of interest, with what the kernel told the event's owner.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "events.h"

#define MAX_COUNTERS 64
#define CHURN_RESTARTS 12
/* Arm's codes. QEMU accepts both and counts neither, though the second must advance. */
#define ARM_SW_INCR 0x00
#define ARM_INST_RETIRED 0x08

enum order {
	NOTHING,
	OPEN_PINNED,
	OPEN_FLEXIBLE,
	RESTART_FIRST,
	CLOSE_ALL,
	LEAVE
};

/* Both sides spin on it: a sleep would itself stop the victim's per-thread events. */
static volatile enum order *order;
static pid_t rival;
static int counters;

static struct perf_event_attr cycles(bool pinned)
{
	return (struct perf_event_attr){ .config = PERF_COUNT_HW_CPU_CYCLES, .pinned = pinned };
}

static _Noreturn void serve(void)
{
	int fds[2 * MAX_COUNTERS] = {}, count = 0;

	prctl(PR_SET_NAME, "rival");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	run_on(1);
	for (;; *order = NOTHING) {
		while (*order == NOTHING)
			usleep(1000);
		if (*order == OPEN_PINNED || *order == OPEN_FLEXIBLE)
			fds[count++] = open_event(cycles(*order == OPEN_PINNED), ON_CPU_0);
		if (*order == RESTART_FIRST) {
			enable(fds[0], false);
			enable(fds[0], true);
		}
		while (*order >= CLOSE_ALL && count)
			close(fds[--count]);
		if (*order == LEAVE)
			_exit(0);
	}
}

static void ask(enum order what, int times)
{
	while (times--)
		for (*order = what; *order != NOTHING;)
			continue;
}

static void tell(const char *name, int fd, const char *more)
{
	struct counted counted = read_event(fd);

	printf("{\"name\": \"%s\", \"id\": %llu, \"pid\": %d, \"rival\": %d, \"counters\": %d, "
	       "\"count\": %llu, \"enabled_ns\": %llu, \"running_ns\": %llu, \"error\": %s%s}\n",
	       name, id_of(fd), getpid(), rival, counters, counted.count, counted.enabled_ns,
	       counted.running_ns, counted.in_error ? "true" : "false", more);
}

static void finish(const char *name, int fd)
{
	tell(name, fd, "");
	close(fd);
}

/* Opens as many of `size` as the driver takes, which does not count a disabled leader. */
static int open_group(int *fds, int size, bool disabled)
{
	struct perf_event_attr leader = cycles(false);
	int count = 1;

	leader.disabled = disabled;
	fds[0] = open_event(leader, ON_CPU_0);
	while (count < size && (fds[count] = try_event(cycles(false), ON_CPU_0, fds[0])) >= 0)
		count++;
	return count;
}

static void close_all(const int *fds, int count)
{
	while (count--)
		close(fds[count]);
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void quiet(void)
{
	int fd = open_event(cycles(true), ON_THIS_THREAD);
	long before = switches();
	char more[48];

	for (int i = 0; i < 20; i++) {
		spin(5);
		read_event(fd);
		usleep(1000);
	}
	enable(fd, false);
	snprintf(more, sizeof(more), ", \"switches\": %ld", switches() - before);
	tell("quiet", fd, more);
	close(fd);
}

static void multiplex_for(int ms)
{
	int wide = open_event(cycles(false), ON_CPU_0);
	int own = open_event(cycles(false), ON_THIS_THREAD);

	spin(100);
	ask(OPEN_FLEXIBLE, 2 * counters - 1);
	spin(ms);
	enable(wide, false);
	enable(own, false);
	finish("multiplexed", wide);
	finish("multiplexed_thread", own);
}

static void multiplex(void)
{
	multiplex_for(600);
}

/* Polling must see several rotations, and under emulation its looks are far apart. */
static void multiplex_long(void)
{
	multiplex_for(5000);
}

/* Pinned events of a CPU outrank those of a thread, and earlier ones outrank later ones. */
static void evict(void)
{
	int fd = open_event(cycles(true), ON_THIS_THREAD);

	ask(OPEN_PINNED, counters);
	finish("evicted", fd);
	finish("latecomer", open_event(cycles(true), ON_CPU_0));
}

/* The rival vacates the best counter. At its next open the victim is restarted, and takes it. */
static void move(void)
{
	struct perf_event_attr attr = cycles(true);
	const volatile struct perf_event_mmap_page *page;
	unsigned int before;
	char more[64];
	int fd;

	ask(OPEN_PINNED, 1);
	fd = open_event(attr, ON_CPU_0);
	page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	MUST(page != MAP_FAILED);
	ask(CLOSE_ALL, 1);
	before = page->lock;
	ask(OPEN_PINNED, 1);
	snprintf(more, sizeof(more), ", \"restarted\": %s",
		 page->lock != before ? "true" : "false");
	tell("moved", fd, more);
	munmap((void *)page, getpagesize());
	close(fd);
}

static void churn(void)
{
	int fd = open_event(cycles(true), ON_CPU_0);
	char more[32];

	ask(OPEN_PINNED, 1);
	ask(RESTART_FIRST, CHURN_RESTARTS);
	snprintf(more, sizeof(more), ", \"enables\": %d", CHURN_RESTARTS);
	tell("churned", fd, more);
	close(fd);
}

static void starve(void)
{
	int fds[MAX_COUNTERS], count;

	ask(OPEN_PINNED, 1);
	count = open_group(fds, counters, true);
	enable(fds[0], true);
	spin(300);
	enable(fds[0], false);
	tell("starved", fds[0], "");
	close_all(fds, count);
}

static void stick(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_RAW, .pinned = 1 };
	int stuck, rare, control = open_event(cycles(true), ON_CPU_0);

	attr.config = ARM_INST_RETIRED;
	stuck = open_event(attr, ON_CPU_0);
	attr.config = ARM_SW_INCR;
	rare = open_event(attr, ON_CPU_0);
	for (int i = 0; i < 4; i++) {
		spin(50);
		read_event(stuck);
		read_event(rare);
		read_event(control);
	}
	finish("stuck", stuck);
	finish("rare", rare);
	finish("control", control);
}

/* Keeps every counter pinned, from the gate's "done" to the end. */
static void hog(void)
{
	for (int i = 0; i < counters; i++)
		open_event(cycles(true), ON_CPU_0);
}

static void play(const char *name)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "quiet", quiet },
		{ "multiplex", multiplex },
		{ "evict", evict },
		{ "move", move },
		{ "churn", churn },
		{ "starve", starve },
		{ "stick", stick },
		{ "hog", hog },
		{ "multiplex_long", multiplex_long },
	};
	size_t i = 0;

	while (strcmp(scenes[i].name, name) != 0)
		MUST(++i < sizeof(scenes) / sizeof(*scenes));
	*order = NOTHING;
	fflush(stdout);
	rival = fork();
	MUST(rival >= 0);
	if (!rival)
		serve();
	scenes[i].play();
	*order = LEAVE;
	MUST(waitpid(rival, NULL, 0) == rival);
}

int main(int argc, char **argv)
{
	int fds[MAX_COUNTERS], early;

	order = mmap(NULL, sizeof(*order), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	MUST(order != MAP_FAILED);
	run_on(0);
	counters = open_group(fds, MAX_COUNTERS, false);
	close_all(fds, counters);
	early = open_event(cycles(true), ON_CPU_0);
	gate("ready");
	finish("early", early);
	for (int i = 1; i < argc; i++)
		play(argv[i]);
	gate("done");
	return 0;
}
