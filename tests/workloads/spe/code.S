/* PREFIX_0 and so on, never run. Function N has lines 10N+1 and 10N+2 of code.c, half of it each. */
#include "code.h"

	.file 1 "code.c"
	.text
	.altmacro

	.macro function prefix, number
	.globl \prefix\()_\number
	.type \prefix\()_\number, STT_FUNC
\prefix\()_\number:
	.loc 1 \number\()1
	nop
	.balign FUNCTION_SIZE / 2
	.loc 1 \number\()2
	nop
	.balign FUNCTION_SIZE
	.size \prefix\()_\number, FUNCTION_SIZE
	.endm

	.balign FUNCTION_SIZE
	.set next, 0
	.rept FUNCTIONS
	function PREFIX, %next
	.set next, next + 1
	.endr

	.section .note.GNU-stack, ""
