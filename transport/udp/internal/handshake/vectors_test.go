package handshake

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/sha256"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/test/vectorfile"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

type (
	object   = vectorfile.Object
	hexBytes = vectorfile.Hex
)

func fixedKey(t *testing.T, name string) *ecdh.PrivateKey {
	sum := sha256.Sum256([]byte(name))
	key, err := ecdh.X25519().NewPrivateKey(sum[:])
	require.NoError(t, err)
	return key
}

func changed(datagram []byte, at int, to byte) []byte {
	datagram = bytes.Clone(datagram)
	datagram[at] = to
	return datagram
}

func TestVectorsAreFresh(t *testing.T) {
	own, server := curve{ephemeral: fixedKey(t, "client")}, curve{fixedKey(t, "static"), fixedKey(t, "server")}
	terms := Terms{ID: 0xdeadbeef, MaxMessage: 16 << 20, Time: time.Unix(1_700_000_000, 123_456_789)}
	cookies := &CookieChecker{mac: hmac.New(sha256.New, []byte("secret")), start: terms.Time}
	answer := func(hello []byte) []byte {
		return bytes.Clone(cookies.Check(terms.Time, netip.MustParseAddrPort("192.0.2.1:5000"), hello))
	}

	var handshakes, replies, hellos []object
	for cipher := range session.Ciphers {
		client := newClient(own, cipher)
		first := bytes.Clone(client.Hello())
		cookie := answer(first)
		_, _, err := client.Handle(cookie)
		require.NoError(t, err)
		require.Nil(t, answer(client.Hello()))
		offer, _ := ParseHello(client.Hello())
		good, keys, err := welcome(server, offer, terms)
		require.NoError(t, err)
		handshakes = append(handshakes, object{
			"cipher": uint8(cipher), "hello": hexBytes(first), "cookie": hexBytes(cookie), "helloWithCookie": hexBytes(client.Hello()),
			"welcome": hexBytes(good), "clientKey": hexBytes(keys.Receive[:]), "serverKey": hexBytes(keys.Send[:]),
			"trace": followTheSpecification(t, cipher, own.ephemeral, good, terms, keys),
		})

		otherCipher, _, err := welcome(server, Offer{offer.Key, cipher ^ 1}, terms)
		require.NoError(t, err)
		version := answer(changed(first, helloStart-1, Version+1))
		client = newClient(own, cipher)
		for _, r := range []struct {
			about, want string
			data        []byte
		}{
			{"a cookie with a wrong echo", "ignored", changed(cookie, 1, ^cookie[1])},
			{"a short cookie", "ignored", cookie[:len(cookie)-1]},
			{"a cookie", "cookie", cookie},
			{"the same cookie", "ignored", cookie},
			{"a fresh cookie", "cookie", changed(cookie, replyStart, ^cookie[replyStart])},
			{"an unknown type", "ignored", changed(cookie, 0, 0x84)},
			{"the client's own version", "ignored", version},
			{"another version, with a wrong echo", "ignored", changed(changed(version, replyStart, Version+1), 1, ^version[1])},
			{"a welcome in the other cipher", "ignored", otherCipher},
			{"a welcome with a key of low order", "ignored", slices.Concat(good[:replyStart], make([]byte, keySize), good[replyStart+keySize:])},
			{"a welcome with a damaged static key", "ignored", changed(good, replyStart+keySize, ^good[replyStart+keySize])},
			{"a welcome with a damaged last tag", "ignored", changed(good, welcomeSize-1, ^good[welcomeSize-1])},
			{"a long welcome", "ignored", append(bytes.Clone(good), 0)},
			{"the welcome", "welcome", good},
			{"another version, to a new client", "version", changed(version, replyStart, Version+1)},
		} {
			step, result, err := client.Handle(r.data)
			got := [...]string{Ignored: "ignored", Again: "cookie", Finished: "welcome"}[step]
			if err != nil {
				got = "version"
			} else if step == Finished {
				require.Equal(t, session.Keys{Cipher: cipher, Send: keys.Receive, Receive: keys.Send}, result.Keys)
				client = newClient(own, cipher)
			}
			require.Equal(t, r.want, got, r.about)
			replies = append(replies, object{"cipher": uint8(cipher), "about": r.about, "data": hexBytes(r.data), "result": got})
		}
	}

	hello := newClient(own, session.AESGCM).Hello()
	for _, h := range []struct {
		about, want string
		data        []byte
	}{
		{"a hello", "cookie", hello},
		{"version 1", "version", changed(hello, helloStart-1, 1)[:leastHello]},
		{"a later version, which is longer", "version", append(changed(hello, helloStart-1, Version+1), 1, 2, 3)},
		{"another version, which is too short", "dropped", changed(hello, helloStart-1, 1)[:leastHello-1]},
		{"a short hello", "dropped", hello[:helloSize-1]},
		{"a long hello", "dropped", append(bytes.Clone(hello), 0)},
		{"an unknown cipher", "dropped", changed(hello, helloStart+keySize, byte(session.Ciphers))},
		{"another protocol", "dropped", changed(hello, 1, 'X')},
	} {
		got := "dropped"
		if _, ok := ParseHello(h.data); ok {
			got = map[byte]string{typeCookie: "cookie", typeVersion: "version"}[answer(h.data)[0]]
		}
		require.Equal(t, h.want, got, h.about)
		hellos = append(hellos, object{"about": h.about, "data": hexBytes(h.data), "result": got})
	}

	vectorfile.Check(t, "../../../../docs/vectors/udp-handshake.json", object{
		"clientPrivate": hexBytes(own.ephemeral.Bytes()), "serverPrivate": hexBytes(server.ephemeral.Bytes()),
		"staticPrivate": hexBytes(server.static.Bytes()), "staticPublic": hexBytes(server.static.PublicKey().Bytes()),
		"terms":      object{"id": terms.ID, "maxMessage": terms.MaxMessage, "time": "1700000000123456789"},
		"handshakes": handshakes, "replies": replies, "hellos": hellos,
	})
}

