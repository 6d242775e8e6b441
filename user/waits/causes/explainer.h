/* Turns the journal and the kernel's sums into the report of `why`. It needs no kernel itself. */
#pragma once

#include "waits/causes/past.h"
#include "waits/causes/sites.h"
#include "waits/feed.h"
#include "waits/hangs/hangs.h"
#include "waits/losses.h"
#include "waits/reach.h"
#include "waits/stalls/teller.h"

struct explainer_settings {
	size_t hops; /* 0 follows every chain to its root */
	size_t top;
	bool hist;
	bool only_stalls; /* no other wait is explained */
	bool beside_profile; /* the sums are for that, and the reports are for a history */
	uint32_t command; /* the pid whose critical path is wanted, or 0 */
	struct reach reach;
	struct goroutines *goroutines; /* may be NULL */
	const struct looker
		*looker; /* read only by explainer_new(); NULL leaves hangs unexplained */
};

struct explainer {
	struct explainer_settings settings;
	struct wait_feed *feed;
	struct past past;
	struct sites sites;
	struct hangs *hangs; /* may be NULL */
	struct stall_teller *stalls; /* may be NULL */
	uint64_t named_ns; /* when the sites were last forgotten */
	struct under_way *under_way; /* the waits that were last listed, by thread */
	struct cut_stacks cut; /* since the last report */
	uint64_t summed_ns, summed_waits; /* likewise */
	struct causes causes;
};

/* The caller frees it with explainer_free(), which takes NULL. */
struct explainer *explainer_new(const struct explainer_settings *settings, struct wait_feed *feed);
void explainer_free(struct explainer *self);

void explainer_begin_at(struct explainer *self, uint64_t start_ns);
/* An entry_handler, whose context is the explainer. */
void explainer_receive(void *context, const struct journal_entry *entry);
void explainer_receive_title(struct explainer *self, const struct title_record *record);
/* A wait under way. Its stacks are kept, and the next report takes it if it has not ended. */
void explainer_receive_listed(struct explainer *self, const struct journal_entry *entry);
void explainer_drop_listed(struct explainer *self);
/* Between entries, a few times a second. `has_gaps` says that the journal has ever been full. */
void explainer_tend(struct explainer *self, bool has_gaps);
bool explainer_is_full(const struct explainer *self);
/* Makes room. Call it once waits have been listed at `listed_at`, and the journal read since. */
void explainer_tidy(struct explainer *self, uint64_t listed_at);

/* Takes the feed's rows. Call it before reading the journal to the present. */
void explainer_take_sums(struct explainer *self);
/* Beside a profile: looks at the feed's rows before they are weighed, and leaves them. */
void explainer_note_sums(struct explainer *self);
/* Before the journal's last entries are read. */
void explainer_end_at(struct explainer *self, uint64_t end_ns);
/* Fills in `report`, which borrows the causes until the next call. */
void explainer_report(struct explainer *self, struct report *report);
/* Beside a profile: adds the causes since the last call to `causes`, and lends them to `report`. */
void explainer_report_causes(struct explainer *self, struct causes *causes, struct report *report);

/* From now on it tells stalls to `log`. */
void explainer_watch_stalls(struct explainer *self, struct stall_log *log, bool tells_idle);
/* Shows them the waits that were listed at `listed_at`. With `last`, the trace is over. */
void explainer_look_for_stalls(struct explainer *self, uint64_t listed_at, bool last);

/* For sums.c. */
void explainer_note_cgroup(struct explainer *self, struct actor *actor, uint64_t id);
