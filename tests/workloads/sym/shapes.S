/* Never run: a library of awkward symbols, assembled for both architectures. */
#ifdef __aarch64__
#define CALL bl
#define PADDING .rept 4; nop; .endr
#else
#define CALL call
#define PADDING .rept 16; nop; .endr
#endif

	.text
	.globl unsized, sized, __sized, sized64
	.type unsized, %function
unsized:
	.cfi_startproc
	PADDING
	.cfi_endproc

	/* At unsized+16: a function whose symbol was stripped. */
	.cfi_startproc
	PADDING
	.cfi_endproc

	.type __sized, %function
	.type sized, %function
	.type sized64, %function
__sized:
sized:
sized64:
	PADDING
inner_label:
	PADDING
	.size __sized, . - __sized
	.size sized, . - sized
	.size sized64, . - sized64

	/* At sized+32: data and then code, which arm64 marks with $d and $x. */
	.quad 0, 0
	PADDING

untyped:
	CALL first_import
	CALL _ZN4shop6importEi
	CALL last_import
