#include "perf/event/open.h"

#include <stdarg.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sys/caps.h"

#define PARANOID_FORBIDS_ALL 3

int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
	/* The kernel writes to it when the size is wrong. */
	struct perf_event_attr copy = *attr;
	long fd;

	copy.size = sizeof(copy);
	fd = syscall(SYS_perf_event_open, &copy, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

bool perf_event_is_denial(int err)
{
	return err == -EACCES || err == -EPERM;
}

char *perf_event_denial(const char *purpose)
{
	long paranoid = kernel_setting("perf_event_paranoid", 2);
	bool admin = caps_have(CAP_SYS_ADMIN) && !caps_in_user_namespace();

	if (!admin && paranoid >= PARANOID_FORBIDS_ALL)
		return xasprintf(
			"kernel.perf_event_paranoid=%ld blocks perf_event_open, and so %s, even "
			"with CAP_PERFMON; grant CAP_SYS_ADMIN, or set "
			"kernel.perf_event_paranoid=2",
			paranoid, purpose);
	if (!admin && (!caps_have(CAP_PERFMON) || caps_in_user_namespace()))
		return xasprintf(
			"kernel.perf_event_paranoid=%ld allows only events of one's own processes, "
			"which blocks %s; run as root, or grant CAP_PERFMON",
			paranoid, purpose);
	return xasprintf("perf_event_open is refused in spite of the capabilities, which "
			 "blocks %s; allow it in the seccomp, AppArmor or SELinux policy",
			 purpose);
}

int perf_event_explain_denial(const char *purpose)
{
	autofree char *denial = perf_event_denial(purpose);

	return log_unsupported("%s", denial);
}

char *read_first_line(const char *format, ...)
{
	char path[PATH_MAX], line[4096];
	autofclose FILE *file = NULL;
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	file = fopen(path, "re");
	if (!file || !fgets(line, sizeof(line), file))
		return NULL;
	return xstrndup(line, strcspn(line, "\n"));
}

long kernel_setting(const char *name, long fallback)
{
	autofree char *text = read_first_line("/proc/sys/kernel/%s", name);

	return text ? strtol(text, NULL, 10) : fallback;
}

uint64_t tick_ns(void)
{
	struct timespec step = {};

	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return step.tv_nsec;
}

bool cpu_list_has(const id_list *cpus, uint32_t cpu)
{
	vec_each(listed, cpus)
		if (*listed == cpu)
			return true;
	return false;
}

id_list online_cpus(void)
{
	autofree char *text = read_first_line("/sys/devices/system/cpu/online");
	id_list cpus = {};

	if (text && cpu_list_read(text, &cpus) && cpus.len)
		return cpus;
	cpus.len = 0;
	for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
		vec_push(&cpus, cpu);
	return cpus;
}
