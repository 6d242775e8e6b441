#include "loader/iterator.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "sys/descriptors.h"

#define DISCARD_SIZE 4096
#define PAUSE_US 100

static int open_iterator(const struct bpf_program *program, pid_t tid)
{
	union bpf_iter_link_info only = { .task.tid = tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = tid ? &only : NULL,
		    .iter_info_len = tid ? sizeof(only) : 0);
	autoclose int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);

	return link < 0 ? link : bpf_iter_create(link);
}

static int open_come_what_may(const struct bpf_program *program, pid_t tid)
{
	int fd = open_iterator(program, tid);

	if (fd != -EMFILE)
		return fd;
	descriptors_use_reserve(true);
	fd = open_iterator(program, tid);
	descriptors_use_reserve(false);
	return fd;
}

/* `reader_failed` tells the reader's errors from the kernel's. */
static int iterate(const struct bpf_program *program, pid_t tid,
		   const struct iterator_reader *reader, bool *reader_failed)
{
	size_t size = reader ? reader->record_size : DISCARD_SIZE, have = 0;
	autoclose int fd = open_come_what_may(program, tid);
	autofree char *record = xcalloc(1, size);

	if (fd < 0)
		return fd;
	for (ssize_t got; (got = read(fd, record + have, size - have));) {
		int err;

		/* EAGAIN: the kernel pauses after a million objects without output. */
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		have += got > 0 ? got : 0;
		if (have < size)
			continue;
		have = 0;
		err = reader ? reader->on_record(reader->context, record) : 0;
		if (err) {
			*reader_failed = true;
			return err;
		}
	}
	return 0;
}

int iterator_run(struct bpf_program *program, const struct iterator_reader *reader)
{
	bool reader_failed = false;
	int err = iterate(program, 0, reader, &reader_failed);

	if (err && !reader_failed)
		return log_error(err, "cannot run the iterator %s: %m; %s",
				 bpf_program__name(program),
				 err == -EMFILE ? "raise ulimit -n" : "run again with -v");
	return err;
}

int iterator_run_on(struct bpf_program *program, pid_t tid, const struct iterator_reader *reader)
{
	bool reader_failed;

	return tid > 0 ? iterate(program, tid, reader, &reader_failed) : -ESRCH;
}

int iterator_open_on(const struct bpf_program *program, pid_t tid)
{
	return tid > 0 ? open_come_what_may(program, tid) : -ESRCH;
}

int program_call(const struct bpf_program *program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return bpf_prog_test_run_opts(bpf_program__fd(program), &options) ?: (int)options.retval;
}

int program_call_on(const struct bpf_program *program, uint32_t cpu, unsigned int tries)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	for (; tries; tries--) {
		int err = bpf_prog_test_run_opts(bpf_program__fd(program), &options);

		if (err || !options.retval)
			return err;
		usleep(PAUSE_US);
	}
	return -EBUSY;
}
