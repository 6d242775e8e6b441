/* What odd.c needs and a compiler will not write. It declares and describes each. */

.macro label name
	.globl \name
\name:
.endm

.macro relay
	mov %rdi, %rax
	mov %rsi, %rdi
	call *%rax
.endm

	.text
	.type misleading, @function
label misleading
	push %rbx
	mov %rsp, %rbx
	lea -32(%rsp), %rax
	mov %rsi, 8(%rax)
	xchg %rax, %rsp
	call *%rdi
	xchg %rbx, %rsp
	pop %rbx
	ret
	.size misleading, . - misleading

	.type start_on_stack, @function
label start_on_stack
	mov %rsi, %rsp
	push $0
	jmp *%rdi
	.size start_on_stack, . - start_on_stack

	.section .rodata
label jit_start
	.fill 16, 1, 0xcc
/* The frames of HotSpot's compilers, with and without -XX:+PreserveFramePointer. */
label jit_keeping
	push %rbp
	mov %rsp, %rbp
	sub $0x20, %rsp
	.fill 300, 1, 0x90
	relay
	add $0x20, %rsp
	pop %rbp
	ret
label jit_omitting
	push %rbp
	sub $0x20, %rsp
	relay
	add $0x20, %rsp
	pop %rbp
	ret
/* It ends as Python's trampolines do. */
label jit_thunk
	sub $8, %rsp
	relay
	add $8, %rsp
	ret
label jit_end

	.section .note.GNU-stack, "", @progbits
