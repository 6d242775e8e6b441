/*
 * The events that a user asked for, and the one configuration that serves them all.
 *
 * Terms that filter are understood here, because the report has to apply them again. All others
 * are only passed on to the driver.
 */
#pragma once

#include "spe/selection.h"

struct spe_term {
	char name[64];
	uint64_t value;
};

/* Starts out zeroed. */
struct spe_request {
	spe_selections selections; /* a table each, but "all" stands for the default ones */
	struct spe_filter filter; /* keeps all that any of them wants */
	VEC(struct spe_term) settings;
	VEC(char *) pmus; /* those that were named */
};

/* Takes the text of one -e: PMU/TERMS/MODIFIERS, or several with commas between. */
int spe_request_add(struct spe_request *request, const char *text);
/* Refuses a value other than the one that the term has already. */
int spe_request_set(struct spe_request *request, const char *name, uint64_t value);
const struct spe_term *spe_request_setting(const struct spe_request *request, const char *name);
void spe_request_free(struct spe_request *request);

/* The event's name in a recording, by which that remembers what was asked. The caller frees it. */
char *spe_request_label(const struct spe_request *request);
/* Adds the selections of such a name. False if it is not one. */
bool spe_label_selections(const char *label, spe_selections *selections);
