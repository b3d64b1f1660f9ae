#include "textflag.h"

// func lines(first, last any, extra int)
TEXT ·lines(SB), NOSPLIT, $0-40
	MOVQ first_data+8(FP), AX
	MOVQ last_data+24(FP), BX
	ADDQ extra+32(FP), BX
	LEAQ 4095(AX), CX
	CMPQ BX, CX
	CMOVQHI CX, BX
	ANDQ $~63, AX

next:
	PREFETCHT1 (AX)
	ADDQ $64, AX
	CMPQ AX, BX
	JLS  next
	RET
