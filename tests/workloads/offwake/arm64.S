/* What stacks.c needs and a compiler will not write. It declares and describes each. */

#include <sys/syscall.h>

.macro function name
	.globl \name
	.type \name, %function
\name:
.endm

	.text
	.balign 4
function leaf_sleep
	.cfi_startproc
	mov x1, #0
	mov x8, #SYS_nanosleep
	svc #0
	ret
	.cfi_endproc
	.size leaf_sleep, . - leaf_sleep

function trap_at_entry
	.cfi_startproc
	udf #0
	.cfi_endproc
	.size trap_at_entry, . - trap_at_entry

function dead_end
	stp x29, x30, [sp, #-16]!
	str x19, [sp, #-16]!
	mov x19, sp
	and sp, x19, #-64
	mov x29, x1
	blr x0
	mov sp, x19
	ldr x19, [sp], #16
	ldp x29, x30, [sp], #16
	ret
	.size dead_end, . - dead_end

	.section .rodata
	.balign 4
	.globl jit_code, jit_code_end
jit_code:
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	sub sp, sp, #0x4000
	mov x9, x0
	mov x0, x1
	blr x9
	mov sp, x29
	ldp x29, x30, [sp], #16
	ret
jit_code_end:

	.section .note.GNU-stack, "", %progbits
