package traverse

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/reckon/reckon/internal/transport/relay"
	"github.com/reckon/reckon/transport"
)

const (
	// MaxSignal is the size in bytes of the largest signal.
	MaxSignal = 2048

	// version is that of signals, and of the datagrams on a path.
	version = 1

	maxRelayed = 2 * relay.MaxServers // on each, an allocation and the one that it has replaced
	maxHosts   = 8
	maxMapped  = 4
)

// signal is one message to another member. It holds all that the sender has to say, so only the
// newest matters.
type signal struct {
	Version int    `json:"version"`
	Seq     uint64 `json:"seq"`               // rises whenever the description changes
	Seen    uint64 `json:"seen,omitzero"`     // the newest Seq that the sender has received
	WantAck bool   `json:"want_ack,omitzero"` // the sender does not know that Seq has arrived
	description
}

// description says how to reach a member.
type description struct {
	RelayOnly   bool             `json:"relay_only,omitzero"`
	SameMachine bool             `json:"same_machine,omitzero"`
	Relayed     []netip.AddrPort `json:"relayed,omitempty"`
	ICE         offer            `json:"ice,omitzero"`
}

// offer is one end of an attempt at a direct route. A candidate is an address and nothing else: it has no
// related address, and no name to resolve.
type offer struct {
	Attempt  uint64           `json:"attempt"` // chosen by the member with the lower ID
	Ufrag    string           `json:"ufrag"`
	Password string           `json:"password"`
	Hosts    []netip.AddrPort `json:"hosts,omitempty"`
	Mapped   []netip.AddrPort `json:"mapped,omitempty"` // as a STUN server sees them
}

var (
	ufragForm    = regexp.MustCompile(`^[A-Za-z0-9+/]{4,64}$`)
	passwordForm = regexp.MustCompile(`^[A-Za-z0-9+/]{22,64}$`)
)

func (s signal) encode() []byte {
	message, _ := json.Marshal(s) // nothing in it can fail
	return message
}

func parseSignal(message []byte) (signal, error) {
	if len(message) > MaxSignal {
		return signal{}, fmt.Errorf("%w: it has %d bytes, which is more than %d", ErrBadSignal, len(message), MaxSignal)
	}
	var s signal
	err := json.Unmarshal(message, &s)
	ice := s.ICE
	switch {
	case s.Version != version && s.Version != 0:
		return signal{}, fmt.Errorf("%w: the other player's paths are of version %d, and these of %d", transport.ErrVersion, s.Version, version)
	case err != nil || s.Version == 0 || s.Seq == 0:
		return signal{}, fmt.Errorf("%w: it is not JSON of the expected form", ErrBadSignal)
	case len(s.Relayed) > maxRelayed || len(ice.Hosts) > maxHosts || len(ice.Mapped) > maxMapped:
		return signal{}, fmt.Errorf("%w: it has too many addresses", ErrBadSignal)
	case slices.ContainsFunc(slices.Concat(s.Relayed, ice.Hosts, ice.Mapped), isMalformed):
		return signal{}, fmt.Errorf("%w: it has an address that is not a plain IP address and port", ErrBadSignal)
	case ice.Attempt != 0 && (!ufragForm.MatchString(ice.Ufrag) || !passwordForm.MatchString(ice.Password)):
		return signal{}, fmt.Errorf("%w: its ICE credentials are not of the required form", ErrBadSignal)
	}
	return s, nil
}

func isMalformed(a netip.AddrPort) bool {
	return !a.IsValid() || a.Port() == 0 || a.Addr().Zone() != "" || a.Addr().Is4In6()
}
