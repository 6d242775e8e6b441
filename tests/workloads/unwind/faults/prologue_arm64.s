#include "textflag.h"

TEXT ·inPrologue(SB), NOSPLIT|NOFRAME, $0-16
	MOVD p+0(FP), R0
	SUB $32, RSP
	MOVD R30, (RSP)
	MOVD (R0), R0
	ADD $32, RSP
	MOVD R0, ret+8(FP)
	RET
