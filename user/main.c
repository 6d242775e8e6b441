#include <fcntl.h>
#include <unistd.h>

#include "base/util.h"
#include "cmd/command.h"
#include "sys/caps.h"

static int show_help(void)
{
	puts("Usage: bpfprof COMMAND [OPTION...]\n"
	     "Where did the time go while a program was not running?\n");
	for (const struct command *const *command = commands; *command; command++)
		printf("  %-17s%s\n", (*command)->name, (*command)->summary);
	puts("\nbpfprof COMMAND --help shows a command's options.");
	return 0;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2)
		return log_usage("no command given; see bpfprof --help");
	if (streq(argv[1], "--help") || streq(argv[1], "-h") || streq(argv[1], "help"))
		return show_help();
	if (streq(argv[1], "--version") || streq(argv[1], "-V"))
		return puts("bpfprof " BPFPROF_VERSION) < 0;
	for (const struct command *const *command = commands; *command; command++)
		if (streq(argv[1], (*command)->name))
			return (*command)->main(argc - 1, argv + 1);
	return log_usage("unknown command '%s'; see bpfprof --help", argv[1]);
}

/* A closed stream's number must not go to a file that we open. Writes to the stand-in fail. */
static void hold_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_RDONLY | O_CLOEXEC) < 0)
			return;
}

static void *json_allocate(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

int main(int argc, char **argv)
{
	int result;

	hold_standard_streams();
	json_set_alloc_funcs(json_allocate, free);
	result = caps_init() ?: dispatch(argc, argv);
	return result < 0 ? (int)exit_status_of(result) : result;
}
