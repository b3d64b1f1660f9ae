package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/gen"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/replica"
)

// generate has a subcommand for each of gen.Languages.
func generate(ctx context.Context, e *env) error {
	var subcommands []command
	for _, language := range gen.Languages {
		subcommands = append(subcommands, command{language.Name, "ADDRESS", language.Summary, func(ctx context.Context, e *env) error {
			return generateIn(ctx, e, language)
		}})
	}
	return e.runOneOf(ctx, "language", subcommands)
}

func generateIn(ctx context.Context, e *env, language gen.Language) error {
	server := newJoinFlags(e)
	file := e.flags.String("o", "", "write to `FILE`, which a failure leaves as it was (default: the standard output)")
	generator := language.Setup(e.flags)
	operands, err := e.parse(1)
	if err != nil {
		return err
	}
	welcome, err := fetchWelcome(ctx, server, operands[0])
	if err != nil {
		return err
	}
	source, err := generator.Generate(welcome.Schema)
	if err != nil {
		return err
	}
	if *file == "" {
		_, err = e.stdout.Write(source)
		return err
	}
	return replaceGenerated(*file, source)
}

// fetchWelcome joins a server for as long as its welcome takes, and asks for no state.
func fetchWelcome(ctx context.Context, server joinFlags, address string) (*wire.Welcome, error) {
	ctx, cancel := withJoinTimeout(ctx, address)
	defer cancel()
	conn, err := server.connect(ctx, address)
	if err != nil {
		return nil, err
	}
	c := (*client.Client)(replica.NewClient(conn, entity.NewSchema(""), replica.ClientConfig{Room: *server.room, Loads: true}))
	defer func() { hangUp(c.Conn()) }() // which is not conn, if a cluster has redirected the client
	if err := c.Wait(ctx); err != nil {
		return nil, err
	}
	return c.Welcome(), nil
}

// replaceGenerated writes a file whole or not at all, and never in place of one that a person wrote. It
// leaves a file that is up to date untouched, so that nothing is built again.
func replaceGenerated(path string, source []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	old, err := os.ReadFile(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), source): // Git on Windows changes line ends.
		return nil
	case len(bytes.TrimSpace(old)) > 0 && !bytes.Contains(old, []byte(gen.Header)):
		return fmt.Errorf("%s was not written by this command: choose another file, or remove that one", path)
	}
	temporary := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, source, 0o666); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return os.Rename(temporary, path)
}
