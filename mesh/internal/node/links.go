package node

import (
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const (
	redialPause = 250 * time.Millisecond
	// lingerTime is how long the last messages of a member that has gone are given to arrive.
	lingerTime = 2 * time.Second
	// maxEventsPerStep keeps a member that floods from holding up the others.
	maxEventsPerStep = 256
)

// What a connection is for. It is the first byte of the credential.
const (
	forLink byte = iota + 1
	forPlayer
)

// member is another member, as this one knows it. Of each two, the one that joined later dials the link.
type member struct {
	rendezvous.Member
	link    transport.Conn // nil, or connecting, or linked
	linked  bool
	dialAt  time.Time
	heardAt time.Time // when the link last carried anything, or else when the member was first listed
	unread  int       // the cost of its messages that the game has yet to take
	players []*playerConn

	goneAt         time.Time // zero until it leaves, is kicked or is dropped
	reason         error     // why it has gone
	farewell       *farewell
	added, removed bool // to and from the Network

	holds   position // the checkpoint that it last said it has
	holdsAt time.Time
	base    []byte  // the last checkpoint that came over the link
	standby standby // on the host
}

func (m *member) gone() bool { return !m.goneAt.IsZero() }

func (n *Node) member(id uint32) *member {
	if i := slices.IndexFunc(n.members, func(m *member) bool { return m.ID == id }); i >= 0 {
		return n.members[i]
	}
	return nil
}

func (n *Node) markGone(m *member, reason error) {
	if !m.gone() {
		m.goneAt, m.reason = n.now, reason
	}
}

// updateRoster brings the members into line with the directory's record.
func (n *Node) updateRoster() {
	for _, m := range n.members {
		if n.game.Member(m.ID) == nil {
			n.markGone(m, ErrDropped)
			if m.linked && n.network() > rendezvous.MaxMembers-1 {
				n.unlink(m, m.reason) // The Network has no room to spare for it.
			}
			if !m.linked {
				n.disconnect(m)
			}
		}
	}
	for _, listed := range n.game.Members {
		if listed.ID == n.self.ID || n.member(listed.ID) != nil {
			continue
		}
		n.members = append(n.members, &member{Member: listed, heardAt: n.now})
	}
}

// network returns how many members the Network would have if it took in all those of the record.
func (n *Node) network() int {
	count := len(n.game.Members) - 1
	for _, m := range n.members {
		if !m.removed && n.game.Member(m.ID) == nil {
			count++
		}
	}
	return count
}

// addToNetwork is called again until it works, since the Network may have no room yet.
func (n *Node) addToNetwork(m *member) {
	if !m.added && !m.removed {
		m.added = n.config.Network.Add(m.ID) == nil
	}
}

// disconnect ends all that this member has to do with one that has gone.
func (n *Node) disconnect(m *member) {
	if m.removed {
		return
	}
	n.unlink(m, m.reason)
	for _, p := range m.players {
		p.Close(m.reason)
	}
	m.players, m.removed = nil, true
	n.config.Network.Remove(m.ID)
}

// forgetDeparted lets go of members that neither the directory nor the lineup names any more.
func (n *Node) forgetDeparted() {
	n.members = slices.DeleteFunc(n.members, func(m *member) bool {
		needed := m.ID == n.lineup.Host || n.host != nil && slices.Contains(n.host.required, m.ID)
		if !m.removed || n.game.Member(m.ID) != nil || needed {
			return false
		}
		n.limitEventsOf(m)
		return true
	})
}

func (n *Node) listen() error {
	socket, err := n.config.Network.Listen()
	if err != nil {
		return err
	}
	n.listener, err = udp.NewListener(socket, udp.Config{Key: n.keys.Listen, Admission: transport.Admission{Check: n.admit}})
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	return nil
}

// A credential is a purpose, the dialler's ID, and its signature of those and of the listener's key. It
// travels encrypted to that key, and is of no use at any other.
const credentialHeader = 5

func signedPart(header []byte, listener rendezvous.Key) []byte {
	return slices.Concat([]byte("reckon mesh dial"), header, listener[:])
}

func (n *Node) dial(m *member, purpose byte) (transport.Conn, error) {
	socket, addr, err := n.config.Network.Dial(m.ID)
	if err != nil {
		return nil, err
	}
	header := binary.BigEndian.AppendUint32([]byte{purpose}, n.self.ID)
	credential := slices.Concat(header, ed25519.Sign(n.keys.Dial, signedPart(header, m.ListenKey)))
	return udp.Connect(socket, addr, udp.DialConfig{ServerKey: udp.PublicKey(m.ListenKey), Credential: credential}), nil
}

// admit is the listener's check. The identity that it yields is the credential's header.
func (n *Node) admit(_ context.Context, credential []byte, _ net.Addr) (string, error) {
	if len(credential) != credentialHeader+ed25519.SignatureSize {
		return "", transport.ErrDenied
	}
	header, signature := credential[:credentialHeader], credential[credentialHeader:]
	n.mu.Lock()
	m := n.member(binary.BigEndian.Uint32(header[1:]))
	n.mu.Unlock()
	if m == nil || !ed25519.Verify(m.DialKey[:], signedPart(header, n.self.ListenKey), signature) {
		return "", transport.ErrDenied
	}
	return string(header), nil
}

func (n *Node) accept() {
	for conn, ok := n.listener.Accept(); ok; conn, ok = n.listener.Accept() {
		header := []byte(conn.Identity())
		switch m := n.member(binary.BigEndian.Uint32(header[1:])); {
		case n.departure.err != nil:
			conn.Close(transport.ErrShutdown)
		case m == nil || m.gone():
			conn.Close(transport.ErrDenied)
		case header[0] == forPlayer:
			n.acceptPlayer(m, conn)
		default:
			n.unlink(m, transport.ErrTimeout) // The other end has given the old link up.
			m.link = conn
		}
	}
}

// tend keeps up the link to a member, and takes what has come over it.
func (n *Node) tend(m *member) {
	n.addToNetwork(m)
	if m.link == nil && m.ID < n.self.ID && !m.gone() && n.departure.err == nil && !n.now.Before(m.dialAt) {
		m.link, _ = n.dial(m, forLink) // After a failure it is nil, and is dialled again.
		m.dialAt = n.now.Add(redialPause)
	}
	for i := 0; i < maxEventsPerStep && m.link != nil && m.unread < maxUnread; i++ {
		event, ok := m.link.Receive()
		if !ok {
			break
		}
		n.handleLinkEvent(m, event)
	}
	linger := lingerTime
	if m.linked && m.unread >= maxUnread {
		linger = dropAfter // Its last messages wait for the game to take the earlier ones.
	}
	if m.gone() && n.now.Sub(m.goneAt) > linger {
		n.disconnect(m)
	}
}

func (n *Node) handleLinkEvent(m *member, event transport.Event) {
	var err error
	switch {
	case event.Kind == transport.Closed:
		m.link = nil
		n.unlink(m, event.Err)
		return
	case event.Kind == transport.Connected:
		m.linked = true
		n.emit(Event{Kind: Joined, Member: m.Member})
	case event.Kind != transport.Message:
		err = errors.New("a member sent state")
	case event.Delivery.Channel == ControlChannel:
		err = n.handleControl(m, event.Data, event.Time)
	default:
		n.emit(Event{Kind: Message, Member: m.Member, Data: slices.Clone(event.Data), Delivery: event.Delivery})
	}
	m.heardAt = n.now
	if err != nil {
		n.unlink(m, fmt.Errorf("%w: %w", transport.ErrProtocol, err))
	}
}

// unlink closes the link to a member, if there is one.
func (n *Node) unlink(m *member, reason error) {
	if m.link != nil {
		n.close(m.link, reason)
	}
	if m.linked {
		if m.gone() {
			reason = m.reason
		}
		n.emit(Event{Kind: Left, Member: m.Member, Err: reason})
	}
	m.link, m.linked, m.base = nil, false, nil
	m.standby.linkEnded()
}

// close closes a connection that nobody else reads, and keeps it until it has delivered what it can.
func (n *Node) close(conn transport.Conn, reason error) {
	conn.Close(reason)
	n.closing = append(n.closing, conn)
}

func (n *Node) drainClosing() { n.closing = slices.DeleteFunc(n.closing, drain) }

// drain discards a connection's events, and reports whether the last has come.
func drain(conn transport.Conn) (closed bool) {
	for range maxEventsPerStep {
		if event, ok := conn.Receive(); !ok || event.Kind == transport.Closed {
			return ok
		}
	}
	return false
}
