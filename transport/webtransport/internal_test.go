package webtransport

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/web"
	"github.com/reckon/reckon/transport"
)

func TestEveryOfferHoldsThroughMonthsOfRenewals(t *testing.T) {
	c, now := new(certificates), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	seen := map[[32]byte]bool{}
	// A busy server, one that sleeps for weeks, and one whose clock is set back.
	for _, gap := range []time.Duration{5 * time.Hour, 20 * day, 3 * day, -2 * day} {
		for range 60 {
			now = now.Add(gap)
			offered := c.hashes(now)
			for _, wait := range []time.Duration{0, ticketLife} {
				current, _, err := c.renew(now.Add(wait))
				require.NoError(t, err)
				parsed, err := x509.ParseCertificate(current.Certificate.Certificate[0])
				require.NoError(t, err)
				require.Contains(t, offered, sha256.Sum256(parsed.Raw))
				require.Less(t, parsed.NotAfter.Sub(parsed.NotBefore), 14*day)
				require.WithinRange(t, now, parsed.NotBefore.Add(day/2), parsed.NotAfter.Add(-day/2))
				seen[sha256.Sum256(parsed.Raw)] = true
			}
		}
		if gap == 5*time.Hour {
			require.Len(t, seen, 3, "in twelve days")
		}
	}
}

func request(url, origin string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, url, http.NoBody)
	r.Header.Set("Origin", origin)
	return r
}

func TestATicketIsForOneOriginAndOneMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const origin = "https://game.test"
		o, err := newOffers("")
		require.NoError(t, err)
		url := o.make(request("https://game.test/play", origin)).URL
		time.Sleep(ticketLife)
		require.True(t, o.honours(request(url, origin)))
		for _, r := range []*http.Request{
			request(url, "https://other.test"), request(url, ""), request(url+"0", origin), request("https://game.test/", origin),
			request(strings.Replace(url, "/60/", "/61/", 1), origin),
		} {
			require.False(t, o.honours(r), r.URL)
		}
		time.Sleep(time.Second)
		require.False(t, o.honours(request(url, origin)))
	})
}

func TestAnOfferNamesTheAddressThatAClientCanReach(t *testing.T) {
	for _, c := range []struct{ local, public, host, want string }{
		{"[::]:4433", "", "game.test", "game.test:4433"},
		{"[::]:4433", "", "[2001:db8::1]:8080", "[2001:db8::1]:4433"},
		{"[::]:4433", "", "localhost:8080", "127.0.0.1:4433"},
		{"[::1]:4433", "", "localhost:8080", "[::1]:4433"},
		{"10.0.0.2:4433", ":443", "game.test", "game.test:443"},
		{"10.0.0.2:4433", "203.0.113.7:", "game.test", "203.0.113.7:4433"},
	} {
		o, err := newOffers(c.public)
		require.NoError(t, err)
		o.local, o.certificates = netip.MustParseAddrPort(c.local), new(certificates)
		require.Equal(t, c.want, request(o.make(request("http://"+c.host+"/play", "")).URL, "").Host)
	}
}

func TestAConnectionThatNeverJoinsIsClosed(t *testing.T) {
	l, err := Listen("127.0.0.1:0", Config{Timeout: 2 * time.Second})
	require.NoError(t, err)
	defer l.Close()
	config := quicConfig(time.Minute)
	config.KeepAlivePeriod = 100 * time.Millisecond
	var conn *quic.Conn
	require.Eventually(t, func() bool { // a busy machine may miss the deadline
		conn, err = quic.DialAddr(t.Context(), l.Addr().String(), &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h3"}}, config)
		return err == nil
	}, time.Minute, time.Millisecond)
	select {
	case <-conn.Context().Done():
	case <-time.After(time.Minute):
		t.Fatal("it is still open")
	}
}

func TestClientsJoinWhenEachMustProveItsAddress(t *testing.T) {
	l, err := Listen("127.0.0.1:0", Config{Timeout: time.Minute})
	require.NoError(t, err)
	defer l.Close()
	l.unproven.SetBurst(0)
	server := httptest.NewServer(l)
	defer server.Close()
	join := func() error {
		_, err := Dial(t.Context(), strings.Replace(server.URL, "http", "ws", 1), DialConfig{Timeout: time.Minute})
		return err
	}
	require.NoError(t, join())

	offer := l.offers.make(request("http://127.0.0.1/", ""))
	require.Eventually(t, func() bool {
		for ok := true; ok; {
			_, ok = l.clients.EnterHandshake(netip.MustParseAddr("127.0.0.1"))
		}
		socket, err := DialConfig{Timeout: time.Minute}.upgrade(t.Context(), offer)
		if err == nil {
			socket.Abort() // an earlier handshake has just given its place back
		}
		return err != nil && strings.Contains(err.Error(), "CONNECTION_REFUSED")
	}, time.Minute, time.Millisecond, "an address is held to its limit of handshakes")
}

// readStream returns the packets of a stream, and whether it is malformed.
func readStream(data []byte) (packets []string, malformed bool) {
	r := iotest.HalfReader(bytes.NewReader(data))
	for {
		if err := readPacket(r, func(packet []byte) { packets = append(packets, hex.EncodeToString(packet)) }); err != nil {
			return packets, errors.Is(err, transport.ErrProtocol)
		}
	}
}

func TestStreamsMatchTheVectors(t *testing.T) {
	file, err := os.ReadFile("../../docs/vectors/webtransport.json")
	require.NoError(t, err)
	var vectors struct {
		Streams []struct {
			About, Data string
			Packets     []string
			Malformed   bool
		}
	}
	require.NoError(t, json.Unmarshal(file, &vectors))
	require.NotEmpty(t, vectors.Streams)
	for _, c := range vectors.Streams {
		data, err := hex.DecodeString(c.Data)
		require.NoError(t, err)
		packets, malformed := readStream(data)
		require.Equal(t, c.Packets, append([]string{}, packets...), c.About)
		require.Equal(t, c.Malformed, malformed, c.About)
	}
}

func FuzzStream(f *testing.F) {
	f.Add([]byte("\x00\x03\x04\x00\x00\x00\x01\x05\x40\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		packets, _ := readStream(data)
		for _, packet := range packets {
			size := len(packet) / 2
			require.True(t, size > 0 && size <= web.MaxPacket)
			require.Equal(t, packet, hex.EncodeToString(data[2:2+size]))
			data = data[2+size:]
		}
	})
}

func FuzzTicket(f *testing.F) {
	o, err := newOffers("")
	require.NoError(f, err)
	f.Add("/60/"+strings.Repeat("0", 64), "https://game.test")
	f.Fuzz(func(t *testing.T, path, origin string) {
		r := request("https://game.test/", origin)
		r.URL.Path = path
		require.False(t, o.honours(r))
	})
}
