/* A profile, divided among the services that receivers file it under. */
#pragma once

#include "agent/push/containers.h"
#include "model/report.h"

enum service_label {
	LABEL_HOST,
	LABEL_SERVICE,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_CONTAINER_ID,
	LABEL_POD,
	LABEL_POD_UID,
	LABEL_NAMESPACE,
	SERVICE_LABELS,
};

struct service {
	const char *labels[SERVICE_LABELS]; /* printable UTF-8; NULL where there is none */
	struct profile profile; /* its names are those of the report */
	UT_hash_handle hh;
};

struct services {
	struct service *table;
	struct pool pool;
};

struct services services_of(const struct report *report, struct containers *containers);
void services_free(struct services *services);
