/*
 * For LD_PRELOAD: makes one kind of call fail as a kernel could. FAILING names it, and where
 * FAILING_AFTER names a file, it fails only once that exists.
 */
#include <bpf/bpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define REAL(function) ((typeof(&(function)))dlsym(RTLD_NEXT, #function))

static bool fails(const char *kind)
{
	const char *after = getenv("FAILING_AFTER");

	return !strcmp(getenv("FAILING") ?: "", kind) && (!after || !access(after, F_OK));
}

static int failure(int code)
{
	errno = code;
	return -code;
}

int bpf_map_get_next_key(int fd, const void *key, void *next_key)
{
	return fails("walk") ? failure(ENOMEM) : REAL(bpf_map_get_next_key)(fd, key, next_key);
}

int bpf_map_lookup_batch(int fd, void *in_batch, void *out_batch, void *keys, void *values,
			 __u32 *count, const struct bpf_map_batch_opts *opts)
{
	if (fails("walk"))
		return failure(ENOMEM);
	return REAL(bpf_map_lookup_batch)(fd, in_batch, out_batch, keys, values, count, opts);
}

int bpf_map_lookup_and_delete_elem(int fd, const void *key, void *value)
{
	static bool failed;

	if (failed || !fails("one-entry"))
		return REAL(bpf_map_lookup_and_delete_elem)(fd, key, value);
	failed = true;
	return failure(ENOMEM);
}

int bpf_prog_test_run_opts(int prog_fd, struct bpf_test_run_opts *opts)
{
	static bool failed;

	if (opts->flags & BPF_F_TEST_RUN_ON_CPU && fails("busy-cpu")) {
		opts->retval = 1;
		return 0;
	}
	if (failed || !(opts->flags & BPF_F_TEST_RUN_ON_CPU) || !fails("one-cpu-call"))
		return REAL(bpf_prog_test_run_opts)(prog_fd, opts);
	failed = true;
	return failure(ENOMEM);
}

/* Reading a perf event's two words waits for its CPU. Here a busy hypervisor has that at times. */
ssize_t read(int fd, void *buf, size_t nbytes)
{
	static int calls;

	if (nbytes == 2 * sizeof(__u64) && fails("slow-cpu") && calls++ % 7 == 0)
		usleep(50000);
	return REAL(read)(fd, buf, nbytes);
}

int socket(int domain, int type, int protocol)
{
	if (domain != AF_INET6 || !fails("ipv6"))
		return REAL(socket)(domain, type, protocol);
	errno = EAFNOSUPPORT;
	return -1;
}
