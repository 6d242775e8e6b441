#include "loader/interrupt_frames.h"

#include "base/util.h"

/* Every handler has a tracepoint and a name here; what remains is the work on the way out. */
const char *arch_interrupt_entered_by(const char *function)
{
	static const char *const entries[] = { "gic_handle_irq", "do_interrupt_handler",
					       "el0_interrupt", "el1_interrupt" };

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (streq(function, entries[i]))
			return "exit";
	return NULL;
}

bool arch_interrupts_its_caller(const char *function)
{
	return after_prefix(function, "el1h_64_") && !strstr(function, "_handler");
}
