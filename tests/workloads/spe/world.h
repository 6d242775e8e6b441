/*
 * A made-up machine, whose sampled operations follow from a seed.
 *
 * It shares no code with bpfprof. A server with three threads runs in libalpha.so. A quarter of the
 * way through it forks; at the half the child execs, and has libbeta.so at the same address; at
 * three quarters the server maps libbeta.so over libalpha.so.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define WORLD_CPUS 4 /* and one more, which only ever maps code */
#define WORLD_KERNEL_START UINT64_C(0xffff800008000000)
#define WORLD_KERNEL_FUNCTIONS 8

/* Nanoseconds are ZERO + (ticks * MULT >> SHIFT): a counter of 25 MHz. */
#define WORLD_TIME_ZERO UINT64_C(5000000000)
#define WORLD_TIME_SHIFT 21
#define WORLD_TIME_MULT (40 << WORLD_TIME_SHIFT)

enum {
	ALPHA,
	BETA,
	KERNEL,
	FILES
};
enum {
	OTHER = 0x48,
	ACCESS = 0x49,
	BRANCH = 0x4a
};

struct task {
	uint32_t pid, tid;
	const char *comm;
	int file;
	unsigned int number; /* below WORLD_CPUS */
};

struct operation {
	struct task task;
	uint64_t ticks, pc, address, events;
	uint8_t class, subclass;
	uint16_t latency;
	int source; /* negative for none */
	int file, function;
};

/* A kernel record without its trailer. */
struct sideband {
	uint32_t type;
	uint16_t misc;
	uint32_t cpu, pid, tid;
	uint64_t time;
	size_t size;
	uint8_t body[4200];
};

struct world {
	uint64_t seed, operations;
	unsigned int functions; /* how many of each library's are used */
	bool sve, kernel, cpu_wide;
	void (*on_sideband)(const struct sideband *record);
	void (*on_operation)(uint32_t cpu, const struct operation *operation);
};

void world_run(const struct world *world);
void world_write_kallsyms(FILE *out, uint64_t shift);
uint64_t world_random(uint64_t *state);

void sideband_add(struct sideband *record, const void *bytes, size_t size);
void sideband_add_text(struct sideband *record, const char *text);
/* With header and trailer. Returns the size. */
size_t sideband_encode(const struct sideband *record, uint64_t sample_type, uint64_t id,
		       uint8_t *to);

#define LONGEST_RECORD 192

struct packing {
	bool context, timestamp;
	bool exotic; /* long headers, wide payloads, unknown indices, and padding within */
};

/* `position` is where it will stand in its stream. Returns the size, and that before padding. */
size_t operation_encode(const struct operation *operation, struct packing packing,
			uint64_t position, uint8_t *to, size_t *unpadded);

/* The right answers, for the operations that were counted. */
struct flaws {
	uint64_t cut, damaged, truncations, collisions;
};

void truth_count(const struct operation *operation);
void truth_write(FILE *out, const struct flaws *flaws);
