/*
 * usage: counted FILE LOAD... -- TRACER...
 *
 * Runs LOAD under TRACER, and writes to FILE what /proc/interrupts and /proc/softirqs counted:
 * {"line", "cpu", "inner", "outer"} for each line and CPU. The inner window is inside the trace,
 * and as close to its edges as can be; the outer one is around the tracer's whole life.
 */
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "../workload.h"

#define MAX_TEXT (4 << 20)

enum {
	BEFORE,
	BEGUN,
	ENDING,
	AFTER,
	MOMENTS
};

static const char *const files[] = { "/proc/interrupts", "/proc/softirqs" };
static char texts[2][MOMENTS][MAX_TEXT];

static void look(int moment)
{
	for (int i = 0; i < 2; i++) {
		FILE *file = fopen(files[i], "re");

		MUST(file && fread(texts[i][moment], 1, MAX_TEXT - 1, file) > 0);
		fclose(file);
	}
}

/* `at` has the line of each moment. An IPI of arm64 goes by the words that follow its counts. */
static void write_line(FILE *out, char *at[MOMENTS], long cpus)
{
	char *name = at[0] + strspn(at[0], " "), *colon = strchr(name, ':');
	unsigned long(*counts)[MOMENTS] = calloc(cpus, sizeof(*counts));

	MUST(colon && counts);
	for (int moment = 0; moment < MOMENTS; moment++) {
		at[moment] = strchr(at[moment], ':') + 1;
		for (long cpu = 0; cpu < cpus; cpu++)
			counts[cpu][moment] = strtoul(at[moment], &at[moment], 10);
	}
	*colon = '\0';
	if (strncmp(name, "IPI", 3) == 0 && isdigit(name[3]))
		name = at[0] + strspn(at[0], " ");
	for (long cpu = 0; cpu < cpus; cpu++)
		fprintf(out, "{\"line\": \"%s\", \"cpu\": %ld, \"inner\": %lu, \"outer\": %lu}\n",
			name, cpu, counts[cpu][ENDING] - counts[cpu][BEGUN],
			counts[cpu][AFTER] - counts[cpu][BEFORE]);
	free(counts);
}

static void write_counts(FILE *out, char text[MOMENTS][MAX_TEXT])
{
	char *rest[MOMENTS], *lines[MOMENTS];

	for (int moment = 0; moment < MOMENTS; moment++)
		strtok_r(text[moment], "\n", &rest[moment]); /* the titles */
	for (;;) {
		for (int moment = 0; moment < MOMENTS; moment++) {
			lines[moment] = strtok_r(NULL, "\n", &rest[moment]);
			if (!lines[moment])
				return;
		}
		write_line(out, lines, sysconf(_SC_NPROCESSORS_ONLN));
	}
}

/* `from` becomes its descriptor `to`. */
static pid_t launch(char **command, int from, int to)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, from, to);
	errno = posix_spawnp(&pid, command[0], &actions, NULL, command, environ);
	MUST(errno == 0);
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

static int status_of(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, 0) == pid);
	return status;
}

/* Copies the tracer's messages, up to the one that starts with `prefix`. */
static void pass_on(FILE *said, const char *prefix)
{
	char line[1024];

	while (fgets(line, sizeof(line), said) &&
	       (!prefix || strncmp(line, prefix, strlen(prefix)) != 0))
		fputs(line, stderr);
}

int main(int argc, char **argv)
{
	int border = 2, ends[2], failed;
	FILE *out, *said;
	pid_t tracer;

	while (border < argc && strcmp(argv[border], "--") != 0)
		border++;
	MUST(border + 1 < argc && pipe2(ends, O_CLOEXEC) == 0);
	argv[border] = NULL;
	out = fopen(argv[1], "we");
	said = fdopen(ends[0], "r");
	MUST(out && said);
	look(BEFORE);
	tracer = launch(argv + border + 1, ends[1], STDERR_FILENO);
	close(ends[1]);
	pass_on(said, "Tracing");
	look(BEGUN);
	failed = status_of(launch(argv + 2, fileno(out), STDOUT_FILENO));
	look(ENDING);
	kill(tracer, SIGTERM);
	pass_on(said, NULL);
	failed |= status_of(tracer);
	look(AFTER);
	write_counts(out, texts[0]);
	write_counts(out, texts[1]);
	return fclose(out) || failed;
}
