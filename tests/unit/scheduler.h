/*
 * A simulated scheduler, in which time goes in ticks and threads follow scripts. It tells the past
 * what a kernel would, and knows from its own state who really holds up whom in each tick.
 */
#pragma once

#include <stdio.h>

#include "base/util.h"
#include "waits/causes/past.h"
#include "waits/causes/tidy.h"

#define TICK 1000
#define START 5000
#define MOST_THREADS 200
#define MOST_OBJECTS 16
#define MOST_STEPS 8

enum operation {
	END, /* the script starts again */
	COMPUTE,
	SLEEP,
	LOCK,
	UNLOCK,
	POST, /* puts an item in a queue */
	TAKE, /* waits for one */
	REPLY, /* wakes the thread that posted the last item taken */
	AWAIT_REPLY,
};

struct step {
	enum operation operation;
	int amount; /* the most ticks, or the number of the lock or queue */
};

enum sim_state {
	RUNNABLE,
	RUNNING,
	BLOCKED,
};

/* What a tick of a wait is put down to. Each thread has these three, by its number. */
enum sim_root {
	COMPUTED,
	SLEPT,
	QUEUED,
	SIM_ROOTS,
};

struct sim_thread {
	char name[COMM_SIZE];
	struct step script[MOST_STEPS];
	int next, left, cpu;
	enum sim_state state;
	bool delivered, has_reply;
	struct sim_thread *client;
	/* The wait under way. */
	struct step awaited;
	uint64_t began, woken, timer;
	struct sim_thread *waker;
	uint32_t switches, waker_switches;
	bool preempted;
};

struct sim_object {
	struct sim_thread *holder;
	struct sim_thread *waiters[MOST_THREADS], *items[4096];
	size_t waiter_count, item_count;
};

/* One thread in one tick. */
struct moment {
	uint8_t state, sleeping;
	int16_t behind; /* the thread that it really waits for, once that is known; else -1 */
};

struct sim {
	struct sim_thread threads[MOST_THREADS];
	struct sim_object objects[MOST_OBJECTS];
	int thread_count, cpus, ticks;
	int timeout; /* ticks after which a wait for a lock or a reply is woken for nothing; or 0 */
	int lose_one_in; /* of the events; or 0 */
	int call_paths; /* by which a thread comes to each wait; 0 is one */
	bool has_sleeper; /* that waits throughout, so that no past can be dropped */
	bool hide_addresses;
	size_t budget;
	uint64_t seed;

	struct past past;
	struct causes causes;
	struct moment *moments;
	int tick;
	uint64_t waited_ns; /* by all threads, blocked or runnable */
	/* By sleeper, by the thread at the root, and by what that did. */
	uint64_t truth[MOST_THREADS][MOST_THREADS][SIM_ROOTS], unknowable_ns;
};

static uint64_t sim_random(struct sim *sim, uint64_t below)
{
	sim->seed = mix(sim->seed, 0x1234567);
	return (sim->seed >> 16) % below;
}

/* Names have no digits, so that no two threads are one role. */
static void sim_add(struct sim *sim, const struct step *script)
{
	int number = sim->thread_count++;
	struct sim_thread *thread = &sim->threads[number];

	snprintf(thread->name, sizeof(thread->name), "%c%c", 'a' + number / 26, 'a' + number % 26);
	for (int i = 0; script[i].operation != END; i++)
		thread->script[i] = script[i];
	thread->preempted = true;
	thread->began = START;
	thread->switches = 1;
	thread->cpu = -1;
}

static int sim_number_of(const char *name)
{
	return (name[0] - 'a') * 26 + name[1] - 'a';
}

static uint64_t sim_now(const struct sim *sim)
{
	return START + (uint64_t)sim->tick * TICK;
}

static struct moment *sim_moment(struct sim *sim, int tick, const struct sim_thread *thread)
{
	return &sim->moments[(size_t)tick * sim->thread_count + (thread - sim->threads)];
}

static struct thread *sim_identify(struct sim *sim, const struct sim_thread *thread)
{
	uint32_t tid = 100 + (thread - sim->threads);

	return past_thread(&sim->past,
			   &(struct identity){ actor_key_of(1, tid, 0, thread->name), tid, false });
}

static struct site *sim_site(struct sim *sim, const struct sim_thread *thread)
{
	static const enum wait_kind kinds[] = { [SLEEP] = WAIT_SLEEP,
						[LOCK] = WAIT_LOCK,
						[TAKE] = WAIT_PIPE,
						[AWAIT_REPLY] = WAIT_POLL };
	struct cast *cast = &sim->past.cast;
	const struct stack_frame *frame = frame_intern(
		&cast->pool,
		(struct stack_frame){
			.name = wait_kind_name(kinds[thread->awaited.operation]),
			.kind = FRAME_UNNAMED,
			.place.offset = sim->call_paths ? sim_random(sim, sim->call_paths) : 0 });

	/* A lock without an address is known by its site, which takes one role. */
	return cast_site(cast, &(struct site){ .kind = kinds[thread->awaited.operation],
					       .name = sim->hide_addresses ? "any" : thread->name,
					       .user = stack_intern(&cast->pool, &frame, 1),
					       .on_futex = !sim->hide_addresses });
}

