package ws_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
)

func Example() {
	listener, err := ws.NewListener(ws.ServerConfig{
		Admission: transport.Admission{Password: "sesame"},
	})
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	mux := http.NewServeMux()
	mux.Handle("/play", listener)

	server := httptest.NewServer(mux)
	defer server.Close()
	host := server.Listener.Addr().String()

	conn, err := ws.Dial("ws://"+host+"/play", ws.ClientConfig{Credential: []byte("sesame")})
	if err != nil {
		panic(err)
	}
	defer conn.Close(nil)

	for range time.Tick(10 * time.Millisecond) {
		if event, ok := conn.Receive(); ok {
			fmt.Println(event.Kind)
			break
		}
	}
	// Output: connected
}
