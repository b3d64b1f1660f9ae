package web

import (
	"context"
	"fmt"
	"sync"
	"syscall/js"

	"github.com/reckon/reckon/internal/transport/outbox"
	"github.com/reckon/reckon/transport"
)

// statusAborted closes a socket so that the server sees a timeout. A page cannot break its socket, and of
// the standard statuses it may send only those that mean a goodbye.
const statusAborted = 4000

var uint8Array = js.Global().Get("Uint8Array")

// browserSocket is the browser's WebSocket. Package websocket wraps that too, but it drops the last
// messages and the status of a socket that closes, and links net/http.
type browserSocket struct {
	ws       js.Value
	removals []func()      // of its event listeners
	changed  chan struct{} // signalled by each event

	mu      sync.Mutex
	opened  bool
	packets [][]byte // received, and not yet read
	room    int      // bytes left for those
	err     error    // follows the last of them
}

// newBrowserSocket starts to open a socket. A page cannot stop reading one, so a server that sends more
// than room bytes which have not been read is cut off.
func newBrowserSocket(address string, room int) (s *browserSocket, err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case js.Error:
			err = thrown
			if thrown.Get("name").String() == "SecurityError" {
				err = fmt.Errorf("%w: %w", transport.ErrInsecure, thrown) // such as ws:// from a page on https
			}
		default:
			panic(thrown)
		}
	}()
	s = &browserSocket{ws: js.Global().Get("WebSocket").New(address), changed: make(chan struct{}, 1), room: room}
	s.ws.Set("binaryType", "arraybuffer")
	s.listen(s.ws, "open", func(js.Value) { s.opened = true })
	s.listen(s.ws, "message", func(event js.Value) { s.receive(event.Get("data")) })
	s.listen(s.ws, "close", func(event js.Value) {
		status := event.Get("code").Int()
		s.fail(closedWith(status, fmt.Errorf("the WebSocket closed with status %d", status)))
	})
	return s, nil
}

// listen handles an event until the socket is aborted. handle runs with mu held, and must not wait for
// another event.
func (s *browserSocket) listen(target js.Value, name string, handle func(event js.Value)) {
	listener := js.FuncOf(func(_ js.Value, args []js.Value) any {
		s.mu.Lock()
		defer s.mu.Unlock()
		handle(args[0])
		signal(s.changed)
		return nil
	})
	target.Call("addEventListener", name, listener)
	s.removals = append(s.removals, func() {
		target.Call("removeEventListener", name, listener)
		listener.Release()
	})
}

func (s *browserSocket) receive(data js.Value) {
	if s.err != nil {
		return
	}
	if data.Type() == js.TypeString {
		s.fail(errTextPacket)
		return
	}
	switch size := data.Get("byteLength").Int(); {
	case size > maxPacket:
		s.fail(errLongPacket)
	case size+outbox.Overhead > s.room:
		s.fail(violation("the server has sent far more than was acknowledged"))
	default:
		packet := make([]byte, size)
		js.CopyBytesToGo(packet, uint8Array.New(data))
		s.packets = append(s.packets, packet)
		s.room -= size + outbox.Overhead
	}
}

// fail sets the error that follows the packets, unless there is one.
func (s *browserSocket) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// await waits until try reports true, the socket fails or ctx ends. try runs with mu held.
func (s *browserSocket) await(ctx context.Context, try func() bool) error {
	for {
		s.mu.Lock()
		done, err := try(), s.err
		s.mu.Unlock()
		if done {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", transport.ErrTimeout, ctx.Err())
		}
	}
}

func (s *browserSocket) ReadPacket(ctx context.Context, use func([]byte)) error {
	var packet []byte
	err := s.await(ctx, func() bool {
		if len(s.packets) == 0 {
			return false
		}
		packet = s.packets[0]
		s.packets[0], s.packets = nil, s.packets[1:]
		s.room += len(packet) + outbox.Overhead
		return true
	})
	if err == nil {
		use(packet)
	}
	return err
}

// WritePacket never waits. The session's window bounds what the browser has to buffer.
func (s *browserSocket) WritePacket(_ context.Context, packet []byte) error {
	const open = 1
	if s.ws.Get("readyState").Int() != open {
		return fmt.Errorf("%w: the WebSocket has closed", transport.ErrTimeout)
	}
	data := uint8Array.New(len(packet))
	js.CopyBytesToJS(data, packet)
	s.ws.Call("send", data)
	return nil
}

func (s *browserSocket) Abort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, remove := range s.removals {
		remove()
	}
	s.removals, s.packets = nil, nil
	s.ws.Call("close", statusAborted)
	s.fail(transport.ErrClosed)
	signal(s.changed)
}
