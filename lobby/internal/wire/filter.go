package wire

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/proto/printable"
)

// Sizes of a page, in servers.
const (
	defaultPage = 50
	MaxPage     = 200
)

const (
	maxQuery  = 4096
	maxCursor = 64
	tagPrefix = "tag."
)

// Filter is lobby.Filter.
type Filter struct {
	Game    string
	Version string
	Name    string
	Tags    map[string]string
	NotFull bool
}

// Check refuses a filter whose texts exceed the limits on a server's.
func (f Filter) Check() error { return checkTexts(f.Name, f.Game, f.Version, f.Tags) }

// Matches reports whether s passes the filter.
func (f Filter) Matches(s *Server) bool {
	if (f.Game != "" && f.Game != s.Game) || (f.Version != "" && f.Version != s.Version) ||
		(f.NotFull && s.MaxPlayers > 0 && s.Players >= s.MaxPlayers) {
		return false
	}
	for tag, want := range f.Tags {
		if got, ok := s.Tags[tag]; !ok || got != want {
			return false
		}
	}
	return f.Name == "" || strings.Contains(strings.ToLower(s.Name), strings.ToLower(f.Name))
}

// Query asks a directory for one page.
type Query struct {
	Filter
	After string // the Next of the page before
	Limit int
}

// Encode returns the query as part of a URL.
func (q Query) Encode() string {
	values := url.Values{"limit": {strconv.Itoa(q.Limit)}}
	for name, value := range map[string]string{"game": q.Game, "version": q.Version, "name": q.Name, "after": q.After} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if q.NotFull {
		values.Set("not_full", "true")
	}
	for tag, value := range q.Tags {
		values.Set(tagPrefix+tag, value)
	}
	return values.Encode()
}

// ParseQuery undoes Encode. A parameter that it does not know is an error, since ignoring it would
// list servers that were meant to be left out.
func ParseQuery(raw string) (Query, error) {
	q := Query{Limit: defaultPage, Filter: Filter{Tags: map[string]string{}}}
	if len(raw) > maxQuery {
		return q, fmt.Errorf("the query has %d bytes, and the limit is %d", len(raw), maxQuery)
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, err
	}
	for name, all := range values {
		if len(all) > 1 {
			return q, fmt.Errorf("the parameter %.40q is given %d times", name, len(all))
		}
		if err := q.set(name, all[0]); err != nil {
			return q, err
		}
	}
	return q, q.Check()
}

func (q *Query) set(name, value string) (err error) {
	switch name {
	case "game":
		q.Game = value
	case "version":
		q.Version = value
	case "name":
		q.Name = value
	case "after":
		q.After = value
		return printable.Check("after", value, maxCursor)
	case "not_full":
		q.NotFull, err = strconv.ParseBool(value)
		if err != nil {
			return errors.New("not_full is true or false")
		}
	case "limit":
		q.Limit, err = strconv.Atoi(value)
		if err != nil || q.Limit < 1 || q.Limit > MaxPage {
			return fmt.Errorf("limit is a number from 1 to %d", MaxPage)
		}
	default:
		tag, ok := strings.CutPrefix(name, tagPrefix)
		if !ok {
			return fmt.Errorf("there is no parameter %.40q", name)
		}
		q.Tags[tag] = value
	}
	return nil
}
