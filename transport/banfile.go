package transport

import (
	"bytes"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/proto/textfile"
)

const (
	banFileHeader  = "reckon-bans"
	banFileVersion = "1"
	bom            = "\ufeff"
)

var timeOfDay = regexp.MustCompile(`^\d?\d:\d\d`)

// banFile is a parsed file. It keeps its lines, so that it can be written again with its comments.
type banFile struct {
	bans  map[netip.Prefix]Ban // nil until the header has been read
	lines []banLine
	// The file is written again as its editor saved it: with a byte order mark, and with "\r\n".
	bom, crlf bool
}

type banLine struct {
	text   string
	prefix netip.Prefix // zero if the line has no ban
}

func (f banFile) hasHeader() bool { return f.bans != nil }

// line returns a ban as a file holds it.
func (b Ban) line() string {
	until := "forever"
	if !b.Until.IsZero() && b.Until.UTC().Year() <= 9999 { // RFC 3339 has no later years
		until = b.Until.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprintf("%s %s %q", b.Prefix, until, b.Reason)
}

// format returns the file's text, changed as little as it takes to hold exactly the given bans.
func (f banFile) format(bans []Ban) []byte {
	unchanged := map[netip.Prefix]bool{}
	var added, lines []string
	for _, ban := range bans {
		if f.bans[ban.Prefix].line() == ban.line() {
			unchanged[ban.Prefix] = true
		} else {
			added = append(added, ban.line())
		}
	}
	for _, line := range f.lines {
		if !line.prefix.IsValid() || unchanged[line.prefix] {
			lines = append(lines, line.text)
		}
	}
	if !f.hasHeader() {
		lines = append(lines, banFileHeader+" "+banFileVersion, "# address or prefix, end, reason")
	}
	start, end := "", "\n"
	if f.bom {
		start = bom
	}
	if f.crlf {
		end = "\r\n"
	}
	return []byte(start + strings.Join(append(lines, added...), end) + end)
}

func parseBans(data []byte) (banFile, error) {
	f := banFile{bom: bytes.HasPrefix(data, []byte(bom)), crlf: bytes.Contains(data, []byte("\r\n"))}
	text, err := textfile.Decode(data)
	if err != nil {
		return f, err
	}
	for line := range strings.Lines(text) {
		f.lines = append(f.lines, banLine{text: strings.TrimSuffix(line, "\n")})
		if err := f.parseLine(cutWord(line)); err != nil {
			return f, fmt.Errorf("line %d: %w", len(f.lines), err)
		}
	}
	return f, nil
}

// parseLine takes in the last of f.lines, given as its first word and the rest.
func (f *banFile) parseLine(first, rest string) error {
	switch {
	case first == "":
	case f.hasHeader():
		ban, err := parseBan(first, rest)
		if err != nil {
			return err
		}
		f.lines[len(f.lines)-1].prefix = ban.Prefix
		// Of two lines for one target, the longer ban stands.
		if old, ok := f.bans[ban.Prefix]; !ok || ban.outlasts(old) {
			f.bans[ban.Prefix] = ban
		}
	case !strings.EqualFold(first, banFileHeader):
		return fmt.Errorf("the file must start with \"%s %s\"", banFileHeader, banFileVersion)
	default:
		version, rest := cutWord(rest)
		if version != banFileVersion {
			return fmt.Errorf("the file has version %q, and this release reads version %s", version, banFileVersion)
		}
		if extra, _ := cutWord(rest); extra != "" {
			return fmt.Errorf("%q follows the version: give each ban a line of its own", extra)
		}
		f.bans = map[netip.Prefix]Ban{}
	}
	return nil
}

func parseBan(target, rest string) (Ban, error) {
	prefix, err := ipaddr.ParseTarget(target)
	if err != nil {
		return Ban{}, err
	}
	until, reason := cutWord(rest)
	if len(until) == len(time.DateOnly) && timeOfDay.MatchString(reason) {
		until += " " + timeOfDay.FindString(reason) // refused below, or the ban would end at midnight
	}
	if quoted, err := strconv.QuotedPrefix(reason); err == nil {
		if after, _ := cutWord(reason[len(quoted):]); after == "" {
			reason, _ = strconv.Unquote(quoted)
		}
	}
	if until == "" || strings.EqualFold(until, "forever") {
		return Ban{Prefix: prefix, Reason: reason}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, strings.ToUpper(until)); err == nil {
			return Ban{prefix, t, reason}, nil
		}
	}
	return Ban{}, fmt.Errorf("%q is not the end of a ban: write forever, 2031-05-01 or 2031-05-01T18:00:00Z", until)
}

// cutWord splits off the first word. A comment has no words.
func cutWord(s string) (word, rest string) {
	s = strings.TrimSpace(s)
	if strings.HasPrefix(s, "#") {
		return "", ""
	}
	if i := strings.IndexFunc(s, unicode.IsSpace); i >= 0 {
		return s[:i], strings.TrimSpace(s[i:])
	}
	return s, ""
}
