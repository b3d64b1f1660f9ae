package mesh

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

// On a LAN the host is its game's directory, over HTTPS with a key made for the game. It announces that
// key together with a proof that it knows the code. A player who has the code then knows which key to pin,
// and one who has not learns nothing from the announcement.

const (
	lanGame  = "reckon-mesh"
	proofTag = "proof"
)

func proof(code string, key udp.PublicKey) string {
	mac := hmac.New(sha256.New, []byte(code))
	mac.Write(key[:])
	return hex.EncodeToString(mac.Sum(nil))
}

func onLoopback(lan lobby.LAN) bool {
	addr, _ := netip.ParseAddrPort(lan.Addr)
	return addr.Addr().IsLoopback()
}

// serveLAN starts and announces the directory of one game.
func serveLAN(lan lobby.LAN, code string) (_ *directory, stop func(), err error) {
	public, private, _ := ed25519.GenerateKey(nil) // it cannot fail
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, nil, err
	}
	addr := ":0"
	if onLoopback(lan) {
		addr = "127.0.0.1:0"
	}
	listener, err := tls.Listen("tcp4", addr, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}})
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrLAN, err)
	}
	server := &http.Server{
		Handler: rendezvous.NewSingleGame(), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ReadTimeout: 2 * rendezvous.PollWait, WriteTimeout: 2 * rendezvous.PollWait, MaxHeaderBytes: 16 << 10,
	}
	go func() { _ = server.Serve(listener) }() // It returns when the server is closed.

	key, listing := udp.PublicKey(public), new(lobby.Listing)
	stop = func() { _, _ = listing.Close(), server.Close() } // Neither has anything to lose.
	err = listing.Set(lobby.Server{Name: "A game", Game: lanGame, Addr: listener.Addr().String(), Key: key, Tags: map[string]string{proofTag: proof(code, key)}})
	if err == nil {
		err = listing.Announce(lan)
	}
	if err != nil {
		stop()
		return nil, nil, fmt.Errorf("%w: %w", ErrLAN, err)
	}
	return lanDirectory(lan, fmt.Sprint("127.0.0.1:", listener.Addr().(*net.TCPAddr).Port), key), stop, nil
}

// findOnLAN returns the directory of the host that knows a code.
func findOnLAN(ctx context.Context, lan lobby.LAN, code string) (*directory, error) {
	for server, err := range lan.List(ctx, lobby.Filter{Game: lanGame}) {
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrLAN, err)
		}
		if hmac.Equal([]byte(server.Tags[proofTag]), []byte(proof(code, server.Key))) {
			return lanDirectory(lan, server.Addr, server.Key), nil
		}
	}
	return nil, fmt.Errorf("%w on the local network", ErrNoGame)
}

func lanDirectory(lan lobby.LAN, addr string, key udp.PublicKey) *directory {
	pinned := &tls.Config{
		InsecureSkipVerify: true, // No authority signs the certificate. Its key is checked instead.
		VerifyConnection: func(state tls.ConnectionState) error {
			if !ed25519.PublicKey(key[:]).Equal(state.PeerCertificates[0].PublicKey) {
				return transport.ErrWrongKey
			}
			return nil
		},
	}
	return &directory{
		url: "https://" + addr + rendezvous.Path, local: onLoopback(lan),
		client: http.Client{Transport: &http.Transport{TLSClientConfig: pinned, IdleConnTimeout: rendezvous.PollWait}},
	}
}
