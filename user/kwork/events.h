/* timehist: each run, passed on as it comes and in the order that they ended. */
#pragma once

#include "kwork/sink.h"

struct kwork_bpf;
struct kwork_events;

/* Sizes the maps, before the skeleton is loaded. */
void kwork_events_size(struct kwork_bpf *skel, const struct kwork_options *options);
int kwork_events_open(struct kwork_events **events, struct kwork_bpf *skel,
		      struct kwork_names *names, struct kwork_sink *sink);
/* Runs that ended before `start_ns` are left out. */
void kwork_events_begin(struct kwork_events *events, uint64_t start_ns);
/* Passes on those that no earlier one can still overtake. */
void kwork_events_poll(struct kwork_events *events);
/* Passes on all that ended by the report's end, which every CPU must have passed. */
void kwork_events_flush(struct kwork_events *events, struct report *report);
void kwork_events_close(struct kwork_events *events);
