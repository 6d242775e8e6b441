/* More distinct unwind rules than the kernel's table holds, in functions that never run. */
	.text
	.set size, 16
	.rept 17000
	.cfi_startproc
	.cfi_def_cfa_offset size
	nop
	.cfi_endproc
	.set size, size + 16
	.endr

	.section .note.GNU-stack, "", %progbits
