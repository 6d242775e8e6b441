#include "sym/files/mounts.h"

#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"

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

static char *find_in(const char *mountinfo, const struct file_place *place, const char *device)
{
	autofclose FILE *file = fopen(mountinfo, "re");
	autofree char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		char *fields[5], *rest = line;

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&rest, " ");
		if (fields[4] && (place->mount ? strtoull(fields[0], NULL, 10) == place->mount :
						 streq(fields[2], device)))
			return unescape(fields[4]);
	}
	return NULL;
}

char *mount_name(const struct file_place *place, pid_t pid)
{
	autofree char *device = xasprintf("%u:%u", major(place->device), minor(place->device));
	autofree char *theirs = xasprintf("/proc/%d/mountinfo", pid);
	char *name = find_in("/proc/self/mountinfo", place, device);

	name = name ?: find_in(theirs, place, device);
	return name ?: xasprintf("device %s", device);
}
