package main

import (
	"strings"
	"unicode"
)

// maxLine is the most characters in a line of chat.
const maxLine = 64

// isText is false for all that a terminal would obey rather than show: escapes, line breaks, and codes
// that reverse the text after them. Other invisible characters are text, such as the joiners in emoji
// and in Persian.
func isText(r rune) bool {
	reverses := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
	return r >= 0 && !reverses && !unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp)
}

// printable drops the characters that are not text.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if isText(r) {
			return r
		}
		return -1
	}, text)
}

// plain turns untrusted text into one printable line.
func plain(text string) string {
	line := []rune(printable(text))
	return string(line[:min(len(line), maxLine)])
}
