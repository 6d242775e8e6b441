/* Stacks that are hard to walk. Each scene has a thread of its own, and all play at once. */

#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "claim.h"

/* A system call from a function with no frame: on arm64 only a register knows its caller. */
void leaf_sleep(const struct timespec *time);
/* Raises SIGILL at its first instruction, where "the address before" is another function's. */
void trap_at_entry(void);
/* Calls `function` from a frame of unknown size without rules, with junk for a frame pointer. */
void dead_end(void (*function)(void), uintptr_t frame_pointer);
/* Code to copy: calls function(argument) from a 16 KiB frame that has a frame pointer. */
extern const char jit_code[], jit_code_end[];
typedef void jitted(void *function, void *argument);

static __thread int round_number;
static __thread sigjmp_buf escape;
static jitted *jit_outer, *jit_inner;

FRAME static void third(void)
{
	doze();
}

FRAME static void second(void)
{
	third();
}

FRAME static void first(void)
{
	second();
}

FRAME static void with_alloca(void)
{
	USE(alloca(100 + 3000 * round_number));
	doze();
}

FRAME static void with_array(void)
{
	char array[5000 - 1000 * round_number];

	USE(array);
	with_alloca();
}

/* On x86 the arguments on the stack make gcc find this frame through a DWARF expression. */
FRAME static long realigned(long a, long b, long c, long d, long e, long f, long g)
{
	char aligned[256] __attribute__((aligned(256)));

	USE(aligned);
	USE(alloca(a));
	doze();
	return b + c + d + e + f + g;
}

FRAME static void realigning(void)
{
	realigned(16 + 80 * round_number, 2, 3, 4, 5, 6, 7);
}

FRAME static void huge_frame(void)
{
	char array[(1 << 20) + 4096];

	USE(array);
	doze();
}

FRAME static void descend(int frames) /* NOLINT(misc-no-recursion) */
{
	frames > 1 ? descend(frames - 1) : doze();
}

FRAME static void deep(void)
{
	descend(600);
}

FRAME static void too_deep(void)
{
	descend(1500);
}

static int compare(const void *a, const void *b)
{
	doze();
	return *(const int *)a - *(const int *)b;
}

FRAME static void sorting(void)
{
	int pair[] = { 2, 1 };

	qsort(pair, 2, sizeof(pair[0]), compare);
}

FRAME static void in_leaf(void)
{
	const struct timespec time = { .tv_nsec = usual_doze_ns };

	TIMED(leaf_sleep(&time));
}

FRAME __attribute__((noreturn)) static void never_returns(void)
{
	doze();
	siglongjmp(escape, 1);
}

/* Its return address lies past its own end. */
FRAME static void ends_in_call(void)
{
	never_returns();
}

FRAME static void escaping(void)
{
	if (!sigsetjmp(escape, 0))
		ends_in_call();
}

FRAME static void on_signal(int signal)
{
	if (signal == SIGUSR2)
		raise(SIGUSR1);
	else if (signal == SIGILL)
		never_returns();
	else
		doze();
}

FRAME static void signalled(void)
{
	raise(SIGUSR1);
}

FRAME static void signalled_twice(void)
{
	raise(SIGUSR2);
}

FRAME static void on_other_stack(void)
{
	static char memory[1 << 17];
	const stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };

	MUST(sigaltstack(&stack, NULL) == 0);
	raise(SIGUSR1);
}

FRAME static void trapping(void)
{
	if (!sigsetjmp(escape, 1))
		trap_at_entry();
}

FRAME static void jitting(void)
{
	jit_outer(jit_inner, doze);
}

FRAME static void junk_pointer(void)
{
	dead_end(doze, 0x1230);
}

