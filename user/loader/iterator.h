/* BPF programs that run when the loader asks. */
#pragma once

#include <bpf/libbpf.h>

/*
 * Takes an iterator's output one record at a time. The kernel does not go on to the next object
 * until then, so a program that also writes to a ring buffer is paced by its reader.
 */
struct iterator_reader {
	size_t record_size;
	int (*on_record)(void *context, const void *record);
	void *context;
};

/* Runs it to its end. `reader` may be NULL; an error of its own is passed on untold. */
int iterator_run(struct bpf_program *program, const struct iterator_reader *reader);
/* The same for the one thread `tid`, and silent: it is no news that a thread has gone. */
int iterator_run_on(struct bpf_program *program, pid_t tid, const struct iterator_reader *reader);

/* Runs a SEC("raw_tp") program once, in our context. Silent; returns its result or an errno. */
int program_call(const struct bpf_program *program);
