/*
 * All that recording asks of the SPE driver and of the machine around it. Tests link a simulated
 * driver in place of system.c, so nothing here may do more than pass the call on.
 */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/utsname.h>

/* These return a negative errno, silently. `attr` has as many bytes as its size says. */
int spe_system_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);
int spe_system_ioctl(int fd, unsigned long request, unsigned long argument);
/* Shared and writable. munmap() undoes it. */
int spe_system_map(int fd, size_t size, off_t offset, void **address);
/* The end of the kernel's log; returns its length. */
int spe_system_log(char *text, int size);

void spe_system_uname(struct utsname *name);
/* What stands before /sys and /proc in the paths that describe the machine. */
const char *spe_system_root(void);
