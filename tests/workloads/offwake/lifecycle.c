/* Processes whose code or threads change under the tracer. The twins must be beside it. */

#include <dlfcn.h>
#include <libgen.h>
#include <sys/syscall.h>

#include "claim.h"

#define BRIEF_CHILDREN 20

static int start_pipe[2];

FRAME static void *use_library(const char *path, const char *symbol, const char *stack)
{
	void *library = dlopen(path, RTLD_NOW);

	MUST(library);
	void (*twin)(void (*)(void)) = dlsym(library, symbol);
	for (int i = 0; i < ROUNDS; i++)
		twin(doze);
	claim_dozes("dlopen", stack);
	MUST(dlclose(library) == 0);
	return twin;
}

#define RELOADED ";use_library;reloading;start_child;main;<root>"
FRAME static void reloading(void)
{
	void *a = use_library("./twin-a.so", "twin_a", "...;doze;twin_a" RELOADED);
	void *b = use_library("./twin-b.so", "twin_b", "...;doze;twin_b" RELOADED);

	MUST(a == b);
}

FRAME static void grandchild(void)
{
	for (int i = 0; i < ROUNDS; i++)
		doze();
	claim_dozes("fork", "...;doze;grandchild;start_child;forking;start_child;main;<root>");
}

FRAME static void forking(void)
{
	await_child(start_child(grandchild));
}

FRAME static void executing(void)
{
	MUST(execl("./twin-a", "twin-a", "exec", "./twin-b", "exec", NULL) == 0);
}

static void *execute_from_thread(void *unused)
{
	MUST(execl("./twin-b", "twin-b", "thread_exec", NULL) == 0);
	return unused;
}

FRAME static void executing_in_thread(void)
{
	pthread_join(start_thread_at(execute_from_thread, NULL), NULL);
}

static void execute_brief(void)
{
	MUST(execl("./twin-a", "twin-a", "brief", NULL) == 0);
}

FRAME static void spawning(void)
{
	for (int i = 0; i < BRIEF_CHILDREN; i++)
		await_child(start_child(execute_brief));
}

/* The leader's /proc/PID/maps is empty once it has exited. */
static void await_leader_exit(void)
{
	for (bool exited = false; !exited; pause_ns(2 * MS)) {
		FILE *maps = fopen("/proc/self/maps", "r");

		exited = !maps || fgetc(maps) == EOF;
		if (maps)
			fclose(maps);
	}
}

FRAME static void *survivor(void *scene)
{
	await_leader_exit();
	if (strcmp(scene, "leader_gone") == 0) {
		gate("ready");
		send_byte(start_pipe[1]);
	}
	for (int i = 0; i < ROUNDS; i++)
		doze();
	claim_dozes(scene, "...;doze;survivor;<root>");
	_exit(0);
}

/* pthread_exit() would need libgcc_s, to unwind. */
static void exit_leader(const char *scene)
{
	start_thread_at(survivor, scene);
	syscall(SYS_exit, 0);
}

static void leader_exits(void)
{
	exit_leader("leader_exits");
}

static void leader_gone(void)
{
	exit_leader("leader_gone");
}

int main(int argc, char **argv)
{
	void (*const scenes[])(void) = {
		reloading, forking, executing, executing_in_thread, spawning, leader_exits,
	};
	pid_t children[COUNT_OF(scenes)];

	MUST(argc == 1 && chdir(dirname(strdup(argv[0]))) == 0 && pipe(start_pipe) == 0);

	/* This child stands at the gate for all, so the tracer finds it with no leader. */
	pid_t gatekeeper = start_child(leader_gone);
	close(start_pipe[1]);
	receive_byte(start_pipe[0]);

	for (size_t i = 0; i < COUNT_OF(scenes); i++)
		children[i] = start_child(scenes[i]);
	for (size_t i = 0; i < COUNT_OF(scenes); i++)
		await_child(children[i]);
	await_child(gatekeeper);
	gate("done");
	return 0;
}
