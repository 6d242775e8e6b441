/* What a thread was waiting for, as its stacks tell. */
#pragma once

#include "model/profile.h"

enum wait_kind {
	WAIT_OTHER,
	WAIT_LOCK,
	WAIT_CONDITION, /* a futex that is not known to be a lock */
	WAIT_DISK,
	WAIT_PAGE_FAULT,
	WAIT_MEMORY,
	WAIT_NETWORK,
	WAIT_PIPE,
	WAIT_TERMINAL,
	WAIT_POLL,
	WAIT_SLEEP,
	WAIT_SIGNAL,
	WAIT_CHILD,
	WAIT_STOPPED,
	WAIT_SAFEPOINT, /* a virtual machine has stopped it, mostly to collect garbage */
	WAIT_IDLE, /* for work: a kernel thread's, or that of a pool which a runtime knows */
	WAIT_CPU_QUEUE,
	WAIT_CPU_LIMIT,
	WAIT_KINDS,
};

/* Of a thread that blocked with these stacks. */
enum wait_kind wait_kind_at(const struct stack *user, const struct stack *kernel);
/* As far as a runtime has judged the stack. That is all that is known of a goroutine. */
enum wait_kind wait_kind_by_runtime(const struct stack *user);
/* Of a row's blocked time; for a thread that did not block, as queue_kind_of(). */
enum wait_kind wait_kind_of(const struct wait_identity *who);
/* Of a row's run-queue time. */
enum wait_kind queue_kind_of(const struct wait_identity *who);

#define SUMMED_NAME "[other]"

/* For a row that stands for many small ones of one kind. Its name and only frame are SUMMED_NAME.
 */
struct wait_identity summed_identity(struct pool *pool, enum wait_kind kind, bool idle);

/* "page_fault", for programs. */
const char *wait_kind_name(enum wait_kind kind);
/* The reverse; WAIT_OTHER for any other text. */
enum wait_kind wait_kind_named(const char *name);
/* "a page fault", to follow "waited for". */
const char *wait_kind_words(enum wait_kind kind);

/* Whether the kind is a fault in itself, not just a way to wait for someone. */
bool holds_up(enum wait_kind kind);
/* Whether the thread waits for another of its process to end. */
bool is_joining(const struct stack *user);
/* Whether it waits on a futex. */
bool is_futex_wait(const struct stack *kernel);
/* Whether that is one which a runtime has for the thread alone, so that it names no object. */
bool has_own_futex(const struct stack *user, const struct stack *kernel);

/* What a wait is for, where the stacks say more than its kind does. */
enum wait_aim {
	AIM_ANY,
	AIM_ACCEPT, /* a connection to come in */
	AIM_OUTPUT, /* room to write, or its own connection to be taken: that is never work */
};

enum wait_aim wait_aim_at(const struct stack *user, const struct stack *kernel);
