// Package bus connects to NATS with JetStream: to a server that it starts in this process, or to
// an existing one.
package bus

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
)

const (
	startTimeout  = 30 * time.Second
	reconnectWait = 100 * time.Millisecond
	// A NATS server that falls silent is given up after three pings, for the next in the URL.
	pingInterval = time.Second
	// A write that the socket does not take holds up every other call, and the pings too.
	writeTimeout = 3 * time.Second
	warnInterval = 10 * time.Second
)

// Config says where NATS is. The zero value starts one on a free loopback port, which forgets
// everything when it closes.
type Config struct {
	// URL names an existing NATS, or several with commas between. Without it, one is embedded.
	URL string
	// CredsFile is the path of a .creds file for URL.
	CredsFile string
	// Token is presented to URL, or demanded by the embedded server.
	Token string
	// Listen is the embedded server's "ip:port". Beyond loopback it needs a Token.
	Listen string
	// Dir is where the embedded server keeps its data. Without it, a temporary directory is used.
	Dir string
}

// Bus is a connection that reconnects for good. While it is down, sending fails at once instead of
// being buffered, so that nothing stale is written later.
type Bus struct {
	Conn *nats.Conn
	JS   jetstream.JetStream

	url       string
	embedded  *server.Server
	temporary string
}

// Open connects, after starting the embedded server if there is to be one.
func Open(config Config) (_ *Bus, err error) {
	b := &Bus{url: config.URL}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("NATS: %w", err), b.Close())
		}
	}()
	options := []nats.Option{
		nats.Name("reckon"), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.ReconnectBufSize(-1),
		nats.ReconnectJitter(reconnectWait, reconnectWait), nats.PingInterval(pingInterval), nats.Timeout(5 * time.Second),
		nats.FlusherTimeout(writeTimeout), nats.ReconnectOnFlusherError(), nats.ErrorHandler(warner(slog.Default())),
		nats.IgnoreAuthErrorAbort(), // or two refusals would close it, though the .creds file may yet be renewed
	}
	if config.Token != "" {
		options = append(options, nats.Token(config.Token))
	}
	if config.CredsFile != "" {
		options = append(options, nats.UserCredentials(config.CredsFile))
	}
	switch {
	case config.URL == "" && config.CredsFile != "":
		return nil, errors.New("NATS credentials apply only to an existing NATS server: give its URL too")
	case config.URL == "":
		if err := b.embed(config); err != nil {
			return nil, err
		}
		options = append(options, nats.InProcessServer(b.embedded))
	case config.Listen != "" || config.Dir != "":
		return nil, errors.New("give either the URL of an existing server, or an address and a directory for an embedded one")
	}
	b.Conn, err = nats.Connect(b.url, options...)
	if err != nil {
		return nil, err
	}
	b.JS, err = jetstream.New(b.Conn)
	return b, err
}

func (b *Bus) embed(config Config) error {
	listen, err := netip.ParseAddrPort(cmp.Or(config.Listen, "127.0.0.1:0"))
	if err != nil {
		return fmt.Errorf("the address to listen on: %w", err)
	}
	if !listen.Addr().IsLoopback() && config.Token == "" {
		return fmt.Errorf("anyone who reaches %v could read and change everything: set a token", listen)
	}
	if config.Dir == "" {
		b.temporary, err = os.MkdirTemp("", "reckon-nats-")
		if err != nil {
			return err
		}
	}
	b.embedded, err = server.NewServer(&server.Options{
		Host: listen.Addr().String(), Port: cmp.Or(int(listen.Port()), server.RANDOM_PORT), Authorization: config.Token,
		JetStream: true, StoreDir: cmp.Or(config.Dir, b.temporary), NoSigs: true,
		SyncAlways: config.Dir != "", // or a power cut could undo two minutes of acknowledged writes
	})
	if err != nil {
		return err
	}
	log := &startLog{fatal: make(chan error, 1)}
	b.embedded.SetLogger(log, false, false)
	b.embedded.Start()
	for deadline := time.Now().Add(startTimeout); !b.embedded.ReadyForConnections(50 * time.Millisecond); {
		if len(log.fatal) > 0 {
			return <-log.fatal
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the embedded server was not ready in %v", startTimeout)
		}
	}
	b.url = b.embedded.ClientURL()
	return nil
}

// LogTo says where the errors go that answer no call, such as a refused permission.
func (b *Bus) LogTo(log *slog.Logger) { b.Conn.SetErrorHandler(warner(log)) }

func warner(log *slog.Logger) nats.ErrHandler {
	sometimes := &rate.Sometimes{Interval: warnInterval}
	return func(_ *nats.Conn, _ *nats.Subscription, err error) {
		sometimes.Do(func() { log.Warn("reckon: the connection to NATS has a problem", "error", err) })
	}
}

// URL returns the address at which other processes reach the same NATS.
func (b *Bus) URL() string { return b.url }

// Close disconnects, and stops the embedded server.
func (b *Bus) Close() error {
	if b.Conn != nil {
		b.Conn.Close()
	}
	if b.embedded != nil {
		b.embedded.Shutdown()
		b.embedded.WaitForShutdown()
	}
	return os.RemoveAll(b.temporary)
}

// startLog is a log that keeps only why the embedded server could not start.
type startLog struct{ fatal chan error }

func (l *startLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
func (*startLog) Noticef(string, ...any) {}
func (*startLog) Warnf(string, ...any)   {}
func (*startLog) Errorf(string, ...any)  {}
func (*startLog) Debugf(string, ...any)  {}
func (*startLog) Tracef(string, ...any)  {}
