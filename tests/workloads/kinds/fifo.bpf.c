/* The least scheduler that sched_ext takes: left to itself, it serves one queue in order. */

#define SECTION(name) __attribute__((section(name), used))

struct sched_ext_ops {
	void (*running)(void *task);
	char name[128];
};

/* Debian 12's bpftool crashes on an object that has no program. */
SECTION("struct_ops/on_running") int on_running(void *context)
{
	return 0;
}

SECTION(".struct_ops") struct sched_ext_ops test_fifo = { (void *)on_running, "test_fifo" };
SECTION("license") char licence_name[] = "GPL";
