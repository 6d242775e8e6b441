#include "spe/record/system.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSLOG_ACTION_READ_ALL 3

static int or_errno(long result)
{
	return result < 0 ? -errno : (int)result;
}

int spe_system_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	return or_errno(syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags));
}

int spe_system_ioctl(int fd, unsigned long request, unsigned long argument)
{
	return or_errno(ioctl(fd, request, argument));
}

int spe_system_map(int fd, size_t size, off_t offset, void **address)
{
	void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);

	if (mapped == MAP_FAILED)
		return -errno;
	*address = mapped;
	return 0;
}

int spe_system_log(char *text, int size)
{
	return or_errno(klogctl(SYSLOG_ACTION_READ_ALL, text, size));
}

void spe_system_uname(struct utsname *name)
{
	uname(name);
}

const char *spe_system_root(void)
{
	return "";
}
