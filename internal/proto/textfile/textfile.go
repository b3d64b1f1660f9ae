// Package textfile reads the files that people type, or that pass through their editors, so that every
// such format takes the same line ends and byte order marks.
package textfile

import (
	"bytes"
	"errors"
	"strings"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns a file's text without a byte order mark, and with "\n" for each line end. It refuses UTF-16.
func Decode(data []byte) (string, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return "", errors.New("the file is UTF-16: save it as UTF-8")
	}
	return lineEnds.Replace(strings.TrimPrefix(string(data), "\ufeff")), nil
}

// CleanPEM is Decode for keys and certificates. It also removes indentation and blank lines, which a
// pasted key often has, and for which encoding/pem would skip it without a word.
func CleanPEM(data []byte) ([]byte, error) {
	text, err := Decode(data)
	var clean []byte
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			clean = append(append(clean, line...), '\n')
		}
	}
	return clean, err
}

// ScanLines is a bufio.SplitFunc for a stream with any of the line ends that Decode takes.
func ScanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, end == len(data)-1 && data[end] == '\r' && !atEOF: // "\n" may follow
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}
