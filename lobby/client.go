package lobby

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/proto/printable"
	"github.com/reckon/reckon/lobby/internal/wire"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const (
	requestTimeout = 15 * time.Second
	maxReply       = 2 << 20 // a full page, with every character escaped, has under 1 MiB
	maxRefusal     = 512
	maxPages       = 10_000 // twenty times what a full directory has
	busyPause      = time.Second
)

// Directory is the address of a directory, and the settings for talking to it. Both game servers and players
// use it.
type Directory struct {
	// URL is the directory's address, such as "https://lobby.example.com". Over plain http, anyone on the
	// path can replace the servers' keys in its list.
	URL string
	// Credential is the directory's secret, on a game server. On a client, it is whatever the directory's
	// Identify function expects, such as a player's session token, or empty if there is no such function.
	//
	// It is sent only over https, to a directory on loopback, or if AllowInsecure is set. Otherwise a
	// request that needs it fails with transport.ErrInsecure, and nothing is sent.
	Credential string
	// HTTPClient makes the requests. Nil means http.DefaultClient.
	HTTPClient *http.Client
	// AllowInsecure lets the credential be sent over plain http. Set it only on a network that you trust.
	AllowInsecure bool
}

// List yields the servers that match the filter. It fetches them a page at a time, as the loop goes on. A
// server that stays listed and matching throughout is yielded exactly once, even if others come and go. If
// there is an error, it is yielded last.
func (d Directory) List(ctx context.Context, f Filter) iter.Seq2[Server, error] {
	return func(yield func(Server, error) bool) {
		if err := d.list(ctx, wire.Filter(f), yield); err != nil {
			yield(Server{}, fmt.Errorf("lobby: list: %w", err))
		}
	}
}

func (d Directory) list(ctx context.Context, f wire.Filter, yield func(Server, error) bool) error {
	if err := f.Check(); err != nil {
		return err
	}
	d.Credential = "" // listing is open to all
	q := wire.Query{Filter: f, Limit: wire.MaxPage}
	for range maxPages {
		var page wire.Page
		if err := d.call(ctx, http.MethodGet, wire.ServersPath, q.Encode(), nil, &page); err != nil {
			return err
		}
		if page.Servers == nil {
			return errors.New("the answer has no list: is that a directory's URL?")
		}
		for _, s := range page.Servers {
			if err := s.Check(); err != nil {
				return fmt.Errorf("the directory lists a server that is not valid: %w", err)
			}
			if !yield(fromWire(s), nil) {
				return nil
			}
		}
		if page.Next == "" {
			return nil
		}
		if page.Next <= q.After {
			break
		}
		q.After = page.Next
	}
	return errors.New("the directory's pages do not end")
}

// Dial gets a ticket for a server that List yielded, and connects with it over UDP.
func (d Directory) Dial(ctx context.Context, s Server) (transport.Conn, error) {
	config, err := d.Ticket(ctx, s)
	if err != nil {
		return nil, err
	}
	return udp.Dial(ctx, s.URL(), config)
}

// Ticket returns the settings with which to dial s. They pin the server's key, and have a ticket as the
// credential. The ticket is text, and works with any transport. Use it at once, because it can be used only
// one time, and expires after 15 to 30 seconds.
//
// It fails with [ErrNotListed], or with transport.ErrDenied if the directory does not know the player.
func (d Directory) Ticket(ctx context.Context, s Server) (udp.DialConfig, error) {
	var reply wire.TicketReply
	if err := d.call(ctx, http.MethodPost, wire.TicketsPath, "", wire.TicketRequest{Addr: s.Addr, Key: wire.Key(s.Key)}, &reply); err != nil {
		return udp.DialConfig{}, fmt.Errorf("lobby: ticket for %q: %w", s.Name, err)
	}
	return udp.DialConfig{ServerKey: s.Key, Credential: []byte(reply.Ticket)}, nil
}

// call makes one request, and repeats it while the directory asks for a slower pace.
func (d Directory) call(ctx context.Context, method, path, query string, request, reply any) error {
	u, err := url.Parse(d.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return fmt.Errorf("%q is not a directory's URL, such as https://lobby.example.com", d.URL)
	}
	if err := wire.CheckCredential(d.Credential); err != nil {
		return err
	}
	if (d.Credential != "" || u.User != nil) && u.Scheme == "http" && !ipaddr.IsLocal(u.Hostname()) && !d.AllowInsecure {
		return fmt.Errorf("%w: anyone on the path to %s could read the credential. "+
			"Give an https:// URL, or on a network that you trust set lobby.Directory.AllowInsecure", transport.ErrInsecure, u.Host)
	}
	u = u.JoinPath(path)
	u.RawQuery = query
	var body []byte
	if request != nil {
		body, err = json.Marshal(request)
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		status, answer, err := d.exchange(ctx, method, u.String(), body)
		switch {
		case err != nil:
			return err
		case status == http.StatusTooManyRequests && sleep(ctx, busyPause):
			continue
		case status != http.StatusOK:
			return refusal(status, answer)
		case json.Unmarshal(answer, reply) != nil:
			return fmt.Errorf("%s does not answer as a directory does", u.Host)
		}
		return nil
	}
}

func (d Directory) exchange(ctx context.Context, method, target string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if d.Credential != "" {
		request.Header.Set("Authorization", "Bearer "+d.Credential)
	}
	// A redirect could take the credential from https to http, or turn a PUT into a GET.
	client := *cmp.Or(d.HTTPClient, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if len(answer) > maxReply {
		err = fmt.Errorf("the answer has more than %d bytes", maxReply)
	}
	return response.StatusCode, answer, err
}

func refusal(status int, answer []byte) error {
	var r wire.Refusal
	if json.Unmarshal(answer, &r) != nil || r.Error == "" || printable.Check("", r.Error, maxRefusal) != nil {
		return fmt.Errorf("HTTP %d %s, in place of a directory's answer", status, http.StatusText(status))
	}
	switch status {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w: %s", transport.ErrDenied, r.Error)
	case http.StatusGone:
		return ErrNotListed
	}
	return fmt.Errorf("%s (HTTP %d)", r.Error, status)
}
