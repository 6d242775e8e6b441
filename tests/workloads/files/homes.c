/*
 * homes SCENE [FILE...]: naps in code that has an unusual home, or one that other code takes over.
 * It leaves /tmp/perf-PID.map behind, as runtimes do, and prints its pid.
 */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "../workload.h"

#define FRAME __attribute__((noinline, noclone))
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

typedef void caller(void (*callee)(void));

extern char _init[], etext[];

/* Sets up a frame record, and calls its argument. */
#ifdef __x86_64__
static const unsigned char stub[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
static const uint32_t stub[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif

FRAME static void nap(void)
{
	usleep(10000);
}

FRAME static void other_nap(void)
{
	usleep(10001);
}

static caller *emit(char *writable, char *runnable, const char *name)
{
	static int map;
	char path[32];

	MUST(writable != MAP_FAILED && runnable != MAP_FAILED);
	memcpy(writable, stub, sizeof(stub));
	__builtin___clear_cache(runnable, runnable + sizeof(stub));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	MUST(map || (map = creat(path, 0644)) > 0);
	dprintf(map, "%lx %zx %s\n", (unsigned long)runnable, sizeof(stub), name);
	return (caller *)runnable;
}

FRAME static void run_shared_code(void)
{
	int fd = memfd_create("code", 0);
	char *anonymous = mmap(NULL, PAGE, ALL, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	MUST(ftruncate(fd, (off_t)(2 * PAGE)) == 0);
	emit(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, (off_t)PAGE),
	     mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, (off_t)PAGE), "in_memfd")(nap);
	emit(anonymous, anonymous, "in_shared")(nap);
}

/* Each line of input lets it go on: to the same stack in new code, and then to a new stack. */
FRAME static void replace_code(void)
{
	static const char *const names[] = { "first", "second", "third" };
	char *code = mmap(NULL, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), byte;

	MUST(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0);
	for (volatile int i = 0; i < 3; i++) {
		caller *call = emit(code, code, names[i]);

		do
			call(i < 2 ? nap : other_nap);
		while (read(STDIN_FILENO, &byte, 1) != 1);
	}
}

/* With `faithful`, the copy is the same code. Without, its first bytes, which never run, differ. */
FRAME static void move_text(bool faithful)
{
	char *start = (char *)((uintptr_t)_init & -PAGE);
	size_t size = (etext - start + PAGE - 1) & -PAGE;
	char *copy = mmap(NULL, size, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(copy != MAP_FAILED);
	memcpy(copy, start, size);
	if (!faithful)
		copy[_init - start] ^= 2;
	__builtin___clear_cache(copy, copy + size);
	MUST(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
	gate("ready");
	nap();
	gate("done");
}

/* Maps the plugin that lies at `base` in the archive, and calls its entry point. */
FRAME static void run_member(const char *archive, off_t base)
{
	int fd = open(archive, O_RDONLY);
	struct stat about;
	char *member;

	MUST(fstat(fd, &about) == 0);
	member = mmap(NULL, about.st_size - base, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, base);
	MUST(member != MAP_FAILED);
	((caller *)(member + ((Elf64_Ehdr *)member)->e_entry))(nap);
}

FRAME static void run_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);

	MUST(plugin);
	((caller *)dlsym(plugin, "enter"))(nap);
	dlclose(plugin);
}

int main(int argc, char **argv)
{
	MUST(argc > 1);
	printf("{\"pid\":%d}\n", getpid());
	if (strcmp(argv[1], "moved") == 0 || strcmp(argv[1], "overwritten") == 0) {
		move_text(*argv[1] == 'm');
		return 0;
	}
	gate("ready");
	if (strcmp(argv[1], "shared") == 0)
		run_shared_code();
	if (strcmp(argv[1], "replaced") == 0)
		replace_code();
	for (int i = 3; strcmp(argv[1], "archive") == 0 && i < argc; i++)
		run_member(argv[2], strtol(argv[i], NULL, 0));
	for (int i = 2; strcmp(argv[1], "plugins") == 0 && i < argc; i++)
		run_plugin(argv[i]);
	/* The last plugin stays, where the others were. */
	MUST(strcmp(argv[1], "plugins") != 0 || dlopen(argv[argc - 1], RTLD_NOW));
	gate("done");
	return 0;
}
