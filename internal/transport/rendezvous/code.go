package rendezvous

import (
	"encoding/base32"
	"fmt"
	"strings"
	"unicode"
)

const (
	// alphabet is Crockford's base 32, which leaves out the letters that are taken for digits.
	alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	// codeLength characters hold 50 bits.
	codeLength = 10
)

var (
	encoding   = base32.NewEncoding(alphabet)
	lookAlikes = strings.NewReplacer("O", "0", "I", "1", "L", "1")
)

// CodeOf returns the code of the game with an ID, as in "7KQ2M-X94TD".
func CodeOf(id Key) string { return group(encoding.EncodeToString(id[:])[:codeLength]) }

func group(code string) string { return code[:codeLength/2] + "-" + code[codeLength/2:] }

// ParseCode returns a code as CodeOf writes it, from one as a player may type or paste it.
func ParseCode(text string) (string, error) {
	code := lookAlikes.Replace(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.In(r, unicode.Pd, unicode.Cf) { // dashes, and what is invisible
			return -1
		}
		return unicode.ToUpper(r)
	}, text))
	for _, r := range code {
		if !strings.ContainsRune(alphabet, r) {
			return "", fmt.Errorf("a code cannot contain %q", r)
		}
	}
	if len(code) != codeLength {
		return "", fmt.Errorf("a code has %d letters and digits, and this has %d", codeLength, len(code))
	}
	return group(code), nil
}
