#include "fuzz.h"

#include <fcntl.h>

#include "base/cleanup.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct target {
	const char *name;
	void (*run)(struct fuzz_input input);
} targets[] = {
	{ "perfdata", fuzz_perfdata }, { "spe", fuzz_spe },	      { "saved", fuzz_saved },
	{ "audit", fuzz_audit },       { "unwind", fuzz_unwind },     { "resume", fuzz_resume },
	{ "code", fuzz_code },	       { "elf", fuzz_elf },	      { "go", fuzz_go },
	{ "perfmap", fuzz_perfmap },   { "kallsyms", fuzz_kallsyms }, { "events", fuzz_events },
	{ "runtimes", fuzz_runtimes },
};

static const struct target *chosen;
struct captured_log fuzz_said;

void fuzz_fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: false: %s\nbpfprof's error: %s\n", file, line, condition,
		fuzz_said.error);
	abort();
}

const char *fuzz_write(const char *path, struct fuzz_input input)
{
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	require(write(fd, input.bytes, input.size) == (ssize_t)input.size);
	require(ftruncate(fd, (off_t)input.size) == 0);
	return path;
}

void require_told(int result)
{
	bool was_cut = strlen(fuzz_said.error) == sizeof(fuzz_said.error) - 1;

	require((result < 0) == (fuzz_said.error[0] != 0));
	require(result >= 0 || was_cut || strstr(fuzz_said.error, "; "));
}

/* Without a target, it lists them. */
int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	const char *name = getenv("FUZZ_TARGET");

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!name)
			puts(targets[i].name);
		else if (streq(name, targets[i].name))
			chosen = &targets[i];
	}
	if (!chosen)
		exit(name ? STATUS_USAGE : STATUS_DONE);
	return 0;
}

static int run_chosen(void *input)
{
	chosen->run(*(struct fuzz_input *)input);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	return log_collect(&fuzz_said, run_chosen, &(struct fuzz_input){ bytes, size });
}
