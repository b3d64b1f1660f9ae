package relay

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/pion/stun/v4"
)

// urlForm is checked before stun.ParseURI, which never returns for some malformed hosts.
var urlForm = regexp.MustCompile(`^(stun|turns?):(\[[0-9a-f:.]{2,45}\]|[a-z0-9._-]{1,253})(:[0-9]{1,5})?(\?transport=(udp|tcp))?$`)

// ParseURL reads the URL of a STUN server, or of a TURN server over UDP, TCP or TLS.
func ParseURL(text string) (*stun.URI, error) {
	if plain := strings.ToLower(strings.TrimSpace(text)); urlForm.MatchString(plain) {
		u, err := stun.ParseURI(plain)
		if err == nil && u.Port > 0 && u.Port <= math.MaxUint16 && (u.Scheme != stun.SchemeTypeTURNS || u.Proto == stun.ProtoTypeTCP) {
			return u, nil
		}
	}
	return nil, fmt.Errorf("%.300q is not a URL such as stun:host:3478, turn:host:3478, turn:host:3478?transport=tcp or turns:host:5349", text)
}
