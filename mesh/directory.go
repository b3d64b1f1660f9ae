package mesh

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/proto/printable"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/transport"
)

const (
	// requestTimeout is short, since a request that hangs may be holding up the game.
	requestTimeout = 4 * time.Second
	// enterTimeout leaves a directory's Identify its time.
	enterTimeout = 15 * time.Second
	maxRefusal   = 512
)

// directory is a member's way to its directory, which on a LAN is in the host's process.
type directory struct {
	url        string
	host       string // of url, for the relay
	credential string
	client     http.Client
	local      bool // it is on this machine
}

func newDirectory(d lobby.Directory) (*directory, error) {
	u, err := url.Parse(d.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("%w: %q is not a URL such as https://lobby.example.com", ErrDirectory, d.URL)
	}
	local := ipaddr.IsLocal(u.Hostname())
	if u.Scheme == "http" && !local && !d.AllowInsecure {
		return nil, fmt.Errorf("%w: anyone on the path to %s could read the game's code, and pose as its host. "+
			"Give an https:// URL, or on a network that you trust set lobby.Directory.AllowInsecure", transport.ErrInsecure, u.Host)
	}
	client := *cmp.Or(d.HTTPClient, http.DefaultClient)
	// A redirect could take the secrets from https to http.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &directory{url: u.JoinPath(rendezvous.Path).String(), host: u.Host, credential: d.Credential, client: client, local: local}, nil
}

// call makes one request. Whatever goes wrong on the way is a refusal too.
func (d *directory) call(ctx context.Context, request rendezvous.Request) rendezvous.Reply {
	request.Host = d.host
	timeout, credential := requestTimeout, ""
	switch request.Op {
	case rendezvous.Poll:
		timeout += rendezvous.PollWait
	case rendezvous.Create, rendezvous.Join:
		timeout, credential = enterTimeout, d.credential
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status, body, err := d.post(ctx, request, credential)
	if err != nil {
		return rendezvous.Refuse(rendezvous.Unavailable, fmt.Sprintf("check the network, the URL, and that a directory runs there: %v", err))
	}
	reply, err := parseReply(request, body)
	if err != nil {
		return rendezvous.Refuse(rendezvous.Unavailable, fmt.Sprintf("HTTP %d, and %v", status, err))
	}
	return reply
}

func (d *directory) post(ctx context.Context, request rendezvous.Request, credential string) (status int, body []byte, err error) {
	body, err = json.Marshal(request)
	if err != nil {
		return 0, nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	if credential != "" {
		r.Header.Set("Authorization", "Bearer "+credential)
	}
	response, err := d.client.Do(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, rendezvous.MaxBody))
	return response.StatusCode, body, err
}

// parseReply returns a reply that is a refusal, or else has a valid record of the game that was asked about.
func parseReply(request rendezvous.Request, body []byte) (reply rendezvous.Reply, err error) {
	if json.Unmarshal(body, &reply) != nil || printable.Check("", reply.Error, maxRefusal) != nil {
		return reply, errors.New("the answer is not that of a directory which lets players host")
	}
	if reply.Refusal != "" || request.Op == rendezvous.Send {
		return reply, nil
	}
	code, _ := request.Key()
	if reply.Game == nil || rendezvous.CodeOf(reply.Game.ID) != code || request.Guesses() && reply.Game.Member(reply.Self) == nil {
		return reply, errors.New("the answer is not about this game")
	}
	return reply, reply.Game.Check()
}
