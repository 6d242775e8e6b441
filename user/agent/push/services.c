#include "agent/push/services.h"

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"

/* What a cgroup's path has told. */
struct labelled {
	const char *cgroup;
	const char *labels[SERVICE_LABELS];
	UT_hash_handle hh;
};

static const char *label(struct services *services, const char *text)
{
	autofree char *printable = escape(text, ESCAPE_TERMINAL);

	return text && *text ? intern(&services->pool, printable) : NULL;
}

/* A scope is named for one run, and so makes no service. */
static const char *service_of(struct services *services, const struct cgroup_owner *owner,
			      const struct container_names *names)
{
	autofree char *unit = NULL;

	if (names->container || !has_suffix(owner->unit, ".service"))
		return label(services, names->container);
	unit = xstrndup(owner->unit, strlen(owner->unit) - strlen(".service"));
	return label(services, unit);
}

static const struct labelled *labels_of(struct labelled **known, struct services *services,
					struct containers *containers, const char *cgroup)
{
	struct labelled *labelled = hash_find(*known, &cgroup);
	struct container_names names;
	struct cgroup_owner owner;

	if (labelled)
		return labelled;
	cgroup_owner_of(cgroup ?: "", &owner);
	names = containers_find(containers, &owner);
	labelled = xnew(struct labelled);
	*labelled = (struct labelled){
		.cgroup = cgroup,
		.labels = { [LABEL_SERVICE] = service_of(services, &owner, &names),
			    [LABEL_UNIT] = label(services, owner.unit),
			    [LABEL_CONTAINER] = label(services, names.container),
			    [LABEL_CONTAINER_ID] = label(services, owner.container_id),
			    [LABEL_POD] = label(services, names.pod),
			    [LABEL_POD_UID] = label(services, owner.pod_uid),
			    [LABEL_NAMESPACE] = label(services, names.namespace) },
	};
	hash_add(*known, cgroup, labelled);
	return labelled;
}

/* "kworker/3:1" and "worker-12" would each be a service of their own. */
static const char *service_of_thread(struct services *services, const char *comm)
{
	autofree char *name = xstrndup(comm, strcspn(comm, "/"));
	size_t length = strlen(name);

	while (length > 1 && strchr("0123456789-_.:#", name[length - 1]))
		length--;
	name[length] = '\0';
	return label(services, name) ?: label(services, "unknown");
}

struct services services_of(const struct report *report, struct containers *containers)
{
	struct services services = {};
	struct labelled *known = NULL;
	const char *host = label(&services, report->provenance.host);

	for (const struct wait_row *row = report->profile->rows; row; row = row->hh.next) {
		struct service wanted = {}, *service;

		memcpy(wanted.labels,
		       labels_of(&known, &services, containers, row->who.cgroup)->labels,
		       sizeof(wanted.labels));
		wanted.labels[LABEL_HOST] = host;
		if (!wanted.labels[LABEL_SERVICE])
			wanted.labels[LABEL_SERVICE] =
				service_of_thread(&services, row->who.sleeper.name);
		service = hash_find(services.table, &wanted.labels);
		if (!service) {
			service = xmemdup(&wanted, sizeof(wanted));
			hash_add(services.table, labels, service);
		}
		profile_add(&service->profile, &row->who, &row->times);
	}
	hash_free(known, free);
	containers_sweep(containers);
	return services;
}

static void service_free(struct service *service)
{
	profile_clear(&service->profile);
	free(service);
}

void services_free(struct services *services)
{
	hash_free(services->table, service_free);
	pool_free(&services->pool);
}
