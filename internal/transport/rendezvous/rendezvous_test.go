package rendezvous

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	secret = Key{42}
	noon   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

// by completes a request as the member with an ID would send it.
func by(member byte, r Request) Request {
	r.Token, r.Game, r.Code = Key{member}, secret.Hash(), CodeOf(secret.Hash())
	r.Secret, r.Settings = secret, Settings{Protocol: 1, MaxMembers: 4}
	r.Member = Member{ListenKey: Key{1}, DialKey: Key{1}}
	return r
}

// opening leaves a game of four, in which 2 and 3 may succeed 1.
var opening = []Request{
	by(1, Request{Op: Create}), by(2, Request{Op: Join}), by(3, Request{Op: Join}), by(4, Request{Op: Join}),
	by(1, Request{Op: Update, Lineup: Lineup{Term{1, 0}, 1, 1, []uint32{2, 3}, false}}),
}

func after(requests ...Request) (record *Game, last Reply) {
	for _, r := range append(opening[:len(opening):len(opening)], requests...) {
		var next *Game
		next, last = Apply(noon, "store", record, r)
		if next != nil {
			record = next
		}
	}
	return record, last
}

func TestWhoMayChangeTheLineup(t *testing.T) {
	first := Lineup{Term{1, 0}, 1, 1, []uint32{2, 3}, false}
	claims := func(member byte, term Term, keep ...uint32) Request {
		return by(member, Request{Op: Claim, Lineup: Lineup{Term: term, Successors: keep}})
	}
	updates := func(member byte, l Lineup) Request { return by(member, Request{Op: Update, Lineup: l}) }
	without2, handedTo2, taken := Lineup{Term{1, 0}, 2, 1, []uint32{3}, false}, Lineup{Term{1, 1}, 0, 2, []uint32{3}, false}, Lineup{Term{2, 0}, 0, 2, []uint32{3}, false}
	for name, c := range map[string]struct {
		requests []Request
		want     Lineup
	}{
		"a successor claims":                  {[]Request{claims(2, Term{1, 0}, 3, 4)}, taken},
		"another member claims":               {[]Request{claims(4, Term{1, 0})}, first},
		"two successors claim":                {[]Request{claims(2, Term{1, 0}, 3), claims(3, Term{1, 0})}, taken},
		"a removal comes before the claim":    {[]Request{updates(1, without2), claims(2, Term{1, 0})}, without2},
		"a claim comes before the removal":    {[]Request{claims(2, Term{1, 0}, 3), updates(1, without2)}, taken},
		"an old update comes late":            {[]Request{updates(1, without2), updates(1, first)}, without2},
		"a successor has been handed it":      {[]Request{updates(2, handedTo2), updates(1, without2), claims(3, Term{1, 0})}, handedTo2},
		"another member says the same":        {[]Request{updates(4, Lineup{Term{1, 1}, 0, 4, nil, false})}, first},
		"a successor updates the host's term": {[]Request{updates(2, Lineup{Term{1, 0}, 5, 2, nil, false})}, first},
		"a successor grants itself a term":    {[]Request{updates(2, taken)}, first},
		"a successor leaves":                  {[]Request{by(2, Request{Op: Leave}), updates(1, Lineup{Term{1, 0}, 2, 1, []uint32{2, 3}, false})}, without2},
	} {
		record, _ := after(c.requests...)
		require.Equal(t, c.want, record.Lineup, name)
	}
}

func TestOnlyTheHostRemovesMembersOrEndsTheGame(t *testing.T) {
	for member, obeyed := range map[byte]bool{1: true, 2: false, 4: false} {
		record, _ := after(by(member, Request{Op: Update, Lineup: Lineup{Term{1, 0}, 2, uint32(member), nil, false}, Remove: []uint32{3}, End: true}))
		require.Equal(t, obeyed, record.Ended && record.Member(3) == nil, member)
	}
}

