#include "sym/files/mounts.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

#define OWN_MOUNTS "/proc/self/mountinfo"
#define KNOWN_MOUNTS 256

/* The kernel writes blanks and backslashes as a backslash and three octal digits. */
static char *unescape(const char *field)
{
	char *text = xstrdup(field), *to = text;

	for (const char *from = field; *from; from++) {
		bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		*to++ = (char)(escaped ? (from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7) :
					 *from);
		from += escaped ? 3 : 0;
	}
	*to = '\0';
	return text;
}

enum field {
	FIELD_ID,
	FIELD_DEVICE = 2,
	FIELD_MOUNT_POINT = 4,
	FIELD_REST,
};

static char *device_text(const struct file_place *place)
{
	return xasprintf("%u:%u", major(place->device), minor(place->device));
}

/* A field of the place's line in a mountinfo file, or NULL. */
static char *find_in(const char *mountinfo, const struct file_place *place, enum field wanted)
{
	autofclose FILE *file = fopen(mountinfo, "re");
	autofree char *device = device_text(place);
	autofree char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		char *fields[FIELD_REST + 1] = { [FIELD_REST] = line };

		for (size_t i = 0; i < FIELD_REST; i++)
			fields[i] = strsep(&fields[FIELD_REST], " ");
		if (fields[FIELD_REST] &&
		    (place->mount ? strtoull(fields[FIELD_ID], NULL, 10) == place->mount :
				    streq(fields[FIELD_DEVICE], device)))
			return unescape(fields[wanted]);
	}
	return NULL;
}

char *mount_name(const struct file_place *place, pid_t pid)
{
	autofree char *theirs = xasprintf("/proc/%d/mountinfo", pid);
	autofree char *device = device_text(place);
	char *name = find_in(OWN_MOUNTS, place, FIELD_MOUNT_POINT);

	name = name ?: find_in(theirs, place, FIELD_MOUNT_POINT);
	return name ?: xasprintf("device %s", device);
}

bool mount_is_own_fuse(const struct file_place *place)
{
	/* Each entry is a mount and its device, with the answer in the lowest bit. */
	static _Atomic uint64_t known[KNOWN_MOUNTS];
	uint64_t key = place->mount << 32 | place->device << 1;
	uint64_t entry = known[place->mount % KNOWN_MOUNTS];
	autofree char *rest = NULL;

	if (major(place->device))
		return false;
	if ((entry & ~1ULL) != key) {
		rest = find_in(OWN_MOUNTS, place, FIELD_REST);
		entry = key | (rest && (strstr(rest, " - fuse ") || strstr(rest, " - fuse.")));
		known[place->mount % KNOWN_MOUNTS] = entry;
	}
	return entry & 1;
}
