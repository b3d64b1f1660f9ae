package rendezvous

import "time"

const (
	// Path is where a directory takes requests, below its URL. Each is a POST of a Request in JSON.
	Path = "/v1/games"
	// PollWait is the longest that a directory holds a poll open.
	PollWait = 8 * time.Second
	// MaxSignal is the most bytes in a signalling message.
	MaxSignal = 2048
	// MaxBody is the most bytes in a request or a reply.
	MaxBody = 256 << 10
)

// Op is what a request asks for.
type Op string

// The requests, with the fields that each uses. All have a Token, and all but the first two a Game.
const (
	Create  Op = "create"  // Secret, Settings, Member
	Join    Op = "join"    // Code, Settings, Member
	Poll    Op = "poll"    // Revision; it waits for a change or a signal
	Send    Op = "signal"  // Signals
	Leave   Op = "leave"   //
	Update  Op = "update"  // from the host. Lineup, Remove, Ban, End
	Claim   Op = "claim"   // from a successor. Lineup: the term to end, and the successors to keep
	Restore Op = "restore" // from the host of a game that the directory has forgotten. Secret, Record, Absence
)

// Request is what a member asks of a directory.
type Request struct {
	Op    Op     `json:"op"`
	Game  Key    `json:"game,omitzero"`
	Code  string `json:"code,omitempty"`
	Token Key    `json:"token"` // the member's own secret
	// Host is the directory's, as the member knows it. A proxy may rewrite the one in the HTTP request.
	Host string `json:"host,omitempty"`

	Secret   Key      `json:"secret,omitzero"` // whose hash is the game's ID
	Settings Settings `json:"settings,omitzero"`
	Member   Member   `json:"member,omitzero"`
	Revision uint64   `json:"revision,omitempty"` // the latest that the member has
	Signals  []Signal `json:"signals,omitempty"`
	Lineup   Lineup   `json:"lineup,omitzero"`
	Remove   []uint32 `json:"remove,omitempty"`
	Ban      []string `json:"ban,omitempty"`
	End      bool     `json:"end,omitempty"`
	Record   *Game    `json:"record,omitempty"`
	Absence  Absence  `json:"absence,omitzero"`
}

// Reply answers a Request.
type Reply struct {
	Refusal Refusal `json:"refusal,omitempty"`
	Error   string  `json:"error,omitempty"`  // says more about the refusal
	Absence Absence `json:"absence,omitzero"` // with NoGame

	Game    *Game    `json:"game,omitempty"`
	Self    uint32   `json:"self,omitempty"`
	Granted bool     `json:"granted,omitempty"` // this very claim began the term in Game
	Signals []Signal `json:"signals,omitempty"`
	Servers []Server `json:"servers,omitempty"`
}

// Refusal names why a request failed.
type Refusal string

// The refusals.
const (
	Invalid     Refusal = "invalid"
	NoGame      Refusal = "no_game"
	NotMember   Refusal = "not_member"
	Full        Refusal = "full"
	Mismatch    Refusal = "mismatch" // of the protocol or the schema
	Locked      Refusal = "locked"
	Banned      Refusal = "banned"
	Denied      Refusal = "denied"
	Busy        Refusal = "busy"
	Unavailable Refusal = "unavailable"
)

// Refuse returns the reply to a request that has failed.
func Refuse(why Refusal, text string) Reply { return Reply{Refusal: why, Error: text} }

// Absence says that a store had no record of a game at some time. A record outlives RecordLife unless its
// store is lost. So if the same store still has none shortly afterwards, it has had none in between.
type Absence struct {
	Store string `json:"store"`
	Time  int64  `json:"time"` // in Unix seconds
}

// Signal is a message with which two members find a path to each other. The directory does not read it.
type Signal struct {
	Member uint32 `json:"member"` // the addressee in a request, and the sender in a reply
	Data   []byte `json:"data"`
}

// Server is a STUN or TURN server, with a member's credential for it.
type Server struct {
	URLs     []string `json:"urls"`
	Username string   `json:"username,omitempty"`
	Password string   `json:"credential,omitempty"`
}

// Key returns the code under which the request's game is stored.
func (r *Request) Key() (string, error) {
	switch r.Op {
	case Join:
		return ParseCode(r.Code)
	case Create, Restore:
		return CodeOf(r.Secret.Hash()), nil
	}
	return CodeOf(r.Game), nil
}

// Guesses reports whether the answer to a request tells a stranger if some code is in use.
func (r *Request) Guesses() bool { return r.Op == Create || r.Op == Join || r.Op == Restore }
