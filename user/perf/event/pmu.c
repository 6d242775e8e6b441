#include "perf/event/pmu.h"

#include <dirent.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/util.h"

DEFINE_CLEANUP(DIR *, closedir)

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct pmu *)a)->name, ((const struct pmu *)b)->name);
}

static void add_pmu(pmu_list *pmus, const char *directory, const char *name)
{
	autofree char *type = read_first_line("%s/%s/type", directory, name);
	autofree char *cores = read_first_line("%s/%s/cpus", directory, name);
	autofree char *readers = read_first_line("%s/%s/cpumask", directory, name);
	struct pmu pmu = { .core = cores || streq(name, "cpu") };

	if (!type)
		return;
	pmu.name = xstrdup(name);
	pmu.path = xasprintf("%s/%s", directory, name);
	pmu.type = strtoul(type, NULL, 10);
	pmu.shared = readers && !pmu.core;
	cpu_list_read(cores ?: readers ?: "", &pmu.cpus);
	vec_push(pmus, pmu);
}

pmu_list pmus_read(const char *directory)
{
	cleanup_with(closedir_at) DIR *listing = opendir(directory);
	pmu_list pmus = {};

	for (struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			add_pmu(&pmus, directory, entry->d_name);
	vec_sort(&pmus, by_name);
	return pmus;
}

void pmus_free(pmu_list *pmus)
{
	vec_each(pmu, pmus) {
		free(pmu->name);
		free(pmu->path);
		vec_free(&pmu->cpus);
	}
	vec_free(pmus);
}

const struct pmu *pmus_find(const pmu_list *pmus, const char *name)
{
	vec_each(pmu, pmus)
		if (streq(pmu->name, name))
			return pmu;
	return NULL;
}

size_t pmus_count_core(const pmu_list *pmus)
{
	size_t count = 0;

	vec_each(pmu, pmus)
		count += pmu->core;
	return count;
}

static __u64 *config_field(const char *name, struct perf_event_attr *attr)
{
	if (streq(name, "config"))
		return &attr->config;
	if (streq(name, "config1"))
		return &attr->config1;
	return streq(name, "config2") ? &attr->config2 : NULL;
}

/* A value's bits go, lowest first, to the listed places. */
static int scatter(uint64_t value, const id_list *bits, __u64 *field)
{
	vec_each(bit, bits) {
		if (*bit >= 64)
			return -EINVAL;
		*field = (*field & ~(1ULL << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	return value ? -ERANGE : 0;
}

int pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value,
		 struct perf_event_attr *attr)
{
	autofree char *format = read_first_line("%s/format/%s", pmu->path, term);
	char *places = format;
	__u64 *field = config_field(format ? strsep(&places, ":") : term, attr);
	id_list bits = {};
	int err = -EINVAL;

	if (!format && field)
		*field = value;
	if (!format)
		return field ? 0 : -ENOENT;
	if (field && places && cpu_list_read(places, &bits))
		err = scatter(value, &bits, field);
	vec_free(&bits);
	return err;
}

static bool describes_another(const char *name)
{
	return has_suffix(name, ".scale") || has_suffix(name, ".unit") ||
	       has_suffix(name, ".per-pkg") || has_suffix(name, ".snapshot");
}

void pmu_list_words(const struct pmu *pmu, const char *kind, name_list *names)
{
	autofree char *path = xasprintf("%s/%s", pmu->path, kind);
	cleanup_with(closedir_at) DIR *listing = opendir(path);

	for (struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.' && !describes_another(entry->d_name))
			vec_push(names, xstrdup(entry->d_name));
}

char *pmu_find_event(const struct pmu *pmu, const char *name)
{
	cleanup_with(names_free) name_list names = {};

	pmu_list_words(pmu, "events", &names);
	vec_each(known, &names)
		if (strcasecmp(*known, name) == 0)
			return xstrdup(*known);
	return NULL;
}

void names_free(name_list *names)
{
	vec_each(name, names)
		free(*name);
	vec_free(names);
}
