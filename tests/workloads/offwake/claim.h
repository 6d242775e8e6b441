/*
 * A workload times its own waits and prints claims: lines of JSON that say what a true profile of
 * it must hold. tests/lib/offwake.jq checks them, and describes the stack patterns.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include "../workload.h"

/* A function that keeps its frame and its name: never inlined, cloned or merged. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif
#define INLINED static inline __attribute__((always_inline))

/* Keeps an object on the stack although nothing reads it. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* 100 ms, or $WORKLOAD_DOZE_MS (below 1000). */
extern int64_t usual_doze_ns;
#define ROUNDS 3

struct tally {
	int count;
	long extra_blocks; /* in dozes, beyond one each, by the kernel's count */
	int64_t ns;
	int64_t cpu_ns; /* the part of `ns` that the thread was charged for */
	int64_t least_ns; /* if known: how long the thread was certainly off the CPU */
};

/* The calling thread's timed waits since its last claim. */
extern __thread struct tally tally;

/* A macro, so that the wait's stack is the caller's. */
#define TIMED(statement) \
	do { \
		tally.ns -= now_ns(); \
		tally.cpu_ns -= clock_ns(CLOCK_THREAD_CPUTIME_ID); \
		statement; \
		tally.cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID); \
		tally.ns += now_ns(); \
		tally.count++; \
	} while (0)

/* What is left out has the value for doze(). */
struct claim {
	const char *scene;
	const char *stack;
	const char *state;
	const char *kernel; /* a regular expression for one frame of the kernel stack */
	const char *waker_kind;
	const char *waker_name;
	const char *waker_stack;
	pid_t waker_pid;
	pid_t waker_tid;
};

/* Prints a claim about the calling thread's tally, and clears that. */
void claim(const struct claim *claim);
void claim_dozes(const char *scene, const char *stack);

/* A timed sleep: of doze_ns if the thread has set that, or else the usual. */
extern __thread int64_t doze_ns;
void doze(void);

void pause_ns(int64_t ns);

/* Calls `leaf` through FAN_DEPTH frames, by a path of its own for each number below 2^FAN_DEPTH. */
#define FAN_DEPTH 12
void fan_out(unsigned int path, void (*leaf)(void));

pthread_t start_thread_at(void *(*function)(void *), const void *argument);
void name_thread(const char *name);

/* Confines the calling thread, and those that it starts, to the CPU that it is on. */
void stay_on_this_cpu(void);

/* Return once the thread has left the CPU: in that state, or for an interruptible sleep. */
void await_state(pid_t tid, char state);
void await_asleep(pid_t tid);

/* A thread's time on run queues so far, by the scheduler's own account. */
int64_t schedstat_runq_ns(pid_t tid);

/* Forks a child that runs `function` and exits. */
pid_t start_child(void (*function)(void));
void await_child(pid_t pid);

void send_byte(int fd);
void receive_byte(int fd);

/* How often the calling thread has blocked, by the kernel's count. */
long times_blocked(void);

long number_argument(int argc, char **argv, int index, long otherwise);
