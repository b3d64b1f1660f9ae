package gen

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// maxIdentifier is the most characters that an identifier keeps of a name.
const maxIdentifier = 64

// quote returns a string literal of TypeScript or C#. It is all ASCII, and has nothing that could end a
// line, a comment or a script element, so it is safe in those too.
func quote(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < ' ' || unit > '~' || strings.ContainsRune(`"\*<>&`, rune(unit)) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		} else {
			b.WriteByte(byte(unit))
		}
	}
	b.WriteByte('"')
	return b.String()
}

// pascalCase returns the letters and digits of a name, with each word capitalized: "fire-ball" gives
// "FireBall". The result is an identifier, and cannot be a keyword, since those are in lower case.
func pascalCase(name string) string {
	var runes []rune
	startsWord := true
	for _, r := range name {
		// C# takes no letter that needs two UTF-16 units.
		isLetter := r <= 0xffff && unicode.In(r, unicode.Lu, unicode.Ll, unicode.Lo)
		kept := isLetter || r >= '0' && r <= '9'
		if kept && startsWord {
			r = unicode.ToUpper(r)
		}
		if kept && len(runes) < maxIdentifier {
			runes = append(runes, r)
		}
		startsWord = !kept
	}
	if len(runes) == 0 || runes[0] <= '9' {
		return "X" + string(runes)
	}
	return string(runes)
}

// namer hands out the identifiers of one scope. It holds, for each that is taken, the last number that
// was tried after it.
type namer map[string]int

// newNamer returns a namer that never hands out the reserved identifiers.
func newNamer(reserved ...string) namer {
	n := namer{}
	for _, identifier := range reserved {
		n[identifier] = 1
	}
	return n
}

// take returns a name in Pascal case, with a number after it if that is taken.
func (n namer) take(name string) string {
	base := pascalCase(name)
	identifier := base
	for n[identifier] > 0 {
		n[base]++
		identifier = base + strconv.Itoa(n[base])
	}
	n[identifier] = 1
	return identifier
}
