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

/* `controller` is one of v1, or NULL for v2. */
static char *find_mount(const char *controller)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!mounts)
		return NULL;
	for (struct mntent *mount; !found && (mount = getmntent(mounts));)
		if (controller ? streq(mount->mnt_type, "cgroup") && hasmntopt(mount, controller) :
				 streq(mount->mnt_type, "cgroup2"))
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
	mount = find_mount(NULL);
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

char *cgroup_cpu_limit_file(const char *path, bool v1)
{
	const char *name = v1 ? "cpu.cfs_quota_us" : "cpu.max";
	autofree char *mount = find_mount(v1 ? "cpu" : NULL);
	autofree char *file = mount ? xasprintf("%s%s/%s", mount, path, name) : NULL;

	if (file && access(file, F_OK) == 0)
		return take_ptr(file);
	return xasprintf("/sys/fs/cgroup%s%s/%s", v1 ? "/cpu" : "", path, name);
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
