/* The least scheduler that sched_ext takes: without operations, it serves one queue in order. */

struct sched_ext_ops {
	char name[128];
};

__attribute__((section(".struct_ops"), used)) struct sched_ext_ops test_fifo = { "test_fifo" };
__attribute__((section("license"), used)) char licence_name[] = "GPL";
