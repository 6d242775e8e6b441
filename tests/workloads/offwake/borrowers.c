/*
 * borrowers: children of vfork, which run on their parent's stack until they exit or exec. Another
 * thread keeps the address space locked, so many of them wait once more after they have given the
 * stack back, while the parent is already filling it with frames of its own.
 */

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "claim.h"

#define BLOCKED_CHILDREN 60
#define MOST_CHILDREN 20000

static bool over;
static int blocked;

static void *keep_space_locked(void *unused)
{
	while (!__atomic_load_n(&over, __ATOMIC_RELAXED)) {
		void *area = mmap(NULL, 1 << 18, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		MUST(area != MAP_FAILED && mprotect(area, 1 << 18, PROT_READ) == 0);
		munmap(area, 1 << 18);
	}
	return unused;
}

/* A child's last switch counts as a voluntary one too. */
FRAME static void reap(void)
{
	struct rusage usage;

	MUST(wait3(NULL, 0, &usage) > 0);
	blocked += usage.ru_nvcsw > 1;
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
FRAME static void lend_stack(bool by_exec)
{
	if (vfork() == 0) {
		if (by_exec)
			execl("/proc/self/exe", "borrowers", "exit", NULL);
		_exit(0);
	}
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

int main(int argc, char **argv)
{
	pthread_t locker;

	if (argc > 1 && strcmp(argv[1], "exit") == 0)
		return 0;
	gate("ready");
	locker = start_thread_at(keep_space_locked, NULL);
	for (int child = 0; blocked < BLOCKED_CHILDREN && child < MOST_CHILDREN; child++) {
		lend_stack(child % 2);
		fan_out(child, reap);
	}
	__atomic_store_n(&over, true, __ATOMIC_RELAXED);
	pthread_join(locker, NULL);
	printf("{\"parent\":%d}\n", getpid());
	gate("done");
	return 0;
}
