package inspect

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"strings"
)

// tokenAuth checks the token. It compares hashes, so that the time it takes reveals nothing,
// not even the length.
type tokenAuth struct {
	hash [sha256.Size]byte
	// Cookies are shared by all ports of a host, so each token has a name of its own.
	cookie http.Cookie
}

func newTokenAuth(token string) tokenAuth {
	name := sha256.Sum256([]byte("cookie of " + token))
	return tokenAuth{sha256.Sum256([]byte(token)), http.Cookie{
		Name: "reckon-" + hex.EncodeToString(name[:2]), Value: hex.EncodeToString([]byte(token)),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}}
}

// trimToken removes what an editor adds to a token in a file. No header could carry that.
func trimToken(token string) string { return strings.TrimSpace(strings.TrimPrefix(token, "\ufeff")) }

func (a *tokenAuth) matches(token string) bool {
	hash := sha256.Sum256([]byte(trimToken(token)))
	return subtle.ConstantTimeCompare(hash[:], a.hash[:]) == 1
}

func (a *tokenAuth) admits(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return a.matches(token)
	}
	for _, cookie := range r.CookiesNamed(a.cookie.Name) {
		if token, err := hex.DecodeString(cookie.Value); err == nil && a.matches(string(token)) {
			return true
		}
	}
	return false
}

// setCookie moves the token from the address bar to a cookie. The cookie has no path, so it applies
// to the directory of the page.
func (a *tokenAuth) setCookie(w http.ResponseWriter, r *http.Request) {
	cookie := a.cookie
	// Whoever forges the header only keeps its own cookie from plain HTTP.
	cookie.Secure = r.TLS != nil || strings.HasPrefix(strings.ToLower(r.Header.Get("X-Forwarded-Proto")), "https")
	http.SetCookie(w, &cookie)
	// The location is relative, since a proxy or StripPrefix may have changed the path.
	w.Header().Set("Location", "./")
	w.WriteHeader(http.StatusSeeOther)
}
