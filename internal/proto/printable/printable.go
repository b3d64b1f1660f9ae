// Package printable checks text that one player chooses and another is shown.
package printable

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Check refuses text that is too long, or that has control characters which a terminal or a log
// would act on.
func Check(what, text string, limit int) error {
	if len(text) > limit {
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(text), limit)
	}
	if !utf8.ValidString(text) {
		return fmt.Errorf("%s is not UTF-8", what)
	}
	for _, r := range text {
		// unicode.IsGraphic would give different answers on ends built with different versions of
		// Unicode.
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return fmt.Errorf("%s holds %U, which is not printable", what, r)
		}
	}
	return nil
}
