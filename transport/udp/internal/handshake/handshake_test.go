package handshake

import (
	"bytes"
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/flynn/noise"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport/udp/internal/session"
)

func TestAStockNoiseClientFinishesTheHandshake(t *testing.T) {
	testStockClient(t, session.AESGCM, noise.CipherAESGCM)
	testStockClient(t, session.ChaChaPoly, noise.CipherChaChaPoly)
}

func testStockClient(t *testing.T, cipher session.Cipher, stock noise.CipherFunc) {
	client, err := noise.NewHandshakeState(noise.Config{
		CipherSuite: noise.NewCipherSuite(noise.DH25519, stock, noise.HashSHA256),
		Pattern:     noise.HandshakeNX, Initiator: true, Prologue: []byte("RKN\x02"),
	})
	require.NoError(t, err)
	e, _, _, err := client.WriteMessage(nil, nil)
	require.NoError(t, err)

	static := newCurve(nil).ephemeral
	welcome, keys, err := Welcome(static, Offer{[keySize]byte(e), cipher}, Terms{ID: 1, MaxMessage: 2, Time: time.Unix(0, 3)})
	require.NoError(t, err)
	require.Len(t, welcome, 121)
	terms, up, down, err := client.ReadMessage(nil, welcome[9:])
	require.NoError(t, err)
	require.Equal(t, []byte{0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 3}, terms)
	require.Equal(t, static.PublicKey().Bytes(), client.PeerStatic())
	require.Equal(t, keys.Receive, up.UnsafeKey())
	require.Equal(t, keys.Send, down.UnsafeKey())

	_, again, err := Welcome(static, Offer{[keySize]byte(e), cipher}, Terms{})
	require.NoError(t, err)
	require.NotEqual(t, keys.Send, again.Send, "a replayed hello must not bring back old keys")
	_, _, err = Welcome(static, Offer{Cipher: cipher}, Terms{})
	require.Error(t, err, "a key of low order")
}

func TestADamagedWelcomeDoesNotSpoilTheTrueOne(t *testing.T) {
	client := NewClient(session.AESGCM)
	e, _ := ParseHello(client.Hello())
	welcome, keys, err := Welcome(newCurve(nil).ephemeral, e, Terms{})
	require.NoError(t, err)
	for i := range welcome {
		damaged := bytes.Clone(welcome)
		damaged[i] ^= 4
		step, _, _ := client.Handle(damaged)
		require.Equal(t, Ignored, step)
	}
	step, result, err := client.Handle(welcome)
	require.NoError(t, err)
	require.Equal(t, Finished, step)
	require.Equal(t, keys.Send, result.Keys.Receive)
}

// liar takes the secret of every exchange to be zero, as it is with a key of low order.
type liar struct{ curve }

func (liar) GenerateKeypair(io.Reader) (noise.DHKey, error) {
	return noise.DHKey{Public: make([]byte, keySize)}, nil
}
func (liar) DH(_, _ []byte) ([]byte, error) { return make([]byte, keySize), nil }

func TestAWelcomeCountsOnlyFromTheHolderOfItsKey(t *testing.T) {
	own, pinned := pairOf(newCurve(nil).ephemeral), pairOf(newCurve(nil).ephemeral)
	for name, server := range map[string]struct {
		dh       noise.DHFunc
		key      noise.DHKey
		prologue string
		want     Step
	}{
		"a stock server":       {noise.DH25519, own, "RKN\x02", Finished},
		"another's public key": {noise.DH25519, noise.DHKey{Private: own.Private, Public: pinned.Public}, "RKN\x02", Ignored},
		"keys of low order":    {liar{}, noise.DHKey{Public: make([]byte, keySize)}, "RKN\x02", Ignored},
		"another version":      {noise.DH25519, own, "RKN\x01", Ignored},
	} {
		state, err := noise.NewHandshakeState(noise.Config{
			CipherSuite: noise.NewCipherSuite(server.dh, noise.CipherAESGCM, noise.HashSHA256),
			Pattern:     noise.HandshakeNX, Prologue: []byte(server.prologue), StaticKeypair: server.key,
		})
		require.NoError(t, err)
		client := NewClient(session.AESGCM)
		e, _ := ParseHello(client.Hello())
		_, _, _, err = state.ReadMessage(nil, e.Key[:])
		require.NoError(t, err)
		welcome, _, _, err := state.WriteMessage(append([]byte{typeWelcome}, e.Key[:echoSize]...), Terms{}.encode())
		require.NoError(t, err)
		require.Len(t, welcome, welcomeSize)
		step, _, _ := client.Handle(welcome)
		require.Equal(t, server.want, step, name)

		if step == Ignored {
			welcome, _, err = Welcome(newCurve(nil).ephemeral, e, Terms{})
			require.NoError(t, err)
			step, _, _ = client.Handle(welcome)
			require.Equal(t, Finished, step, "the true welcome, after %s", name)
		}
	}
}

func TestACookieProvesOneAddressForAShortTime(t *testing.T) {
	start, addr := time.Unix(1e9, 0), netip.MustParseAddrPort("[2001:db8::1]:5000")
	screen, client := NewCookieChecker(start), NewClient(session.AESGCM)
	step, _, _ := client.Handle(screen.Check(start, addr, client.Hello()))
	require.Equal(t, Again, step)
	require.Nil(t, screen.Check(start.Add(19*time.Second), addr, client.Hello()))
	require.NotNil(t, screen.Check(start.Add(20*time.Second), addr, client.Hello()))
	require.NotNil(t, screen.Check(start, netip.AddrPortFrom(addr.Addr(), 5001), client.Hello()))
	require.NotNil(t, screen.Check(start, netip.AddrPortFrom(addr.Addr().Next(), 5000), client.Hello()))
	otherCipher := bytes.Clone(client.Hello())
	otherCipher[helloStart+keySize] = byte(session.ChaChaPoly)
	require.NotNil(t, screen.Check(start, addr, otherCipher))
	require.NotNil(t, NewCookieChecker(start).Check(start, addr, client.Hello()))
}