// followTheSpecification reads a welcome by the steps that docs/protocol-udp.md gives a client with no Noise
// library. It returns the values on the way.
func followTheSpecification(t *testing.T, cipher session.Cipher, private *ecdh.PrivateKey, welcome []byte, terms Terms, keys session.Keys) (trace []object) {
	var h, ck, k [32]byte
	mac := func(key, data []byte) []byte {
		m := hmac.New(sha256.New, key)
		m.Write(data)
		return m.Sum(nil)
	}
	hkdf := func(input []byte) (a, b [32]byte) {
		temporary := mac(ck[:], input)
		a = [32]byte(mac(temporary, []byte{1}))
		return a, [32]byte(mac(temporary, append(a[:], 2)))
	}
	mixHash := func(data []byte) { h = sha256.Sum256(slices.Concat(h[:], data)) }
	mixKey := func(public []byte) {
		remote, err := ecdh.X25519().NewPublicKey(public)
		require.NoError(t, err)
		secret, err := private.ECDH(remote)
		require.NoError(t, err)
		ck, k = hkdf(secret)
	}
	decrypt := func(data []byte) []byte {
		plain, err := cipher.Noise().Cipher(k).Decrypt(nil, 0, h[:], data)
		require.NoError(t, err)
		mixHash(data)
		return plain
	}
	note := func(after string) {
		trace = append(trace, object{"after": after, "h": hexBytes(bytes.Clone(h[:])), "ck": hexBytes(bytes.Clone(ck[:]))})
	}

	copy(h[:], "Noise_NX_25519_"+cipher.String()+"_SHA256")
	ck = h
	mixHash([]byte("RKN\x02"))
	mixHash(private.PublicKey().Bytes())
	mixHash(nil)
	note("the client's e")
	mixHash(welcome[9:41])
	mixKey(welcome[9:41])
	note("the server's e")
	mixKey(decrypt(welcome[41:89]))
	note("the static key")
	require.Equal(t, terms.encode(), decrypt(welcome[89:]))
	note("the terms")
	up, down := hkdf(nil)
	require.Equal(t, session.Keys{Cipher: cipher, Send: down, Receive: up}, keys)
	return trace
}
