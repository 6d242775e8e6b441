/* BPF programs that run when the loader asks. */
#pragma once

#include <bpf/libbpf.h>
#include <stdint.h>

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
/* Returns a descriptor, a read of which runs it on the thread `tid`; or an errno. */
int iterator_open_on(const struct bpf_program *program, pid_t tid);

/* Runs a SEC("raw_tp") program once, in our context. Silent; returns its result or an errno. */
int program_call(const struct bpf_program *program);
/*
 * Runs one on `cpu`, from an interrupt. A program that finds it has interrupted its own object's
 * work returns nonzero, and is run again after a pause. Silent; returns 0, -ENXIO if that CPU is
 * offline, -EBUSY once `tries` are used up, or another errno.
 */
int program_call_on(const struct bpf_program *program, uint32_t cpu, unsigned int tries);
