/*
 * Has a worker of io_uring, which the kernel starts for the purpose, block in opening the FIFO
 * argv[1]. Prints the worker's id, and for how long it was blocked at least.
 */
#include <dirent.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../workload.h"

static void *map_ring(int ring, off_t part)
{
	void *at = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	MUST(at != MAP_FAILED);
	return at;
}

static void submit_open(int ring, const struct io_uring_params *layout, const char *path)
{
	struct io_uring_sqe *request = map_ring(ring, IORING_OFF_SQES);
	char *queue = map_ring(ring, IORING_OFF_SQ_RING);

	request->opcode = IORING_OP_OPENAT;
	request->flags = IOSQE_ASYNC;
	request->fd = AT_FDCWD;
	request->addr = (uintptr_t)path;
	__atomic_store_n((unsigned int *)(queue + layout->sq_off.tail), 1, __ATOMIC_RELEASE);
	MUST(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
}

/* The id of another thread of ours that is asleep, or 0. */
static long sleeping_worker(void)
{
	DIR *threads = opendir("/proc/self/task");
	long found = 0;

	MUST(threads);
	for (struct dirent *entry; !found && (entry = readdir(threads));) {
		long tid = strtol(entry->d_name, NULL, 10);
		char path[64], line[128] = "";
		int fd;

		snprintf(path, sizeof(path), "/proc/self/task/%ld/stat", tid);
		fd = open(path, O_RDONLY);
		if (fd < 0)
			continue;
		if (read(fd, line, sizeof(line) - 1) > 0 && strstr(line, ") S"))
			found = tid;
		close(fd);
	}
	closedir(threads);
	return found;
}

int main(int argc, char **argv)
{
	struct io_uring_params layout = {};
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	int64_t since;
	long worker;

	if (ring < 0)
		return 77;
	MUST(argc == 2 && mkfifo(argv[1], 0600) == 0);
	submit_open(ring, &layout, argv[1]);
	while (!(worker = sleeping_worker()))
		usleep(1000);
	since = now_ns();
	usleep(100 * 1000);
	printf("{\"tid\": %ld, \"ns\": %lld}\n", worker, (long long)(now_ns() - since));
	MUST(open(argv[1], O_WRONLY) >= 0);
	MUST(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 0);
	return 0;
}
