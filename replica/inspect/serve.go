package inspect

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/reckon/reckon/transport"
)

//go:embed web/*.html web/*.css web/*.js web/*.svg
var web embed.FS

// mediaTypes does not rely on the system's table, which on some machines is wrong about scripts.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8",
	".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "no-referrer",
	"Cache-Control":                "no-store",
}

// views answer with JSON about one room.
var views = map[string]func(*Inspector, context.Context, *room, url.Values) (any, error){
	"overview": (*Inspector).overview,
	"map":      (*Inspector).worldMap,
	"entities": (*Inspector).entities,
	"entity":   (*Inspector).entity,

	"ban-preview": (*Inspector).previewBan,
}

// ServeHTTP routes by the last element of the path alone, so it needs no http.StripPrefix.
func (in *Inspector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	name, query := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:], r.URL.Query()
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case name == "" && reads && in.auth.matches(query.Get("token")):
		in.auth.setCookie(w, r)
	case !in.auth.admits(r):
		w.Header().Set("WWW-Authenticate", `Bearer realm="reckon"`)
		http.Error(w, "This inspector needs its token: open its address with ?token=TOKEN at the end.", http.StatusUnauthorized)
	case name == "command" && r.Method == http.MethodPost:
		in.serveCommand(w, r)
	case name == "command":
		refuseMethod(w, http.MethodPost)
	case !reads:
		refuseMethod(w, "GET, HEAD")
	case name == "metrics":
		in.serveMetrics(w, r)
	case name == "log":
		reply(w, in.config.Log.since(number(query, "from")), nil)
	case views[name] != nil:
		var result any
		room, err := in.room(query.Get("room"))
		if err == nil {
			result, err = views[name](in, r.Context(), room, query)
		}
		reply(w, result, err)
	default:
		serveFile(w, r, name)
	}
}

func refuseMethod(w http.ResponseWriter, allowed string) {
	w.Header().Set("Allow", allowed)
	http.Error(w, "this address does not take that method: use "+allowed, http.StatusMethodNotAllowed)
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	if name == "" {
		name = "index.html"
	}
	data, err := web.ReadFile("web/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
	_, _ = w.Write(data) // This fails only if the browser has gone.
}

// reply writes {"result": …} or {"error": …}. A room that closed or a mistyped command is an
// everyday answer to a good request, and has status 200. A world that does not answer has 503.
func reply(w http.ResponseWriter, result any, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(map[string]any{"result": result})
	}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		body, _ = json.Marshal(map[string]string{"error": err.Error()}) // strings always encode
	}
	if errors.Is(err, errStalled) || errors.Is(err, transport.ErrQueueFull) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write(body) // This fails only if the browser has gone.
}
