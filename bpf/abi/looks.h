/* What a look at hung threads gives the loader. Kernel addresses serve only to tell files apart. */
#pragma once

#include "abi/waits.h"

/* Who can end a wait. */
enum release {
	RELEASE_UNKNOWN,
	RELEASE_BY_THREAD, /* the holder */
	RELEASE_BY_PROCESS, /* any thread of the holder's */
	RELEASE_BY_SHARERS, /* any process that has the open file `shared` */
	RELEASE_BY_WRITERS, /* any that can write to the pipe `shared` */
	RELEASE_BY_READERS,
	RELEASE_BY_NOBODY, /* the futex names an owner that has ended, or is in another process */
};

struct thread_look {
	struct sleeper sleeper; /* its stacks are there only if the look asked for them */
	__u64 switches;
	__u64 began; /* 0 if it is not known */
	__u64 shared;
	__u64 borrowed_file; /* that its call keeps a reference to */
	__u64 caught_signals; /* bit N - 1 is set if its process has a handler for signal N */
	__u32 holder_pid, holder_tid;
	__u32 threads; /* of its process */
	__u32 other_ends; /* the open files at the other end of the pipe */
	__u32 release;
	__u32 incarnation; /* as in the journal */
	bool traced, on_cpu, ended;
	bool timed; /* the call has a time limit */
	bool on_futex;
	bool named_pipe; /* a FIFO, which anybody may yet open */
	bool owner_elsewhere; /* with RELEASE_BY_NOBODY: a thread of another process has that id */
};

/* A descriptor of a pipe, or of a file that has had locks. */
struct descriptor_look {
	__u64 file;
	__u64 pipe; /* 0 for another file */
	__u32 pid;
	__u32 references; /* to the open file, from anywhere */
	bool reads, writes;
};
