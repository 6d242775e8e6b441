#include "loader/interrupt_frames.h"

#include "base/util.h"

const char *arch_interrupt_entered_by(const char *function)
{
	const char *entry = after_prefix(function, "asm_")	    ?:
				    after_prefix(function, "fred_") ?:
								      function;

	return streq(entry, "common_interrupt") ? "device" : after_prefix(entry, "sysvec_");
}

bool arch_interrupts_its_caller(const char *function)
{
	return after_prefix(function, "asm_");
}
