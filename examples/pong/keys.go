package main

import (
	"bufio"
	"context"
	"io"
)

// Keys are runes. Those that are not characters are negative.
const (
	keyUp rune = -1 - iota
	keyDown
	keyOther

	keyInterrupt = 0x03
	keyEnter     = '\r'
	keyEscape    = 0x1b
	keyBackspace = 0x7f
)

// readKeys yields what is typed, and is closed when the input ends.
func readKeys(ctx context.Context, in io.Reader) <-chan rune {
	keys := make(chan rune)
	go func() {
		defer close(keys)
		r := bufio.NewReader(in)
		for key, err := readKey(r); err == nil; key, err = readKey(r) {
			select {
			case keys <- key:
			case <-ctx.Done():
				return
			}
		}
	}()
	return keys
}

func readKey(r *bufio.Reader) (rune, error) {
	key, _, err := r.ReadRune()
	switch {
	case key == '\n':
		return keyEnter, nil
	case key == '\b':
		return keyBackspace, nil
	case key != keyEscape || r.Buffered() == 0: // a sequence arrives all at once
		return key, err
	}
	if next, _ := r.Peek(1); next[0] != '[' && next[0] != 'O' {
		return keyEscape, nil
	}
	_, _ = r.Discard(1) // it is buffered
	for {
		switch last, err := r.ReadByte(); {
		case last == 'A':
			return keyUp, nil
		case last == 'B':
			return keyDown, nil
		case last >= '@' || err != nil:
			return keyOther, err
		}
	}
}
