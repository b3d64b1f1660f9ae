package ticket

import (
	"crypto/ed25519"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/lobby/internal/wire"
	"github.com/reckon/reckon/transport"
)

var (
	key    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	signer = wire.Key(key.Public().(ed25519.PublicKey))
	sample = Ticket{Server: wire.Key{1}, Run: wire.Key{2}, Expires: 30_000, Identity: "ada"}
)

func numbered(n int, expires uint64) Ticket {
	t := sample
	t.Expires = expires
	binary.BigEndian.PutUint64(t.serial[:], uint64(n))
	return t
}

func TestATicketReadsAsItWasSigned(t *testing.T) {
	for _, identity := range []string{"", "ada", strings.Repeat("a", MaxIdentity)} {
		want := sample
		want.Identity = identity
		got, err := Parse(signer, []byte(want.Sign(key)))
		require.NoError(t, err)
		require.NotZero(t, got.serial)
		want.serial = got.serial
		require.Equal(t, want, got)
	}
}

func TestNoByteOfATicketCanBeChangedOrCut(t *testing.T) {
	b, err := encoding.DecodeString(sample.Sign(key))
	require.NoError(t, err)
	for i := range b {
		_, err := Parse(signer, encoding.AppendEncode(nil, b[:i]))
		require.ErrorIs(t, err, transport.ErrDenied)
		b[i] ^= 1
		_, err = Parse(signer, encoding.AppendEncode(nil, b))
		require.ErrorIs(t, err, transport.ErrDenied)
		b[i] ^= 1
	}
}

func TestATicketOfAnotherDirectoryIsRefused(t *testing.T) {
	_, other, _ := ed25519.GenerateKey(nil)
	_, err := Parse(signer, []byte(sample.Sign(other)))
	require.Equal(t, errForged, err)
}

func TestATicketIsBoundToItsServerItsRunAndItsTime(t *testing.T) {
	require.Equal(t, errOther, (&Ledger{Run: sample.Run}).Redeem(0, wire.Key{9}, sample))
	require.Equal(t, errRestarted, (&Ledger{Run: wire.Key{9}}).Redeem(0, sample.Server, sample))
	require.Equal(t, errExpired, (&Ledger{Run: sample.Run}).Redeem(30_000, sample.Server, sample))
	require.NoError(t, (&Ledger{Run: sample.Run}).Redeem(29_999, sample.Server, sample))
}

func TestNoTicketIsTakenTwiceWhateverTheClockDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ledger, taken, latest := Ledger{Run: sample.Run}, map[int]bool{}, uint64(0)
		for step := range 100 {
			n, now := rapid.IntRange(0, 20).Draw(t, "ticket"), uint64(step*100+rapid.IntRange(0, 3000).Draw(t, "ahead"))
			latest = max(latest, now)
			ticket := numbered(n, uint64(n*500))
			err := ledger.Redeem(now, sample.Server, ticket)
			require.Equal(t, !taken[n] && ticket.Expires > latest, err == nil)
			taken[n] = taken[n] || err == nil
		}
	})
}

func TestAFullLedgerRefusesUntilTicketsExpire(t *testing.T) {
	ledger := Ledger{Run: sample.Run}
	for n := range maxUsed {
		require.NoError(t, ledger.Redeem(0, sample.Server, numbered(n, 30_000)))
	}
	require.ErrorIs(t, ledger.Redeem(29_000, sample.Server, numbered(maxUsed, 60_000)), transport.ErrFull)
	require.Equal(t, errUsed, ledger.Redeem(29_000, sample.Server, numbered(0, 30_000)))
	require.NoError(t, ledger.Redeem(30_000, sample.Server, numbered(maxUsed, 60_000)))
	require.Len(t, ledger.used, 1)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample.Sign(key)))
	f.Add([]byte("AQ"))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := Parse(signer, text)
		if err != nil {
			require.ErrorIs(t, err, transport.ErrDenied)
			return
		}
		got.serial = sample.serial
		require.Equal(t, sample, got, "nothing else was ever signed")
	})
}
