// runs-on: host arm64-6.12
/* The names of kernel stacks that are hard to provoke, made from the addresses in kallsyms. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/ksyms.h"
#include "loader/probes.h"
#include "stacks/kernel_side.h"

/* Far enough into a function to pass for a return address. */
#define INSIDE 4

static __u64 boundaries[BOUNDARY_SLOTS];
static struct kernel_side kernel;
static struct stack_store store;

/* 0 if there is none, or addresses are hidden. */
static __u64 address_of(const char *function)
{
	autofclose FILE *list = fopen("/proc/kallsyms", "re");
	char line[1024];

	while (list && fgets(line, sizeof(line), list)) {
		line[strcspn(line, "\n")] = '\0';
		if (streq(strrchr(line, ' ') + 1, function))
			return strtoull(line, NULL, 16);
	}
	return 0;
}

static const struct stack *named(const __u64 *addresses, size_t depth)
{
	static uint64_t id = 1ULL << 32;

	store_add_kernel(&store, ++id, addresses, depth);
	return store_named(&store, id);
}

static void an_interrupt_at_a_first_instruction_is_in_that_function(UNUSED void **state)
{
	__u64 entry = address_of("asm_sysvec_apic_timer_interrupt") ?: address_of("el1h_64_irq");
	__u64 start = address_of("vfs_read");
	const struct stack *stack;

	if (!kernel.ksyms || !start)
		skip();
	stack = named((__u64[]){ entry + INSIDE, start, start }, 3);
	assert_int_equal(stack->depth, 3);
	assert_string_equal(stack->frames[1]->name, "vfs_read");
	assert_string_not_equal(stack->frames[2]->name, "vfs_read"); /* a return address */
}

static void a_preempted_hook_on_fork_is_hidden_and_others_are_not(UNUSED void **state)
{
	__u64 work = address_of("vfs_read") + INSIDE, hook = address_of("bpf_trace_run2") + INSIDE;
	const struct stack *stack;

	if (!kernel.ksyms || work == INSIDE)
		skip();
	stack = named((__u64[]){ work, hook, address_of("kernel_clone") + INSIDE }, 3);
	assert_int_equal(stack->depth, 2);
	assert_string_equal(stack->frames[1]->name, "kernel_clone");
	assert_int_equal(named((__u64[]){ work, hook, work }, 3)->depth, 3);
	hook = address_of("__bpf_trace_sched_process_fork") + INSIDE;
	assert_int_equal(named((__u64[]){ work, hook, work }, 3)->depth, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interrupt_at_a_first_instruction_is_in_that_function),
		cmocka_unit_test(a_preempted_hook_on_fork_is_hidden_and_others_are_not),
	};
	struct probes probes = {};
	int failed;

	if (geteuid() == 0 && (probes_prepare(&probes, NULL) || ksyms_open(&kernel.ksyms)))
		return 1;
	store = store_new(NULL, kernel_side_namer(&kernel), boundaries, 16);
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	store_free(&store);
	ksyms_close(kernel.ksyms);
	return failed;
}
