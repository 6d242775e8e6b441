/* Interrupts that need more than irq_handler_entry and irq_handler_exit. */
#pragma once

/* None: the timer and the IPIs have an irqaction like any device. */
#define FOR_EACH_VECTOR(X)

/* Whether an IPI is an ordinary handler, inside which ipi_entry tells its reason. */
#define IPIS_ARE_HANDLERS true
