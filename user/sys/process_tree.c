#include "sys/process_tree.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sys/cgroup.h"

#define MAX_ANCESTORS 4096

/* What follows `label` on the first line of /proc/PID/`file` that starts with it, or NULL. */
static char *read_field(uint32_t pid, const char *file, const char *label)
{
	autofree char *path = xasprintf("/proc/%u/%s", pid, file), *line = NULL;
	autofclose FILE *stream = fopen(path, "re");
	size_t size = 0;

	while (stream && getline(&line, &size, stream) > 0) {
		const char *value = after_prefix(line, label);

		if (value)
			return xstrndup(value, strcspn(value, "\n"));
	}
	return NULL;
}

bool descends_from(uint32_t pid, uint32_t ancestor)
{
	for (int depth = 0; pid && depth < MAX_ANCESTORS; depth++) {
		autofree char *parent = read_field(pid, "status", "PPid:");

		pid = parent ? strtoul(parent, NULL, 10) : 0;
		if (pid == ancestor)
			return true;
	}
	return false;
}

bool is_in_cgroup(uint32_t pid, uint64_t cgroup_id)
{
	autofree char *path = read_field(pid, "cgroup", "0::/");
	uint64_t root_id = 0;
	autoclose int root = path ? cgroup_open("/", &root_id) : -ESRCH;
	struct stat info;

	while (root >= 0 && *path) {
		if (fstatat(root, path, &info, 0) == 0 && info.st_ino == cgroup_id)
			return true;
		*(strrchr(path, '/') ?: path) = '\0';
	}
	return root_id == cgroup_id;
}

static void list_numbers(const char *path, id_list *ids)
{
	DIR *listing = opendir(path);

	if (!listing)
		return;
	for (struct dirent *entry; (entry = readdir(listing));)
		if (isdigit((unsigned char)entry->d_name[0]))
			vec_push(ids, strtoul(entry->d_name, NULL, 10));
	closedir(listing);
}

void list_descendants(uint32_t pid, id_list *pids)
{
	id_list all = {};

	list_numbers("/proc", &all);
	vec_each(candidate, &all)
		if (descends_from(*candidate, pid))
			vec_push(pids, *candidate);
	vec_free(&all);
}

void list_threads(uint32_t pid, id_list *tids)
{
	autofree char *path = xasprintf("/proc/%u/task", pid);

	list_numbers(path, tids);
}
