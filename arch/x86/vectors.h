/* Interrupts that need more than irq_handler_entry and irq_handler_exit. */
#pragma once

/*
 * Those that have no irqaction, but a NAME_entry and a NAME_exit tracepoint:
 * X(NAME, its line in /proc/interrupts, whether every kernel has it).
 */
#define FOR_EACH_VECTOR(X) \
	X(local_timer, "LOC", true) \
	X(reschedule, "RES", false) \
	X(call_function, "CAL", false) \
	X(call_function_single, "CAL", false) \
	X(irq_work, "IWI", false) \
	X(x86_platform_ipi, "PLT", false) \
	X(thermal_apic, "TRM", false) \
	X(threshold_apic, "THR", false) \
	X(deferred_error_apic, "DFR", false) \
	X(spurious_apic, "SPU", false) \
	X(error_apic, "ERR", false)

/* Whether an IPI is an ordinary handler, inside which ipi_entry tells its reason. */
#define IPIS_ARE_HANDLERS false
