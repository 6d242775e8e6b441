/* The threads, stacks and sites that facts refer to by number. Each is stored once. */
#pragma once

#include <jansson.h>

#include "agent/history/db.h"
#include "base/intern.h"
#include "model/wait_kind.h"

/* Texts are as ESCAPE_UTF8 leaves them. What was not kept, or is not known, is 0 or NULL. */
struct stored_thread {
	uint32_t pid;
	const char *comm, *cgroup;
};

struct stored_site {
	const char *kind;
	bool idle, throttled;
	bool summed; /* it stands for all of its kind that were too small to keep */
	enum wait_kind wait_kind; /* that `kind` names; it need not be set to add a site */
};

/* The caller sets `db`, and leaves the rest zero. */
struct dictionary {
	struct db *db;
	struct known_number *numbers;
	struct known_entry *threads, *sites;
	struct pool pool;
	uint64_t added; /* to the database, since the last sweep */
};

/* Each returns the number, and adds the entry if it is new. */
int64_t dictionary_thread(struct dictionary *self, const struct stored_thread *thread);
/* The same from a name and a path as they were traced. */
int64_t dictionary_traced_thread(struct dictionary *self, uint32_t pid, const char *comm,
				 const char *cgroup);
/* 0 for an empty stack. */
int64_t dictionary_stack(struct dictionary *self, const struct stack *stack);
/* The last three may be NULL. `detail` refers to stacks by members called "user" and "kernel". */
int64_t dictionary_site(struct dictionary *self, const struct stored_site *site, const char *name,
			const char *object, const json_t *detail);

/* They last until dictionary_forget(). A number without an entry gets an empty one. */
const struct stored_thread *dictionary_thread_at(struct dictionary *self, int64_t number);
const struct stored_site *dictionary_site_at(struct dictionary *self, int64_t number);

/* Empties the caches, as must be done after a transaction has failed. */
void dictionary_forget(struct dictionary *self);
void dictionary_forget_if_large(struct dictionary *self);
/* Removes the entries that nothing refers to. */
void dictionary_sweep(struct dictionary *self);

/* Takes NULL. */
uint64_t history_hash(uint64_t hash, const char *text);
