#include "textflag.h"

TEXT ·inPrologue(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ p+0(FP), AX
	ADJSP $16
	MOVQ (AX), AX
	ADJSP $-16
	MOVQ AX, ret+8(FP)
	RET