func TestAStrangerLearnsNothingOfAGame(t *testing.T) {
	_, reply := after(by(9, Request{Op: Poll}))
	require.Equal(t, Refuse(NotMember, ""), reply)

	guess := by(9, Request{Op: Poll})
	guess.Game[31]++ // the same code
	_, hit := after(guess)
	_, miss := Apply(noon, "store", nil, guess)
	require.Equal(t, miss, hit)
}

func TestAGameIsRestoredOnlyByItsHostAndOnlyIfItHasHadNoRecordSince(t *testing.T) {
	record, _ := after()
	_, missing := Apply(noon, "second", nil, by(1, Request{Op: Poll}))
	restore := func(member byte) Request {
		return by(member, Request{Op: Restore, Record: record, Absence: missing.Absence})
	}
	otherSecret := restore(1)
	otherSecret.Secret[0]++
	refusal := func(now time.Time, store string, present *Game, r Request) Refusal {
		_, reply := Apply(now, store, present, r)
		return reply.Refusal
	}
	require.Equal(t, Denied, refusal(noon, "second", nil, restore(2)))
	require.Equal(t, Invalid, refusal(noon, "second", nil, otherSecret))
	require.Equal(t, Busy, refusal(noon, "third", nil, restore(1)))
	require.Equal(t, Busy, refusal(noon.Add(2*time.Minute), "second", nil, restore(1)))
	require.Equal(t, Unavailable, refusal(noon, "second", record, restore(1)))

	restored, _ := Apply(noon, "second", nil, restore(1))
	require.Equal(t, record.Lineup, restored.Lineup)
	require.Equal(t, record.Members, restored.Members)
	require.Greater(t, restored.Revision, record.Revision+MaxMembers)
}

func TestAPollKeepsTheRecordAlive(t *testing.T) {
	record, _ := after()
	next, _ := Apply(noon.Add(time.Minute), "store", record, by(4, Request{Op: Poll}))
	require.Nil(t, next)
	next, _ = Apply(noon.Add(RecordLife/2), "store", record, by(4, Request{Op: Poll}))
	require.Equal(t, noon.Add(RecordLife/2).Unix(), next.Written)
}

func TestCodesAreReadAsPlayersWriteThem(t *testing.T) {
	for _, text := range []string{"01ABC-DEFG1", "o1abcdefgl", "\ufeff OIABC – DEFGI\r\n"} {
		code, err := ParseCode(text)
		require.NoError(t, err)
		require.Equal(t, "01ABC-DEFG1", code)
	}
	for _, text := range []string{"", "01ABC-DEFG", "01ABC-DEFG12", "01ABC-DEFGU", "01ABC.DEFG1", "01ABC-DEFG*"} {
		_, err := ParseCode(text)
		require.Error(t, err, text)
	}
}

func post(t testing.TB, s *Service, body []byte) (reply Reply) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, Path, bytes.NewReader(body)))
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &reply))
	require.Equal(t, w.Code == http.StatusOK, reply.Refusal == "")
	return reply
}

func encode(t testing.TB, r Request) []byte {
	body, err := json.Marshal(r)
	require.NoError(t, err)
	return body
}

func serve(t testing.TB) (s *Service, revision uint64) {
	s = NewSingleGame()
	for _, r := range opening {
		revision = post(t, s, encode(t, r)).Game.Revision
	}
	return s, revision
}

