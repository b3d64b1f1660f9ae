package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reckon/reckon/transport/udp"
)

func keygen(_ context.Context, e *env) error {
	show := e.flags.Bool("public", false, "make no key: print the public half of the one in FILE")
	operands, err := e.parse(1)
	if err != nil {
		return err
	}
	var key udp.Key
	if *show {
		key, err = udp.LoadKey(operands[0])
	} else {
		key = udp.GenerateKey()
		err = key.Save(operands[0])
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w; -public prints its public half", err)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(e.stdout, key.Public())
	return err
}
