/* What odd.c needs and a compiler will not write. It declares and describes each. */

.macro label name
	.globl \name
\name:
.endm

.macro relay
	mov x9, x0
	mov x0, x1
	blr x9
.endm

	.text
	.balign 4
	.type misleading, %function
label misleading
	stp x19, x30, [sp, #-16]!
	mov x9, sp
	ldr x19, [sp, #8]
	str x1, [x9, #8]
	blr x0
	mov x9, sp
	str x19, [x9, #8]
	ldp x19, x30, [sp], #16
	ret
	.size misleading, . - misleading

	.type start_on_stack, %function
label start_on_stack
	mov sp, x1
	mov x30, #0
	br x0
	.size start_on_stack, . - start_on_stack

	.section .rodata
	.balign 4
label jit_start
	.fill 4, 4, 0
/* The frames of HotSpot's compilers, with and without -XX:+PreserveFramePointer. */
label jit_keeping
	sub sp, sp, #0x30
	stp x29, x30, [sp, #0x20]
	add x29, sp, #0x20
	.rept 75
	nop
	.endr
	relay
	ldp x29, x30, [sp, #0x20]
	add sp, sp, #0x30
	ret
label jit_omitting
	sub sp, sp, #0x30
	stp x29, x30, [sp, #0x20]
	relay
	ldp x29, x30, [sp, #0x20]
	add sp, sp, #0x30
	ret
/* It ends as Python's trampolines do. */
label jit_thunk
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	relay
	ldp x29, x30, [sp], #16
	ret
label jit_end

	.section .note.GNU-stack, "", %progbits
