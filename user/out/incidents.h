/* Stalls as text. Those of several threads at one time and with one root are told as one incident.
 */
#pragma once

#include "out/output.h"

struct incident;

/* These two keep a reference to `stall` if they need it. */
struct incident *incident_new(json_t *stall);
/* False if the stall is no part of it. */
bool incident_join(struct incident *incident, json_t *stall);
/* Whether it has waited long enough for others to join. */
bool incident_is_due(const struct incident *incident, uint64_t now);
void incident_write(const struct output *output, const struct incident *incident);
void incident_free(struct incident *incident);
