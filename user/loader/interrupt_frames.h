/* How interrupts show in a kernel stack. arch/NAME/interrupt_frames.c has the answers. */
#pragma once

#include <stdbool.h>

/*
 * If `function` is where the kernel enters an interrupt: a name for that interrupt, which lasts as
 * long as `function` does. Otherwise NULL.
 */
const char *arch_interrupt_entered_by(const char *function);

/* Whether the frame outside `function` is an interrupted instruction, and no return address. */
bool arch_interrupts_its_caller(const char *function);
