/* Stacks with frames that no compiler's rules describe. Each scene has a thread of its own. */

#include <fcntl.h>
#include <linux/perf_event.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "../offwake/claim.h"

#define FIBER_BYTES 65536
#define UPROBES "/sys/bus/event_source/devices/uprobe/type"

/* Code to copy. Each piece calls its first argument with its second. */
typedef void relay(void *function, void *argument);
extern const char jit_start[], jit_keeping[], jit_omitting[], jit_thunk[], jit_end[];
/* Moves the stack pointer unseen, and leaves `decoy` where its return address seems to be. */
void misleading(void (*function)(void), void (*decoy)(void));
/* Enters `function` on the stack that ends at `top`, with a return address of zero. */
void start_on_stack(void (*function)(void), void *top);

extern const char __executable_start[];

static char *jit;
static __thread sigjmp_buf escape;

static relay *jitted(const char *code)
{
	return (relay *)(jit + (code - jit_start));
}

FRAME static void keeping(void)
{
	jitted(jit_keeping)(jitted(jit_keeping), doze);
}

/* As in a JVM: the frame pointer is still that of the outer frame, which following it skips. */
FRAME static void omitting(void)
{
	jitted(jit_keeping)(jitted(jit_omitting), doze);
}

FRAME static void passing(void *function)
{
	jitted(jit_thunk)(function, NULL);
}

FRAME static void thunking(void)
{
	jitted(jit_thunk)(passing, doze);
}

FRAME static void misled(void)
{
	misleading(doze, (void (*)(void))((uintptr_t)keeping + 4));
}

FRAME static void doze_and_escape(void)
{
	doze();
	siglongjmp(escape, 1);
}

FRAME static void on_fault(int signal)
{
	(void)signal;
	doze_and_escape();
}

FRAME static void call(void (*function)(void))
{
	function(); /* NOLINT(clang-analyzer-core.CallAndMessage): the fault is the scene */
}

FRAME static void calling_null(void)
{
	if (!sigsetjmp(escape, 1))
		call(NULL);
}

FRAME static void fiber(void)
{
	doze();
}

FRAME static void switching(void)
{
	static char stack[FIBER_BYTES];
	ucontext_t home, away;

	MUST(getcontext(&away) == 0);
	away.uc_stack =
		(stack_t){ .ss_sp = memset(stack, 0x5a, FIBER_BYTES), .ss_size = FIBER_BYTES };
	away.uc_link = &home;
	makecontext(&away, fiber, 0);
	MUST(swapcontext(&home, &away) == 0);
}

FRAME static void starting_bare(void)
{
	static _Alignas(16) char stack[FIBER_BYTES];

	if (!sigsetjmp(escape, 0))
		start_on_stack(doze_and_escape, stack + FIBER_BYTES);
}

static __thread void *seen_return_address;

FRAME static void probed_inner(void)
{
	seen_return_address = __builtin_return_address(0);
	doze();
}

FRAME static void probed_outer(void)
{
	probed_inner();
}

/* For the calling thread only. The program's code lies at its offset from the program's start. */
static int probe_return(void (*function)(void))
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.config = 1, /* on return */
		.uprobe_path = (uintptr_t) "/proc/self/exe",
		.probe_offset = (uintptr_t)function - (uintptr_t)__executable_start,
	};
	int fd = open(UPROBES, O_RDONLY);
	char type[16] = {};

	MUST(fd >= 0 && read(fd, type, sizeof(type) - 1) > 0);
	close(fd);
	attributes.type = strtoul(type, NULL, 10);
	fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
	MUST(fd >= 0);
	return fd;
}

/* The probes last as long as the process. */
FRAME static void probing(void)
{
	static bool is_probed;

	if (!is_probed) {
		probe_return(probed_outer);
		probe_return(probed_inner);
		is_probed = true;
	}
	probed_outer();
	MUST((uintptr_t)seen_return_address % 4096 == 0); /* the kernel's trampoline */
}

#define JIT "[anon]+0x%"
#define PLAYED ";play;<root>"
/* clang-format off */
static const struct scene {
	void (*function)(void);
	const char *name, *stack;
} scenes[] = {
	{ keeping, "keeping", "...;doze;" JIT " x2;keeping" PLAYED },
	{ omitting, "omitting", "...;doze;" JIT ";[frames may be missing];omitting" PLAYED },
	{ thunking, "thunk", "...;doze;" JIT ";passing;" JIT ";thunking" PLAYED },
	{ misled, "misled", "...;doze;misleading;[truncated]" },
	{ calling_null, "null",
		"...;doze;doze_and_escape;on_fault;[signal];[unknown]+0x0;call;calling_null" PLAYED },
	{ switching, "fiber", "...;doze;fiber;%" },
	{ starting_bare, "bare_fiber", "...;doze;doze_and_escape" },
	{ probing, "probed", "...;doze;probed_inner;probed_outer;probing" PLAYED },
};
/* clang-format on */

FRAME static void *play(void *argument)
{
	const struct scene *scene = argument;

	name_thread(scene->name);
	for (int round = 0; round < ROUNDS; round++)
		scene->function();
	claim_dozes(scene->name, scene->stack);
	return NULL;
}

int main(void)
{
	pthread_t threads[COUNT_OF(scenes)];
	size_t size = (uintptr_t)jit_end - (uintptr_t)jit_start;

	jit = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(jit != MAP_FAILED);
	memcpy(jit, jit_start, size);
	__builtin___clear_cache(jit, jit + size);
	MUST(mprotect(jit, size, PROT_READ | PROT_EXEC) == 0);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_fault }, NULL);
	gate("ready");

	for (size_t i = 0; i < COUNT_OF(scenes); i++)
		if (scenes[i].function != probing || access(UPROBES, R_OK) == 0)
			threads[i] = start_thread_at(play, &scenes[i]);
		else
			threads[i] = 0;
	for (size_t i = 0; i < COUNT_OF(scenes); i++)
		if (threads[i])
			pthread_join(threads[i], NULL);
	gate("done");
	return 0;
}
