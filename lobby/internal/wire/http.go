package wire

import (
	"errors"
	"strings"
)

// A directory's paths, below its URL.
const (
	ServersPath = "/v1/servers"
	TicketsPath = "/v1/tickets"
)

// Heartbeat registers a server, renews it, or with DELETE removes it.
type Heartbeat struct {
	Server Server `json:"server"`
	// Run is drawn at each registration, and Clock is the milliseconds since. Tickets are made out
	// in these terms, so they die with the process, and no two machines need agree on the time.
	Run   Key    `json:"run"`
	Clock uint64 `json:"clock_ms"`
}

// Check returns the first reason for which a heartbeat cannot be taken.
func (h *Heartbeat) Check() error {
	if h.Run == (Key{}) || h.Clock >= 1<<53 {
		return errors.New("a heartbeat needs a run that is not zero, and a clock below 2^53")
	}
	return h.Server.Check()
}

// Lease answers a heartbeat.
type Lease struct {
	TicketKey Key   `json:"ticket_key"`
	Renew     int64 `json:"renew_ms"`
}

// Page answers a Query. It is the last if Next is empty, and only then, however short it is.
type Page struct {
	Servers []Server `json:"servers"`
	Next    string   `json:"next,omitempty"`
}

// TicketRequest names a server as it was listed.
type TicketRequest struct {
	Addr string `json:"addr"`
	Key  Key    `json:"key"`
}

// TicketReply answers a TicketRequest.
type TicketReply struct {
	Ticket string `json:"ticket"`
}

// Refusal is the body of an error.
type Refusal struct {
	Error string `json:"error"`
}

// CheckCredential refuses what a header would not carry unchanged. It never quotes the secret.
func CheckCredential(credential string) error {
	if strings.ContainsFunc(credential, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the credential holds a space, a line break or a character beyond ASCII")
	}
	return nil
}
