#include "sys/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define UID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32

static char *find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!mounts)
		return NULL;
	for (struct mntent *mount; !found && (mount = getmntent(mounts));)
		if (streq(mount->mnt_type, "cgroup2"))
			found = xstrdup(mount->mnt_dir);
	endmntent(mounts);
	return found;
}

static int open_if_cgroup(const char *path, uint64_t *id)
{
	autoclose int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;
	struct stat info;

	if (fd < 0 || fstatfs(fd, &filesystem) || fstat(fd, &info))
		return -errno;
	if (filesystem.f_type != CGROUP2_SUPER_MAGIC)
		return -EMEDIUMTYPE;
	*id = info.st_ino;
	return take_fd(&fd);
}

int cgroup_open(const char *path, uint64_t *id)
{
	autofree char *mount = NULL, *below = NULL;
	int direct = open_if_cgroup(path, id), fd;

	if (direct >= 0)
		return direct;
	mount = find_mount();
	if (!mount)
		return log_unsupported(
			"cannot find cgroup %s: cgroup v2 is not mounted; mount it with "
			"mount -t cgroup2 none /sys/fs/cgroup",
			path);
	below = xasprintf("%s/%s", mount, path);
	fd = open_if_cgroup(below, id);
	if (fd >= 0)
		return fd;
	if (direct == -EMEDIUMTYPE)
		return log_error(direct, "%s is not a v2 cgroup; name a directory under %s", path,
				 mount);
	return log_error(fd, "cannot open cgroup %s: %m; name a directory under %s", path, mount);
}

/* ID, or docker-ID.scope and its kin from cri-containerd, crio and libpod. */
static void find_container(const char *name, struct cgroup_owner *owner)
{
	const char *dash = strrchr(name, '-'), *id = dash ? dash + 1 : name;

	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || strstr(name, "conmon"))
		return;
	if (!id[CONTAINER_ID_LENGTH] || streq(id + CONTAINER_ID_LENGTH, ".scope"))
		memcpy(owner->container_id, id, CONTAINER_ID_LENGTH);
}

/* podUID, or kubepods-CLASS-podUID.slice, where systemd has the UID's dashes as underscores. */
static void find_pod(const char *name, struct cgroup_owner *owner)
{
	const char *inner = strstr(name, "kubepods") ? strrchr(name, '-') : NULL;
	const char *uid = after_prefix(inner ? inner + 1 : name, "pod");
	size_t length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;

	if (length != UID_LENGTH && length != STATIC_POD_UID_LENGTH)
		return;
	for (size_t i = 0; i < length; i++)
		owner->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	owner->pod_uid[length] = '\0';
}

void cgroup_owner_of(const char *path, struct cgroup_owner *owner)
{
	autofree char *copy = xstrdup(path);
	char *rest = copy;

	*owner = (struct cgroup_owner){};
	for (const char *name; (name = strsep(&rest, "/"));) {
		find_container(name, owner);
		find_pod(name, owner);
		if (has_suffix(name, ".service") || has_suffix(name, ".scope"))
			snprintf(owner->unit, sizeof(owner->unit), "%s", name);
	}
}