/* Tells the past of the thread's wait, as the kernel's sums and its journal would. */
static void sim_tell(struct sim *sim, struct sim_thread *thread, bool unended)
{
	struct past *past = &sim->past;
	struct wait_event event = {
		.thread = sim_identify(sim, thread),
		.switches = thread->switches,
		.began = thread->began,
		.woken = thread->preempted ? thread->began :
			 unended	   ? sim_now(sim) :
					     thread->woken,
		.ran = sim_now(sim),
		.site = thread->preempted ? NULL : sim_site(sim, thread),
		.object = thread->awaited.amount,
		.waker = thread->waker ? sim_identify(sim, thread->waker) : NULL,
		.waker_switches = thread->waker_switches,
		.counted = true,
		.traced = true,
		.delivered = thread->delivered,
		.unended = unended,
	};
	struct actor *actor = event.thread->track->actor;

	if (event.site && !event.waker)
		event.root = cast_root(&past->cast, unended ? WAKER_NONE : WAKER_TIMER,
				       unended ? CAUSE_STILL_BLOCKED : "timer", NULL);
	if (event.site) {
		ledger_add_summed(
			&past->ledger, event.site, actor, event.thread->tid,
			&(struct cause_times){ .ns = event.woken - event.began, .count = 1 });
		thread->delivered = false;
	}
	ledger_add_summed(&past->ledger, actor_site(&past->cast, actor, STANCE_QUEUED), actor,
			  event.thread->tid,
			  &(struct cause_times){ .ns = event.ran - event.woken, .count = 1 });
	sim->waited_ns += event.ran - event.began;
	if (sim->lose_one_in && !sim_random(sim, sim->lose_one_in))
		past->has_gaps = true;
	else
		past_add_wait(past, &event);
}

static void sim_leave(struct sim *sim, struct sim_thread *thread, enum sim_state state)
{
	thread->state = state;
	thread->preempted = state == RUNNABLE;
	thread->began = sim_now(sim);
	thread->waker = NULL;
	thread->switches++;
	thread->cpu = -1;
}

static void sim_block(struct sim *sim, struct sim_thread *thread, struct step step, int ticks)
{
	sim_leave(sim, thread, BLOCKED);
	thread->awaited = step;
	thread->timer = ticks ? sim_now(sim) + (uint64_t)ticks * TICK : 0;
}

/* Whoever ends a wait, but for a lock's, is whom it has been for all along. */
static void sim_wake(struct sim *sim, struct sim_thread *thread, struct sim_thread *waker)
{
	if (waker)
		waker->delivered = true;
	if (thread->state != BLOCKED)
		return;
	thread->state = RUNNABLE;
	thread->woken = sim_now(sim);
	thread->waker = waker;
	thread->waker_switches = waker ? waker->switches : 0;
	for (int tick = sim->tick - 1; waker && thread->awaited.operation != LOCK && tick >= 0;
	     tick--) {
		struct moment *moment = sim_moment(sim, tick, thread);

		if (moment->state == RUNNING || moment->sleeping || moment->behind >= 0)
			break;
		moment->behind = (int16_t)(waker - sim->threads);
	}
}

static struct sim_thread *sim_pop(struct sim_thread **list, size_t *count)
{
	struct sim_thread *first = list[0];

	memmove(list, list + 1, --*count * sizeof(void *));
	return first;
}

static void sim_queue_up(struct sim_object *object, struct sim_thread *thread)
{
	for (size_t i = 0; i < object->waiter_count; i++)
		if (object->waiters[i] == thread)
			return;
	object->waiters[object->waiter_count++] = thread;
}

/* Returns whether the step is done. A lock passes straight to its first waiter. */
static bool sim_try(struct sim *sim, struct sim_thread *thread, struct step step)
{
	struct sim_object *object = &sim->objects[step.amount % MOST_OBJECTS];

	switch (step.operation) {
	case COMPUTE:
		thread->left = 1 + (int)sim_random(sim, step.amount);
		return true;
	case SLEEP:
		sim_block(sim, thread, step, 1 + (int)sim_random(sim, step.amount));
		return true;
	case LOCK:
		object->holder = object->holder ?: thread;
		if (object->holder == thread)
			return true;
		sim_queue_up(object, thread);
		sim_block(sim, thread, step, sim->timeout);
		return false;
	case UNLOCK:
		object->holder = object->waiter_count ?
					 sim_pop(object->waiters, &object->waiter_count) :
					 NULL;
		if (object->holder)
			sim_wake(sim, object->holder, thread);
		return true;
	case POST:
		if (object->item_count < ARRAY_SIZE(object->items))
			object->items[object->item_count++] = thread;
		if (object->waiter_count)
			sim_wake(sim, sim_pop(object->waiters, &object->waiter_count), thread);
		return true;
	case TAKE:
		if (object->item_count) {
			thread->client = sim_pop(object->items, &object->item_count);
			return true;
		}
		sim_queue_up(object, thread);
		sim_block(sim, thread, step, 0);
		return false;
	case REPLY:
		thread->client->has_reply = true;
		sim_wake(sim, thread->client, thread);
		return true;
	default:
		if (!thread->has_reply)
			sim_block(sim, thread, step, sim->timeout);
		return __atomic_exchange_n(&thread->has_reply, false, __ATOMIC_RELAXED);
	}
}

