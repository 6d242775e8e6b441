/*
 * A simulated SPE driver, linked in place of user/spe/record/system.c. It is set from the
 * environment:
 *
 *   SIM_ROOT          the tree with its sys/ and proc/, and a file `log` for the kernel's log
 *   SIM_TRUTH         where to write the right answers, once all is sampled
 *   SIM_UNPRIVILEGED  as under perf_event_paranoid=2: user code only, and no context packets
 *   SIM_BUSY          another program has the PMU
 *   SIM_V1P2          inv_event_filter and event bits 6, 11, 17 and 18 are accepted
 *   SIM_OVERRUN       the hardware outruns the reader, and fills the buffer again and again
 *   SIM_COLLIDE       some stretches have collisions
 *   SIM_LIVE          samples come from real processes, by this machine's clock events
 */
#pragma once

#include <pthread.h>
#include <stdlib.h>

#include "spe/record/plan.h"
#include "world.h"

#define SIM_MAX_EVENTS 4096
#define SIM_MAX_CPUS 1024

struct sim_event {
	union spe_attr is;
	int fd; /* an eventfd */
	int real_fd; /* under SIM_LIVE */
	pid_t pid;
	int cpu;
	bool spe, enabled, has_output;
};

/* The simulator supports one ring on each CPU. */
struct sim_ring {
	struct sim_event *owner;
	struct perf_event_mmap_page *page, *real_page;
	uint8_t *aux;
	size_t data_size;
	uint64_t head; /* how far the hardware has written; aux_head follows in stretches */
	uint64_t limit; /* under SIM_OVERRUN, where it will find the buffer full */
	uint32_t last_tid;
};

extern struct sim {
	pthread_mutex_t lock;
	struct sim_event events[SIM_MAX_EVENTS];
	size_t event_count;
	struct sim_ring rings[SIM_MAX_CPUS];
	struct flaws flaws;
} sim;

static inline bool sim_has(const char *setting)
{
	const char *value = getenv(setting);

	return value && *value;
}

/* hardware.c. All but sim_run() are called with the lock held. */
void *sim_run(void *unused);
void sim_put_bytes(struct sim_ring *ring, const void *bytes, size_t size);
void sim_put_operation(uint32_t cpu, const struct sim_event *event,
		       const struct operation *operation);
void sim_end_stretch(uint32_t cpu, uint64_t flags);
void sim_pause(void);
void sim_write_truth(void);

/* live.c */
int live_open(struct sim_event *event, unsigned long flags);
int live_map(struct sim_ring *ring);
void live_pump(void);
