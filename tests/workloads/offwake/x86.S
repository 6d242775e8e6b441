/* What stacks.c needs and a compiler will not write. It declares and describes each. */

#include <sys/syscall.h>

.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

	.text
function leaf_sleep
	.cfi_startproc
	xor %esi, %esi
	mov $SYS_nanosleep, %eax
	syscall
	ret
	.cfi_endproc
	.size leaf_sleep, . - leaf_sleep

function trap_at_entry
	.cfi_startproc
	ud2
	.cfi_endproc
	.size trap_at_entry, . - trap_at_entry

function dead_end
	push %rbp
	push %rbx
	mov %rsp, %rbx
	and $-64, %rsp
	mov %rsi, %rbp
	call *%rdi
	mov %rbx, %rsp
	pop %rbx
	pop %rbp
	ret
	.size dead_end, . - dead_end

	.section .rodata
	.globl jit_code, jit_code_end
jit_code:
	push %rbp
	mov %rsp, %rbp
	sub $0x4000, %rsp
	mov %rdi, %rax
	mov %rsi, %rdi
	call *%rax
	leave
	ret
jit_code_end:

	.section .note.GNU-stack, "", @progbits
