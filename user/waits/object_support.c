#include "waits/object_support.h"

#include "base/log.h"
#include "base/util.h"
#include "loader/kernel.h"

/* A kernel that has the first struct has such waits, and needs the second for their objects. */
static const struct {
	const char *has, *needs, *waits, *option;
} requirements[] = {
	{ "sock", "unix_sock", "on Unix sockets", "CONFIG_UNIX=y" },
	{ "eventpoll", "qspinlock", "in poll, select and epoll", "CONFIG_SMP" },
	{ "mem_cgroup", "psi_group_cpu", "for refaults and memory.high", "CONFIG_PSI" },
};

void warn_of_unnamed_objects(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(requirements); i++) {
		if (!kernel_has_type(requirements[i].has, BTF_KIND_STRUCT) ||
		    kernel_has_type(requirements[i].needs, BTF_KIND_STRUCT))
			continue;
		log_warning("waits %s have no object on this kernel; use one built with %s",
			    requirements[i].waits, requirements[i].option);
		return;
	}
}
