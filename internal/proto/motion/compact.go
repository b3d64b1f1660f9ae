package motion

import "github.com/reckon/reckon/internal/proto/bitio"

// CompactCode returns the bits of key as a compact keyframe from base, or zero if it cannot be one or
// is too long for a Code.
func CompactCode(key, base *Key) bitio.Code {
	if !Follows(key, base) {
		return 0
	}
	code, n := compact(residual(key, base, 0), residual(key, base, 1), residual(key, base, 2))
	if n > bitio.MaxCodeBits {
		return 0
	}
	return bitio.NewCode(code, n)
}

// residual is one axis of Residual. key lies on the grid, so rounding the difference is rounding the
// prediction.
func residual(key, base *Key, axis int) int64 {
	apart := int64(base.axisAt(axis, key.Tick)) - int64(key.Pos[axis])
	if apart == 0 {
		return 0
	}
	return -divide(apart, int64(base.Style.Grid))
}
