/* What throttle and the audit share to watch other programs' events: bpf/lib/perf_event.h. */
#pragma once

#include <linux/perf_event.h>

#include "abi/perf_event.h"
#include "loader/hooks.h"
#include "loader/spool.h"
#include "run/run.h"

struct perf_watch {
	struct probes probes;
	struct spool spool;
};

/* Loads the object with a ring that suits this machine, whose records go to `on_record`. */
int perf_watch_load(struct perf_watch *watch, struct bpf_object_skeleton *skeleton,
		    record_handler on_record, void *context);
/* Passes on the records that have come. */
void perf_watch_poll(struct perf_watch *watch);
/* Passes a struct perf_snapshot of each open event to `on_snapshot`, once for each descriptor. */
int perf_watch_list(struct perf_watch *watch, int (*on_snapshot)(void *, const void *),
		    void *context);
int perf_watch_report_losses(struct perf_watch *watch, struct report *report);
void perf_watch_close(struct perf_watch *watch);

struct perf_event_attr identity_attr(const struct perf_identity *event);
/* The caller frees it. */
char *identity_name(const struct perf_identity *event);
/* Its owner, or "[kernel]". */
struct perf_actor identity_owner(const struct perf_identity *event);
/* Whether its owner or the task that it watches is among those of -p, -t, --comm and --cgroup. */
bool identity_is_wanted(const struct perf_identity *event, const struct target *target);