func TestAPollWaitsForNewsAndBringsTheLatestSignalOfEachMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, revision := serve(t)
		poll := encode(t, by(2, Request{Op: Poll, Revision: revision}))
		signal := func(from byte, to uint32, text string) Refusal {
			return post(t, s, encode(t, by(from, Request{Op: Send, Signals: []Signal{{to, []byte(text)}}}))).Refusal
		}
		signal(3, 2, "old")
		signal(3, 2, "new")
		signal(3, 4, "not for 2")
		require.Equal(t, NotMember, signal(9, 2, "from a stranger"))
		require.Equal(t, []Signal{{3, []byte("new")}}, post(t, s, poll).Signals)

		start := time.Now()
		require.Empty(t, post(t, s, poll).Signals)
		require.Equal(t, PollWait, time.Since(start))

		time.AfterFunc(time.Second, func() { signal(1, 2, strings.Repeat("a", MaxSignal)) })
		require.Len(t, post(t, s, poll).Signals, 1)
		time.AfterFunc(time.Second, func() { post(t, s, encode(t, by(3, Request{Op: Leave}))) })
		require.Len(t, post(t, s, poll).Game.Members, 3)
		require.Equal(t, PollWait+2*time.Second, time.Since(start))
		require.Equal(t, Invalid, signal(1, 2, strings.Repeat("a", MaxSignal+1)))

		time.Sleep(2 * signalLife)
		s.Store.Announce(Notice{})
		require.Empty(t, s.Mailboxes.games)
		require.Zero(t, s.Mailboxes.signals)
	})
}

// countingStore counts its loads.
type countingStore struct {
	Store
	loads atomic.Int64
}

func (s *countingStore) Load(ctx context.Context, code string) (Stored, error) {
	s.loads.Add(1)
	return s.Store.Load(ctx, code)
}

func TestAMemberHasOnePollAndSignalsCostItNoReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, revision := serve(t)
		store := &countingStore{Store: s.Store}
		s.Store = store
		var answered atomic.Int64
		for _, member := range []byte{2, 2, 2, 3, 4} {
			go func() {
				post(t, s, encode(t, by(member, Request{Op: Poll, Revision: revision})))
				answered.Add(1)
			}()
			synctest.Wait()
		}
		require.EqualValues(t, 2, answered.Load())
		post(t, s, encode(t, by(1, Request{Op: Send})))
		post(t, s, encode(t, by(1, Request{Op: Send, Signals: []Signal{{3, []byte{1}}}})))
		synctest.Wait()
		require.EqualValues(t, 3, answered.Load())
		require.EqualValues(t, 7, store.loads.Load(), "one for each request")
		time.Sleep(PollWait)
	})
}

func TestAGameRemembersItsLatestBans(t *testing.T) {
	var ban []string
	for i := range MaxBanned + 1 {
		ban = append(ban, fmt.Sprint(i))
	}
	record, _ := after(by(1, Request{Op: Update, Lineup: Lineup{Term: Term{1, 0}, Version: 2, Host: 1}, Ban: ban}))
	require.Equal(t, ban[1:], record.Banned)
}

func TestSignalsThatWaitAreBounded(t *testing.T) {
	var m Mailboxes
	for from := range uint32(maxSignals + 1) {
		m.Deliver(noon, Notice{From: from, Signals: []Signal{{Member: 1}}})
	}
	require.Len(t, m.games[Key{}].signals, maxSignals)
}

func TestAMemberCannotChooseItsIdentity(t *testing.T) {
	r := by(1, Request{Op: Create})
	r.Member.Identity = "admin"
	require.Equal(t, "guest 1", post(t, NewSingleGame(), encode(t, r)).Game.Members[0].Identity)
}

// FuzzRequests sends a directory anything. Its record must stay valid, and only 1, 2 or 3 may come to host.
func FuzzRequests(f *testing.F) {
	for _, op := range []Op{Create, Join, Poll, Send, Leave, Update, Claim, Restore} {
		record, _ := after()
		f.Add(encode(f, by(2, Request{Op: op, Lineup: Lineup{Term{1, 1}, 1, 2, []uint32{3}, false}, Remove: []uint32{4}, Signals: []Signal{{1, []byte{1}}}})))
		f.Add(encode(f, by(4, Request{Op: op, Lineup: Lineup{Term: Term{1, 0}, Host: 4}, Record: record})))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		synctest.Test(t, func(t *testing.T) {
			s, _ := serve(t)
			post(t, s, body)
			record := s.Store.(*singleGame).game
			require.NoError(t, record.Check())
			require.Contains(t, []uint32{1, 2, 3}, record.Lineup.Host)
		})
	})
}
