/* How interrupts show in a kernel stack. arch/NAME/interrupt_frames.c has the answers. */
#pragma once

/*
 * If `function` is where the kernel enters an interrupt: a name for that interrupt, which lasts as
 * long as `function` does. Otherwise NULL.
 */
const char *arch_interrupt_entered_by(const char *function);
