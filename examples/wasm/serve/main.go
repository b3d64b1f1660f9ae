// Serve serves the folder web, and passes players on to an arena: see docs/wasm.md.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
)

func main() {
	http.Handle("/", http.FileServer(http.Dir("web")))
	http.Handle("/play", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:8080"}))
	log.Fatal(http.ListenAndServe("127.0.0.1:8000", nil))
}
