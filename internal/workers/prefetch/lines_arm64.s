#include "textflag.h"

// func lines(first, last any, extra int)
TEXT ·lines(SB), NOSPLIT, $0-40
	MOVD first_data+8(FP), R0
	MOVD last_data+24(FP), R1
	MOVD extra+32(FP), R2
	ADD  R2, R1
	ADD  $4095, R0, R2
	CMP  R2, R1
	CSEL HI, R2, R1, R1
	AND  $~63, R0

next:
	PRFM (R0), PLDL2KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLS  next
	RET
