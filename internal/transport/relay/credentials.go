package relay

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// CredentialLife is how long a credential can make new allocations.
	CredentialLife = 10 * time.Minute

	// MaxServers is the most servers that Grant returns.
	MaxServers = 4

	// MaxURLs is the most URLs that one server has.
	MaxURLs = 8

	// serversOfAKind is how many embedded servers a game gets, and how many others.
	serversOfAKind = MaxServers / 2
)

// Server is a STUN or TURN server, with the credential for it. As JSON it is WebRTC's RTCIceServer.
type Server struct {
	URLs     []string `json:"urls"` // the ways to reach it
	Username string   `json:"username,omitempty"`
	Password string   `json:"credential,omitempty"`
}

// Grant returns the servers of a game, with fresh credentials for one member. game is unique to the
// game, and member within it. host is where the member reached the directory, with or without a port.
// All members of a game get the same servers, from any replica.
func (r *Relay) Grant(game string, member uint32, host string) []Server {
	if r.embedded == nil && r.others == nil {
		return nil
	}
	var embedded [][]string
	for _, address := range r.addresses(host) {
		embedded = append(embedded, []string{"turn:" + address + "?transport=udp", "turn:" + address + "?transport=tcp"})
	}
	// A user name crosses the network in the clear, so it holds only a keyed hash of the game.
	mac := hmac.New(sha256.New, []byte(r.key+r.config.ServerSecret))
	mac.Write([]byte("game " + game))
	name := user{expiry: time.Now().Add(CredentialLife), game: fmt.Sprintf("%x", mac.Sum(nil)[:16]), member: member}.String()

	var servers []Server
	for _, urls := range choose(embedded, game) {
		servers = append(servers, Server{URLs: urls, Username: name, Password: password(r.key, name)})
	}
	for _, urls := range choose(r.others, game) {
		server := Server{URLs: slices.Clone(urls)}
		if slices.ContainsFunc(urls, isTURN) {
			server.Username, server.Password = name, password(r.config.ServerSecret, name)
		}
		servers = append(servers, server)
	}
	return servers
}

func (r *Relay) addresses(host string) []string {
	if r.embedded == nil || r.public != nil {
		return r.public
	}
	host, _ = splitHost(host)
	address := net.JoinHostPort(host, r.port())
	if _, err := ParseURL("turn:" + address); err != nil {
		return nil
	}
	return []string{address}
}

func isTURN(url string) bool { return strings.HasPrefix(url, "turn") }

// choose picks a game's servers by rendezvous hashing, so that adding or removing one moves few games.
// TURN servers come before those that offer STUN alone.
func choose(servers [][]string, game string) [][]string {
	rank := func(urls []string) []byte {
		sum := sha256.Sum256([]byte(urls[0] + " " + game))
		sum[0] = 1
		if slices.ContainsFunc(urls, isTURN) {
			sum[0] = 0
		}
		return sum[:]
	}
	servers = slices.Clone(servers)
	slices.SortFunc(servers, func(a, b []string) int { return bytes.Compare(rank(a), rank(b)) })
	return servers[:min(len(servers), serversOfAKind)]
}

// user is what a user name says. Its form, "expiry:game-member", is that of the TURN REST scheme.
type user struct {
	expiry time.Time
	game   string
	member uint32
}

func (u user) String() string { return fmt.Sprintf("%d:%s-%d", u.expiry.Unix(), u.game, u.member) }

func parseUser(name string) (user, bool) {
	expiry, rest, _ := strings.Cut(name, ":")
	game, member, _ := strings.Cut(rest, "-")
	seconds, _ := strconv.ParseInt(expiry, 10, 40)
	id, _ := strconv.ParseUint(member, 10, 32)
	u := user{expiry: time.Unix(seconds, 0), game: game, member: uint32(id)}
	return u, u.String() == name
}

// stretch makes each guess at the secret slow. Any player holds a password that was made from it, against
// which to try guesses.
func stretch(secret string) (string, error) {
	if secret == "" {
		return "", nil
	}
	const rounds = 1 << 15
	key, err := pbkdf2.Key(sha256.New, secret, []byte("reckon relay key"), rounds, sha256.Size)
	return string(key), err
}

// password is that of the TURN REST scheme.
func password(secret, name string) string {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
