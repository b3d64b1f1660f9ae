package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/proto/textfile"
)

const (
	commandTimeout = 30 * time.Second
	maxAnswer      = 64 << 20
)

func console(ctx context.Context, e *env) error {
	token := e.flags.String("token", "", "the inspector's `TOKEN`, unless it is in the URL or in $RECKON_TOKEN")
	room := e.flags.String("room", "", "the `ROOM` to act on (default: the first)")
	insecure := e.flags.Bool("allow-insecure", false, "send the token over plain HTTP to another machine, on a network that you trust")
	operands, words, err := e.parseSome(1)
	if err != nil {
		return err
	}
	address := operands[0]
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return fmt.Errorf("%w: give the inspector's URL, such as http://localhost:8080/inspect/", errUsage)
	}
	in := inspector{token: strings.TrimSpace(cmp.Or(*token, u.Query().Get("token"), e.getenv("RECKON_TOKEN"))), room: *room}
	if in.token == "" {
		return fmt.Errorf("%w: give the inspector's token", errUsage)
	}
	if u.Scheme != "https" && !ipaddr.IsLocal(u.Hostname()) && !*insecure {
		return fmt.Errorf("anyone on the path to %s could read the token. Give an https:// URL, or on a network that you trust add -allow-insecure", u.Host)
	}
	u.RawQuery, u.Fragment = "", ""
	in.url = u.JoinPath("command").String()
	if len(words) > 0 {
		return in.run(ctx, e.stdout, "words", words)
	}

	// Reading cannot be interrupted, so its goroutine is abandoned when the context ends.
	done := make(chan error, 1)
	go func() { done <- in.session(ctx, e) }()
	select {
	case err = <-done:
	case <-ctx.Done():
	}
	return err
}

type inspector struct{ url, token, room string }

// session runs the lines of standard input. A script stops at its first failure, and an interactive
// session goes on.
func (in inspector) session(ctx context.Context, e *env) error {
	file, isFile := e.stdin.(*os.File)
	typed := isFile && term.IsTerminal(int(file.Fd()))
	prompt := func() {
		if typed {
			fmt.Fprint(e.stderr, "> ")
		}
	}
	if typed {
		if err := in.run(ctx, e.stdout, "line", "help"); err != nil {
			return err
		}
	}
	lines := bufio.NewScanner(e.stdin)
	lines.Split(textfile.ScanLines)
	prompt()
	for number := 1; lines.Scan(); number++ {
		line, err := textfile.Decode(lines.Bytes())
		if err != nil {
			return err
		}
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			if err := in.run(ctx, e.stdout, "line", line); err != nil && !typed {
				return fmt.Errorf("line %d: %w", number, err)
			} else if err != nil {
				fmt.Fprintln(e.stderr, printable(err.Error()))
			}
		}
		prompt()
	}
	return lines.Err()
}

// run sends a command as a "line" or as "words", and prints the answer.
func (in inspector) run(ctx context.Context, out io.Writer, form string, command any) error {
	body, err := json.Marshal(map[string]any{"room": in.room, form: command})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, in.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+in.token)
	request.Header.Set("Content-Type", "application/json")
	// The token must not follow a redirect.
	client := http.Client{Timeout: commandTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	var answer struct{ Result, Error *string }
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&answer)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return errors.New("the inspector refuses this token")
	case err != nil || answer.Result == nil && answer.Error == nil:
		return fmt.Errorf("%s answers %q, and not as an inspector does: check the URL", in.url, response.Status)
	case answer.Error != nil:
		return errors.New(*answer.Error)
	case *answer.Result != "":
		_, err = fmt.Fprintln(out, printable(strings.TrimRight(*answer.Result, "\n")))
	}
	return err
}
