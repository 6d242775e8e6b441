/* The collecting thread's side of pushing: it sums reports, and hands them to each pusher. */
#pragma once

#include "agent/metrics.h"
#include "model/report.h"

enum receiver {
	RECEIVER_OTLP,
	RECEIVER_PYROSCOPE,
	RECEIVERS,
};

/* Each text may be NULL. */
struct fleet_settings {
	struct {
		const char *url, *headers_file;
	} receivers[RECEIVERS];
	const char *ca_file;
	uint64_t interval_ns;
};

struct fleet;

/* Without a URL it does nothing. It must be closed even if this fails. */
int fleet_open(struct fleet **fleet, const struct fleet_settings *settings);
int fleet_start(struct fleet *self, uint64_t now);
/* When a report is next needed; UINT64_MAX for never. */
uint64_t fleet_due_ns(const struct fleet *self);
void fleet_add(struct fleet *self, const struct report *report);
void fleet_export(struct fleet *self, struct metrics *metrics);
/* Gives the pushers a moment for what is left, and closes them. */
void fleet_stop(struct fleet *self);
/* Takes NULL. */
void fleet_close(struct fleet *self);
