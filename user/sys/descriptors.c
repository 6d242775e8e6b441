#include "sys/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/util.h"

#define RESERVE 4 /* an iterator takes two to open, and another may run within it */
#define FOR_LOADING 128 /* maps, programs and links */

static bool is_raised;

static void set_limit(rlim_t held_back)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max - (limit.rlim_max > FOR_LOADING ? held_back : 0);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void descriptors_raise_limit(void)
{
	is_raised = true;
	set_limit(RESERVE);
}

void descriptors_use_reserve(bool use)
{
	if (is_raised)
		set_limit(use ? 0 : RESERVE);
}

/* The lowest numbers are given out first, so the free ones are soonest found from the top. */
bool descriptors_have_room(unsigned int count)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return true;
	for (int fd = (int)MIN(limit.rlim_cur, INT32_MAX) - 1; fd >= 0 && count; fd--)
		count -= fcntl(fd, F_GETFD) < 0;
	return !count;
}

int descriptors_require_for_loading(void)
{
	if (descriptors_have_room(FOR_LOADING))
		return 0;
	return log_error(-EMFILE, "tracing needs room for %d more open files; raise ulimit -n",
			 FOR_LOADING);
}
