/* Finds the sites for what the kernel describes by ids. Stacks are named as they come. */
#pragma once

#include "abi/journal.h"
#include "stacks/copies.h"
#include "waits/causes/cast.h"
#include "waits/names.h"

#define SITE_SLOTS 4096

struct sites {
	struct cast *cast;
	struct wait_namer *namer;
	struct copies *copies;
	struct site_slot {
		uint64_t key;
		struct site *site;
	} slots[SITE_SLOTS];
};

/* `sites` is large, and so is set up in place. */
void sites_init(struct sites *sites, struct cast *cast, struct wait_namer *namer,
		struct copies *copies);
/* Call it now and then, as stacks may come to have other names. */
void sites_forget(struct sites *sites);
/* Before the cast is swept. */
void sites_mark(const struct sites *sites);

/* For a sleeper that blocked, or a sample. The latter gives NULL if it has no stack. */
struct site *site_of_sleeper(struct sites *sites, const struct actor *actor,
			     const struct sleeper *sleeper);
/* The same, with the wait's object. */
struct site *site_of_wait(struct sites *sites, const struct actor *actor,
			  const struct journal_entry *entry);
/* The root at which the entry's blocked time ends; NULL if a thread that we know of woke it. */
struct site *root_of_waker(struct sites *sites, const struct journal_entry *entry);
/* The root for the entry's runnable time; NULL unless a cgroup's limit caused that. */
struct site *root_of_limit(struct sites *sites, const struct journal_entry *entry);
