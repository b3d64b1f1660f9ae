package ws_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
)

func Example() {
	listener, err := ws.NewListener(ws.Config{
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
	ctx, host := context.Background(), server.Listener.Addr().String()

	conn, err := ws.Dial(ctx, "ws://"+host+"/play", ws.DialConfig{Credential: []byte("sesame")})
	if err != nil {
		panic(err)
	}
	defer conn.Close(nil)

	event, _ := conn.Receive()
	fmt.Println(event.Kind)
	// Output: connected
}