static void sim_act(struct sim *sim, struct sim_thread *thread)
{
	while (thread->state == RUNNING && !thread->left) {
		if (!sim_try(sim, thread, thread->script[thread->next]))
			return;
		if (thread->script[++thread->next].operation == END)
			thread->next = 0;
	}
}

static struct sim_thread *sim_longest_runnable(struct sim *sim)
{
	struct sim_thread *best = NULL;
	uint64_t best_since = UINT64_MAX;

	for (struct sim_thread *it = sim->threads; it < sim->threads + sim->thread_count; it++) {
		uint64_t since = it->preempted ? it->began : it->woken;

		if (it->state == RUNNABLE && since < best_since) {
			best = it;
			best_since = since;
		}
	}
	return best;
}

static void sim_schedule(struct sim *sim)
{
	struct sim_thread *end = sim->threads + sim->thread_count, *it;
	int running = 0;

	for (it = sim->threads; it < end; it++)
		sim_act(sim, it);
	for (it = sim->threads; it < end; it++) {
		if (it->state == RUNNING && it->left > 1 && !sim_random(sim, 20))
			sim_leave(sim, it, RUNNABLE);
		running += it->state == RUNNING;
	}
	/* Timeouts come last, so that no lock passes without a wakeup to one that they have woken.
	 */
	for (int round = 0; round < 3; round++) {
		while (running < sim->cpus && (it = sim_longest_runnable(sim))) {
			sim_tell(sim, it, false);
			it->state = RUNNING;
			sim_act(sim, it);
			running += it->state == RUNNING;
		}
		for (it = sim->threads; it < end && round < 2; it++)
			if (it->state == BLOCKED && it->timer && it->timer <= sim_now(sim) &&
			    (round || it->awaited.operation == SLEEP))
				sim_wake(sim, it, NULL);
	}
}

static void sim_record(struct sim *sim)
{
	for (struct sim_thread *it = sim->threads; it < sim->threads + sim->thread_count; it++) {
		struct moment moment = { it->state, false, -1 };

		it->left -= it->state == RUNNING;
		moment.sleeping = it->state == BLOCKED && it->awaited.operation == SLEEP;
		if (it->state == BLOCKED && it->awaited.operation == LOCK)
			moment.behind =
				(int16_t)(sim->objects[it->awaited.amount].holder - sim->threads);
		*sim_moment(sim, sim->tick, it) = moment;
	}
}

/* Follows the moments themselves, with no use of wakeups' order or of anything that the past has.
 */
static void sim_find_truth(struct sim *sim)
{
	for (int tick = 0; tick < sim->ticks; tick++) {
		for (int sleeper = 0; sleeper < sim->thread_count; sleeper++) {
			const struct moment *all = sim_moment(sim, tick, sim->threads),
					    *at = all + sleeper;

			if (at->state == RUNNING)
				continue;
			while (at->state == BLOCKED && at->behind >= 0)
				at = all + at->behind;
			if (at->state == BLOCKED && !at->sleeping)
				sim->unknowable_ns += TICK;
			else
				sim->truth[sleeper][at - all][at->sleeping	   ? SLEPT :
							      at->state == RUNNING ? COMPUTED :
										     QUEUED] +=
					TICK;
		}
	}
}

static void sim_tidy(struct sim *sim)
{
	uint64_t horizon = sim_now(sim);

	ledger_condense(&sim->past.ledger);
	for (const struct sim_thread *it = sim->threads; it < sim->threads + sim->thread_count;
	     it++)
		if (it->state != RUNNING)
			horizon = MIN(horizon, it->began);
	if (past_is_full(&sim->past))
		past_tidy(&sim->past, sim->has_sleeper ? 0 : horizon, NULL, NULL);
}

static void sim_run(struct sim *sim)
{
	sim->moments = xcalloc((size_t)sim->ticks * sim->thread_count, sizeof(*sim->moments));
	past_init(&sim->past, START, sim->budget ?: 1U << 30);
	for (sim->tick = 0; sim->tick < sim->ticks; sim->tick++) {
		sim_schedule(sim);
		sim_record(sim);
		sim_tidy(sim);
	}
	sim->past.end = sim_now(sim);
	for (int blocked = 0; blocked < 2; blocked++)
		for (struct sim_thread *it = sim->threads; it < sim->threads + sim->thread_count;
		     it++)
			if (it->state == (blocked ? BLOCKED : RUNNABLE))
				sim_tell(sim, it, blocked);
	past_report(&sim->past, sim_now(sim), &sim->causes, 0);
	causes_rank(&sim->causes, sim_now(sim) - START, 0);
	sim_find_truth(sim);
}

static void sim_free(struct sim *sim)
{
	causes_clear(&sim->causes);
	past_free(&sim->past);
	free(sim->moments);
	free(sim);
}