FRAME static void null_pointer(void)
{
	dead_end(doze, 0);
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
FRAME static void vforking(void)
{
	char array[64 + 512 * round_number];
	pid_t child;

	USE(array);
	TIMED(if ((child = vfork()) == 0) {
		pause_ns(usual_doze_ns);
		_exit(0);
	});
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

#define PLAYED ";play;<root>"
/* clang-format off */
static const struct scene {
	void (*function)(void);
	struct claim claim;
} scenes[] = {
	{ first, { .scene = "plain", .stack = "...;doze;third;second;first" PLAYED } },
	{ with_array, { .scene = "alloca", .stack = "...;doze;with_alloca;with_array" PLAYED } },
	{ realigning, { .scene = "realigned", .stack = "...;doze;realigned;realigning" PLAYED } },
	{ huge_frame, { .scene = "huge", .stack = "...;doze;huge_frame" PLAYED } },
	{ deep, { .scene = "deep", .stack = "...;doze;descend x600;deep" PLAYED } },
	{ too_deep, { .scene = "too_deep", .stack = "...;doze;descend x1015,1024;[truncated]" } },
	{ sorting, { .scene = "callback", .stack = "...;doze;compare;...;sorting" PLAYED } },
	{ in_leaf, { .scene = "leaf", .stack = "...;in_leaf" PLAYED } },
	{ escaping, { .scene = "noreturn",
		.stack = "...;doze;never_returns;ends_in_call;escaping" PLAYED } },
	{ signalled, { .scene = "signal",
		.stack = "...;doze;on_signal;[signal];...;signalled" PLAYED } },
	{ signalled_twice, { .scene = "signal_nested",
		.stack = "...;doze;on_signal;[signal];...;on_signal;[signal];...;signalled_twice"
			PLAYED } },
	{ on_other_stack, { .scene = "signal_stack",
		.stack = "...;doze;on_signal;[signal];...;on_other_stack" PLAYED } },
	{ trapping, { .scene = "signal_trap",
		.stack = "...;doze;never_returns;on_signal;[signal];trap_at_entry;trapping"
			PLAYED } },
	{ jitting, { .scene = "jit", .stack = "...;doze;JS:*inner a.js:2;JS:outer;jitting" PLAYED } },
	{ junk_pointer, { .scene = "dead_end", .stack = "...;doze;dead_end;[truncated]" } },
	{ null_pointer, { .scene = "dead_end_null", .stack = "...;doze;dead_end;[truncated]" } },
	{ vforking, { .scene = "vfork", .stack = "...;vforking" PLAYED, .state = "D",
		.kernel = "wait_for_co", .waker_kind = "task", .waker_stack = "<any>" } },
};
/* clang-format on */

FRAME static void *play(void *argument)
{
	const struct scene *scene = argument;

	name_thread(scene->claim.scene);
	for (round_number = 0; round_number < ROUNDS; round_number++)
		scene->function();
	claim(&scene->claim);
	return NULL;
}

/* The map outlives the process, as a runtime's does: whoever runs this removes it. */
static void compile_just_in_time(void)
{
	size_t size = (uintptr_t)jit_code_end - (uintptr_t)jit_code;
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	MUST(page != MAP_FAILED);
	jit_outer = (jitted *)memcpy(page, jit_code, size);
	jit_inner = (jitted *)memcpy(page + size, jit_code, size);
	__builtin___clear_cache(page, page + 2 * size);
	MUST(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	MUST(map);
	fprintf(map, "%lx %zx JS:outer\n", (unsigned long)jit_outer, size);
	fprintf(map, "%lx %zx JS:*inner a.js:2\n", (unsigned long)jit_inner, size);
	MUST(fclose(map) == 0);
}

/* Two callers that reach doze() with the same program counter and stack pointer. */
FRAME static void left_twin(void)
{
	first();
}

FRAME static void right_twin(void)
{
	first();
}

int main(void)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };
	pthread_t threads[COUNT_OF(scenes)];

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	signal(SIGCHLD, SIG_IGN);
	gate("ready");

	compile_just_in_time();
	for (size_t i = 0; i < COUNT_OF(scenes); i++)
		threads[i] = start_thread_at(play, &scenes[i]);

	left_twin();
	left_twin();
	claim_dozes("twins", "...;doze;third;second;first;left_twin;main;<root>");
	right_twin();
	right_twin();
	claim_dozes("twins", "...;doze;third;second;first;right_twin;main;<root>");

	for (size_t i = 0; i < COUNT_OF(scenes); i++)
		pthread_join(threads[i], NULL);
	gate("done");
	return 0;
}
